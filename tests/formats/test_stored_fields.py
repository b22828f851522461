"""The names in stored messages are the format. `stored_fields.txt` records them, and may only grow."""

from pathlib import Path

from msgspec import inspect

from crawlpipe.agents.documents.records import StateRecord
from crawlpipe.frontier.records import Entry, HostRecord
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.document_updates import DocumentUpdate
from crawlpipe.model.frontier_messages import FrontierMessage
from crawlpipe.model.progress import ProgressRecord
from crawlpipe.model.renders_topic import RendersMessage
from crawlpipe.model.responses import PendingRedirect, Response

RECORD = Path(__file__).with_name("stored_fields.txt")
TOPICS = {
    "crawls": Crawl,
    "fetched": Response,
    "frontier": Entry,
    "hosts": HostRecord,
    "orders": FrontierMessage,
    "progress": ProgressRecord,
    "redirects": PendingRedirect,
    "document-state": StateRecord,  # New topics go last, since a type is named by its first path.
    "document-updates": DocumentUpdate,
    "renders": RendersMessage,
}


def stored_names():
    """Each field, tag and enum value, under the first path that leads to its type."""
    seen = set()

    def walk(path, kind):
        if isinstance(kind, inspect.StructType | inspect.EnumType):
            if kind.cls in seen:
                return
            seen.add(kind.cls)
        match kind:
            case inspect.StructType(tag=tag, fields=fields):
                for each in fields:
                    yield (name := f"{path}{f'[{tag}]' if tag else ''}.{each.encode_name}")
                    yield from walk(name, each.type)
            case inspect.EnumType(cls=members):
                yield from (f"{path} = {each.value}" for each in members)
            case inspect.LiteralType(values=values):
                yield from (f"{path} = {each}" for each in values)
            case inspect.UnionType(types=inner):
                for each in inner:
                    yield from walk(path, each)
            case (
                inspect.Metadata(type=inner)
                | inspect.DictType(value_type=inner)
                | inspect.CollectionType(item_type=inner)
            ):
                yield from walk(path, inner)

    return sorted(name for topic, kind in TOPICS.items() for name in walk(topic, inspect.type_info(kind)))


def test_no_stored_name_has_gone_or_changed():
    assert sorted(set(RECORD.read_text().splitlines()) - set(stored_names())) == []
