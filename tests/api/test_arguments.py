import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

import crawlpipe
from crawlpipe import CrawlpipeError, Seed
from crawlpipe.api.arguments import parse_config, parse_seeds
from crawlpipe.api.targets import resolve_target

URL = "https://a.example/"


def test_importing_the_package_loads_no_client():
    code = "import sys, crawlpipe; print(sorted({'aiokafka', 'aiohttp', 'faust', 'uvloop'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": []}, "Give a seed"),
        ({"seeds": 7}, "Seed 1 cannot be used: a seed is a URL, a Seed or a dict, not int"),
        ({"seeds": SimpleNamespace(columns=["url"])}, "one column of a data frame"),
        ({"seeds": __file__}, "is a file"),
        ({"seeds": URL.encode()}, "not bytes"),
        ({"seeds": [URL, None]}, "Seed 2 cannot be used"),
        ({"seeds": "https://a.example/\ud800"}, "Seed 1 cannot be used"),
        ({"seeds": Seed(URL, priority=-1)}, "priority"),
        ({"seeds": Seed(URL, meta=object())}, "object cannot be written as JSON"),
        ({"seeds": Seed(URL, meta="x" * 70_000)}, "a seed is at most"),
        ({"name": "two words"}, "name: 'two words' is no crawl name"),
        ({"name": 5}, "name: expected a string"),
        ({"depth": -1}, "scope.max_depth: expected at least 0"),
        ({"settings": {"scope.max_page": 1}}, "^settings: scope.max_page: unknown key; did you mean scope.max_pages"),
        ({"settings": {"fetch.contact": object()}}, "settings: fetch.contact: object cannot be written"),
        ({"settings": ["politeness.delay=1"]}, "settings: expected a dict"),
        ({"settings": ["politeness.delay=1"], "depth": 1}, "settings: expected a dict"),
        ({"processors": [len]}, "len is no processor"),
        ({"processors": "mine.py"}, "processors takes functions"),
        ({"broker": "nowhere"}, "broker: 'nowhere' is not HOST:PORT"),
        ({"prefix": "a b"}, "prefix: a topic's name"),
        ({"allow_network": "10.0.0.0/99"}, "10.0.0.0/99"),
        ({"config": "missing.yaml"}, "missing.yaml"),
    ],
)
def test_a_wrong_argument_is_refused_by_the_call_and_nothing_starts(arguments, message, tmp_path):
    with pytest.raises(CrawlpipeError, match=message):
        crawlpipe.crawl(**{"seeds": URL, "data": tmp_path / "data"} | arguments)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"group": "success"}, "group: 'success' is no group"),
        ({"consumer_group": ""}, "is empty or an agent's"),
        ({"consumer_group": "crawl.fetch"}, "is empty or an agent's"),
        ({"idle": "soon"}, "idle: expected a number"),
    ],
)
def test_follow_refuses_a_wrong_argument(arguments, message):
    with pytest.raises(CrawlpipeError, match=message):
        crawlpipe.follow(**{"group": "retry-later", "consumer_group": "mine"} | arguments)


def test_settings_may_be_dotted_or_nested_and_keep_their_types():
    given = {
        "scope": {"deny": [r"\.pdf$", "a,b"], "max_pages": None, "assets": True},
        "politeness.delay": timedelta(milliseconds=250),
        "fetch": {"body": "none", "max_bytes": "1MiB", "headers": {"X-Note": "none"}},
        "groups.http_403": crawlpipe.Group.RETRY_LATER,
        "hosts": {"www.a.example": {"delay": 2}},
    }
    assert parse_config(None, given).crawl == {
        "scope": {"deny": [r"\.pdf$", "a,b"], "max_pages": None, "assets": True},
        "politeness": {"delay": 0.25},
        "fetch": {"body": "none", "max_bytes": 2**20, "headers": {"X-Note": "none"}},
        "groups": {"http_403": "retry_later"},
        "hosts": {"a.example": {"delay": 2.0}},
    }


def test_a_seed_is_a_url_a_seed_or_a_dict_and_a_bare_domain_gets_https():
    assert list(parse_seeds({"url": "a.example", "id": 1})) == [Seed(URL, id=1)]
    assert list(parse_seeds(iter([URL, Seed("not a URL")]))) == [Seed(URL), Seed("not a URL")]


def test_an_argument_overrides_its_environment_variable(monkeypatch):
    for name, value in {"BROKER": "b.example:1", "PREFIX": "env.", "ALLOW_NETWORK": "10.0.0.0/8"}.items():
        monkeypatch.setenv(f"CRAWLPIPE_{name}", value)
    target, _ = resolve_target(None, None, "", None, None)
    assert (target.broker, target.prefix, target.data) == ("b.example:1", "", Path("crawl-data").absolute())
    assert target.settings.network.allow == ("10.0.0.0/8",)
