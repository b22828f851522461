"""All that users may rely on, one fact a line. `surface.txt` records it, and may only grow.

python -m tests.api.surface                    record what has been added
python -m tests.api.surface --allow-removal    also drop what has gone, which breaks users
"""

import enum
import inspect
import sys
from functools import cached_property
from pathlib import Path
from typing import get_args, get_origin

import click

import crawlpipe
from crawlpipe import testing
from crawlpipe.inputs.config.keys import ALL_KEYS
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.events import EVENTS
from crawlpipe.model.reasons import DEFAULT_GROUPS
from crawlpipe.model.schemas import schemas
from tests.support.reflection import commands, default_of, json_type, type_name

RECORD = Path(__file__).with_name("surface.txt")
BUILT_BY_USERS = (crawlpipe.Link, crawlpipe.Outcome, crawlpipe.Seed)
PROTOCOLS = ("__iter__", "__aiter__")


def recorded():
    return set(RECORD.read_text().splitlines())


def current():
    return {
        *python_facts(),
        *(fact for name, command in commands() for fact in command_facts(name, command)),
        *(f"setting {key.name}" for key in ALL_KEYS.settings()),
        *(f"topic {name}" for name in declared_topics()),
        *(f"event {name}" for name in EVENTS),
        *(f"reason {name} in {group}" for name, group in DEFAULT_GROUPS.items()),
        *(fact for kind, schema in schemas().items() for fact in field_facts(f"field {kind}", schema)),
    }


def function_facts(name, function, returns=True):
    """Yields a signature as lines. A new optional parameter adds one, and any other change removes one."""
    signature = inspect.signature(function)
    parameters = [each for each in signature.parameters.values() if each.name not in ("self", "cls")]
    required = ", ".join(each.name for each in parameters if each.default is each.empty)
    prefix = "async " if inspect.iscoroutinefunction(function) else ""
    yield f"{name} {prefix}call({required})" + (f" -> {type_name(signature.return_annotation)}" if returns else "")
    for number, each in enumerate(parameters, 1):
        place = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {number}"
        default = default_of(each)
        yield f"{name} {place} {each.name}: {type_name(each.annotation)}" + (f" = {default}" if default else "")


def python_facts():
    subjects = live_subjects()
    for module in (crawlpipe, testing):
        for name in module.__all__:
            label, value = f"python {module.__name__}.{name}", getattr(module, name)
            yield label
            if inspect.isclass(value):
                yield from (with_type_arguments(fact, value) for fact in class_facts(label, value))
                yield from (f"{label}.{each}" for each in subjects.get(value, ()) if not each.startswith("_"))
            elif callable(value):
                yield from function_facts(label, value)


def class_facts(label, kind):
    if issubclass(kind, enum.Enum):
        yield from (f"{label}.{each.name} = {each.value}" for each in kind)
    if kind in BUILT_BY_USERS:
        yield from function_facts(label, kind, returns=False)
    for base in (each for each in kind.__mro__ if each.__module__.startswith("crawlpipe")):
        hints = {} if issubclass(kind, enum.Enum) else inspect.get_annotations(base)
        yield from (f"{label}.{name}: {type_name(hint)}" for name, hint in hints.items() if name[0] != "_")
        for name, member in vars(base).items():
            if name[0] == "_" and name not in PROTOCOLS:
                continue
            if isinstance(member, property | cached_property):
                yield f"{label}.{name}"
            elif inspect.isfunction(member) or isinstance(member, classmethod):
                yield from function_facts(f"{label}.{name}", getattr(kind, name))


def with_type_arguments(fact, kind):
    """Names the types that the class gives to its generic base, as a type checker would."""
    for base in (each for each in vars(kind).get("__orig_bases__", ()) if get_origin(each)):
        for variable, argument in zip(get_origin(base).__parameters__, get_args(base), strict=True):
            fact = fact.replace(type_name(variable), type_name(argument))
    return fact


def live_subjects():
    """Returns the attributes of each processor argument. Most exist only on an instance."""
    seen = {}

    def recording(point):
        return point(lambda subject: seen.update({type(subject): list(vars(subject))}))

    points = (crawlpipe.before_fetch, crawlpipe.on_response, crawlpipe.on_redirect)
    testing.try_processors(list(map(recording, points)), status=302, headers={"Location": "/next"})
    return seen


def command_facts(name, command):
    yield f"command {name} requires {sum(each.required for each in command.params)}"
    for number, each in enumerate((each for each in command.params if isinstance(each, click.Argument)), 1):
        yield f"command {name} argument {number}"
        yield from [f"command {name} argument {number} repeated"] if each.nargs == -1 else ()
    for each in (each for each in command.params if isinstance(each, click.Option)):
        for flag in each.opts + each.secondary_opts:
            yield f"command {name} {flag}" + ("" if each.is_flag else " VALUE")
            yield from [f"command {name} {flag} repeated"] if each.multiple else ()
            yield from [f"command {name} {flag} from {each.envvar}"] if each.envvar else ()
            yield from (f"command {name} {flag} {choice}" for choice in getattr(each.type, "choices", ()))


def field_facts(label, schema):
    for name, field in schema.get("properties", {}).items():
        yield f"{label}.{name}: {json_type(field)}"
        yield from field_facts(f"{label}.{name}", field)
    yield from (f"{label} may be {value}" for value in schema.get("enum", ()))
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("then")):
        yield from field_facts(label, inner) if inner else ()


def main():
    facts = current()
    gone = sorted(recorded() - facts)
    if gone and "--allow-removal" not in sys.argv:
        sys.exit("\n".join(["These have gone or changed. If no release had them, use --allow-removal.", *gone]))
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(facts)))


if __name__ == "__main__":
    main()
