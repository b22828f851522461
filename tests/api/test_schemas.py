import ast
import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

import crawlpipe
from crawlpipe import Group, Result, Seed
from crawlpipe.cli.main import crawlpipe as command
from crawlpipe.model.events import EVENTS
from crawlpipe.model.messages import Message
from crawlpipe.model.seeds import parse_seed
from crawlpipe.runtime.control.update_crawl import existing_crawl, next_incarnation, store_crawl, with_changes
from tests.support.api import briskly
from tests.support.web import Reply, page, redirect, status


def printed(*arguments):
    ended = CliRunner().invoke(command, ["schema", *arguments], catch_exceptions=False)
    assert ended.exit_code == 0, ended.output
    return json.loads(ended.stdout)


def assert_valid(kind, messages):
    """Validates messages against the printed schema, and also refuses any field that it does not describe."""
    validator = Draft202012Validator(printed(kind) | {"unevaluatedProperties": False})
    assert messages
    for message in messages:
        validator.validate(message)


def test_schema_prints_valid_schemas_with_no_broker_or_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    everything = printed()
    assert list(everything) == ["seed", "result", "event", "rejection", "document"]
    for kind, schema in everything.items():
        Draft202012Validator.check_schema(schema)
        assert schema == printed(f"{kind}s", "--json")
        assert all(field["description"] for field in schema["properties"].values())
        assert not Draft202012Validator(schema).is_valid({})
    assert list(tmp_path.iterdir()) == []
    assert CliRunner().invoke(command, ["schema", "order"]).exit_code == 2


@pytest.mark.parametrize("wrong", [{"link": "x"}, {"priority": -1}, {"scope": "world"}, {"every": 0}, {"id": []}])
def test_the_schema_refuses_the_seeds_that_admit_refuses(wrong):
    seed = {"url": "https://a.example/"} | wrong
    assert not Draft202012Validator(printed("seed")).is_valid(seed)
    with pytest.raises(ValueError, match="not a JSON seed"):
        parse_seed(json.dumps(seed).encode())


def test_real_messages_of_every_group_and_event_fit_their_schemas(web, running):
    routes = {"/": page("/old", "/gone", "/busy", "/dropped", "/logo"), "/old": redirect(301, "/")}
    routes |= {"/busy": [status(503), page()], "/dropped": [status(408), Reply(close=True), page()]}
    site = web.site(routes | {"/logo": status(200, "Content-Type: image/png", body=b"\x89PNG\0")})
    running.using(lambda pipeline: pipeline.producer.publish([Message("seeds", "", b'{"link": 1}', 0)]))
    seeds = [Seed(site.url(), id=1, priority=2, max_depth=3, scope="site", refetch=True, meta={"a": [1]}), "no URL"]
    list(crawlpipe.crawl(seeds, name="schemas", **briskly(running, **{"output.link_text": True})))
    running.using(go_through_every_state)

    for group in Group:
        assert_valid("result", results := running.values(group.topic, "schemas"))
        assert {Result.parse(each).group for each in results} == {group}
    assert_valid("event", events := running.values("events", "schemas"))
    assert {each["event"] for each in events} == set(EVENTS)
    assert_valid("seed", [json.loads(each.value) for each in running.records("seeds") if each.key == b"schemas"])
    assert_valid("rejection", running.values("rejected"))


async def go_through_every_state(pipeline):
    crawl = await existing_crawl(pipeline, "schemas")
    for state in ("paused", "running", "cancelled"):
        crawl = await store_crawl(pipeline, with_changes(crawl, {}, state))
    await store_crawl(pipeline, next_incarnation(crawl))


def test_every_event_that_the_code_names_is_described():
    trees = (ast.parse(path.read_text()) for path in Path(crawlpipe.__file__).parent.rglob("*.py"))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    firsts = (call.args[0] for call in calls if getattr(call.func, "id", "") == "event_message")
    assert {"started"} <= {each.value for each in firsts if isinstance(each, ast.Constant)} <= set(EVENTS)
