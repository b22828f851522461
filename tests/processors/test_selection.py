"""Which processors a crawl's `use` selects."""

import sys

import pytest

from crawlpipe import before_fetch, on_response
from crawlpipe.agents.classify.on_response import ON_RESPONSE
from crawlpipe.inputs.config.load import apply_changes, flatten, load_config
from crawlpipe.model.errors import UsageError
from crawlpipe.model.orders import Purpose
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.processors.isolated_calls import ChildSetup, IsolatedCalls
from crawlpipe.processors.loading import load_processors
from crawlpipe.processors.runner import ProcessorRunner
from crawlpipe.processors.selection import processor_name, require_processors, select
from crawlpipe.processors.timed_calls import Answer
from crawlpipe.runtime.control.setup_checks import require_used_processors
from tests.support.jobs import job

NOTING = "from crawlpipe import on_response\n@on_response\ndef {0}(page): page.data[__name__ + ':{0}'] = 1\n"
FILES = {
    "use_shop.py": NOTING.format("prices") + NOTING.format("parse") + "from use_common import clean as tidy",
    "use_common.py": NOTING.format("clean"),
    "use_teams/__init__.py": "",
    "use_teams/news.py": NOTING.format("parse"),
}
SHOP, NEWS = ["use_shop:prices", "use_shop:parse", "use_common:clean"], ["use_teams.news:parse"]


@pytest.fixture
def paths(tmp_path, monkeypatch):
    (tmp_path / "use_teams").mkdir()
    for name, source in FILES.items():
        (tmp_path / name).write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield [str(tmp_path / "use_shop.py"), "use_teams.news"]
    for name in [name for name in sys.modules if name.startswith("use_")]:
        del sys.modules[name]


def settings(*flags):
    return apply_changes(CrawlSettings(use=("earlier",)), load_config(None, flags).crawl)


def job_using(*names):
    (made := job("a")).context.settings = CrawlSettings(use=names)
    return made


@pytest.mark.parametrize(
    ("use", "selected"),
    [
        ("all", SHOP + NEWS),
        ("none", []),
        ("use_shop", SHOP),
        ("teams/use_shop.py", SHOP),
        ("use_teams.news", NEWS),
        ("use_teams", NEWS),
        ("parse", [SHOP[1], *NEWS]),
        ("use_shop:parse", [SHOP[1]]),
        ("use_shop.py:parse", [SHOP[1]]),
        ("use_teams.news.parse", NEWS),
        ("tidy", [SHOP[2]]),
        ("use_common:clean", [SHOP[2]]),
        ("use_teams,prices,use_shop:prices", [SHOP[0], *NEWS]),
    ],
)
def test_a_name_selects_processors_in_the_workers_order(paths, use, selected):
    processors, use = load_processors(paths), settings(f"use={use}").use
    assert list(map(processor_name, select(processors.on_response, use))) == selected
    assert processors.missing(use) == []


@pytest.mark.parametrize(
    ("text", "stored"),
    [*((text, None) for text in ("all", '"all"', "null", "")), *((text, []) for text in ("none", '"none"', "[]"))],
)
def test_all_clears_the_setting_and_none_is_stored(text, stored):
    assert flatten(settings(f"use={text}")).get("use") == stored


@pytest.mark.parametrize("text", ["all,shop", "shop,none", "a:b:c", "my shop", "teams/shop", "shop:"])
def test_what_can_name_no_processor_is_refused(text):
    with pytest.raises(UsageError, match=r"use: .*(must stand alone|expected a function's name)"):
        settings(f"use={text}")


def test_the_error_for_an_unknown_name_lists_what_there_is(paths):
    listed = "use_shop:prices, use_shop:parse, use_shop:tidy, use_teams.news:parse"
    with pytest.raises(UsageError, match=f"names use_sho, news, but the processors are {listed}"):
        require_processors(load_processors(paths), ("use_sho", "prices", "news"))


def test_a_command_checks_the_names_as_its_worker_would(paths):
    require_used_processors(paths, ("prices",))
    with pytest.raises(UsageError, match="names prices, but no processors are given"):
        require_used_processors((), ("prices",))


async def test_a_crawl_that_uses_no_processor_of_a_point_does_not_reach_their_thread():
    @before_fetch
    def early(visit): ...

    @on_response
    def late(page): ...

    class Thread(list):
        async def run(self, job):
            self.append(job.context.settings.use)
            return Answer(None)

    chain = ProcessorRunner(thread := Thread(), None).delegate(load_processors((), [early, late])).on_response
    for names in [(), ("early",), ("late",)]:
        stop = await ON_RESPONSE[Purpose.PAGE].run_rest(job_using(*names).context, chain)
        assert stop.outcome.reason == "http_200"
    assert thread == [("late",)]


async def test_a_child_process_selects_too_and_runs_none_if_it_lacks_one(paths):
    calls = IsolatedCalls(ChildSetup("crawlpipe.runtime.processors_main", paths, 30, "plain"))
    try:
        whole, lacking = await calls.run(job_using("use_teams", "tidy")), await calls.run(job_using("tidy", "gone"))
    finally:
        await calls.stop()
    assert (whole.stop, list(whole.context.data)) == (None, [SHOP[2], *NEWS])
    assert (lacking.stop.outcome.reason, lacking.context.data) == ("processor_missing", {})
