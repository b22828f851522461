"""A local crawl keeps its addresses and processors. The commands share one broker, which has no workers of its own."""

import shlex
import subprocess
from contextlib import contextmanager

import pandas
import pytest

import crawlpipe
from tests.support.commands import BRISK, Installation
from tests.support.kafka import free_port
from tests.support.processes import eventually
from tests.support.web import NETWORK, page

MARK = "import crawlpipe\n@crawlpipe.on_response\ndef mark(page):\n    page.data['by'] = {}\n"


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    installation = Installation(folder := tmp_path_factory.mktemp("setups"))
    with installation.started("up", "--workers", 0, "--port", free_port(), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield folder / "crawl-data"


@pytest.fixture
def folders(up, prefix, tmp_path):
    """Two working folders that share the data folder, and open no address."""
    installations = [Installation(tmp_path / name, prefix=prefix) for name in ("first", "second")]
    for each in installations:
        each.folder.mkdir()
        each.env["CRAWLPIPE_DATA"] = str(up)
        del each.env["CRAWLPIPE_ALLOW_NETWORK"]
    (tmp_path / "first/mark.py").write_text(MARK.format("'file'"))
    return installations


def latest(installation, name):
    """The reason and data of the one page's latest visit."""
    row = max(installation.lines("export", name), key=lambda row: row["fetched_at"] or "~")
    return row["reason"], row["data"]


@contextmanager
def working(installation, *flags):
    log = installation.folder / "log"
    with log.open("w") as stderr, installation.started("worker", *flags, stderr=stderr):
        eventually(lambda: "Running admit" in log.read_text(), 120)
        yield log.read_text()


def test_requeue_and_replay_from_another_folder_use_what_the_crawl_began_with(folders, web, up):
    (first, second), site = folders, web.site({"/": page()})
    (first.folder / "shop").mkdir()
    (first.folder / "shop/names.py").write_text("NAME = 'package'")
    (first.folder / "shop/rules.py").write_text("from .names import NAME\n" + MARK.format("NAME"))
    secret = ("--set", f"credentials[{site.origin}].bearer=hush-hush")
    first.run("crawl", site.url(), "--name", "c", "--workers", 1, "--set", "processors=shop.rules", *secret, *BRISK)

    said = second.run("requeue", "c").stderr
    assert f"addresses that the crawl c began with: {site.origin.removeprefix('http://')}." in said
    assert f"processors that the crawl c began with: {first.folder}/shop.rules." in said
    second.run("replay", "c", "--topic", "fetched", "--as", "again")
    second.run("replay", "c", "--topic", "seeds", "--as", "anew")
    assert site.paths == ["/"] * 3
    assert [latest(second, name) for name in ("c", "again", "anew")] == [("http_200", {"by": "package"})] * 3
    assert not any(b"hush-hush" in path.read_bytes() for path in (up / "setups").iterdir())


def test_a_processor_that_is_gone_is_an_error_until_another_is_given(folders, web):
    (first, second), site = folders, web.site({"/": page()})
    crawl = ("crawl", site.url(), "--name", "c", "--workers", 1, *BRISK)
    first.run(*crawl, "--set", "processors=mark.py")
    (first.folder / "mark.py").unlink()
    assert f"{first.folder}/mark.py cannot be loaded" in second.run("requeue", "c", code=2).stderr
    assert "typo cannot be loaded" in second.run(*crawl, "--set", "processors=typo", code=2).stderr
    assert "mark.py cannot be loaded" in second.run(*crawl, code=2).stderr
    assert site.paths == ["/"]

    (second.folder / "other.py").write_text(MARK.format("'other'"))
    (second.folder / "other.yaml").write_text("processors: other.py")
    second.run("requeue", "c", "--config", "other.yaml")
    assert latest(second, "c") == ("http_200", {"by": "other"})
    assert f"{second.folder}/other.py" in first.run(*crawl).stderr
    assert "replace these of the crawl c" in first.run(*crawl, "--set", "processors=none").stderr


def test_functions_must_be_passed_again_except_to_read_a_finished_crawl(folders, web, up, prefix, caplog):
    @crawlpipe.on_response
    def mark(page):
        page.data["by"] = "function"
        page.emit({"n": 1})

    site, where = web.site({"/": page()}), {"name": "c", "data": up, "prefix": prefix}
    settings = {"politeness.delay": 0}
    assert (
        len(list(crawlpipe.crawl(site.url(), processors=mark, allow_network=NETWORK, settings=settings, **where))) == 1
    )
    assert "functions that only its own program has (mark)" in folders[0].run("requeue", "c", code=2).stderr
    with pytest.raises(crawlpipe.CrawlpipeError, match="pass them to"):
        list(crawlpipe.crawl(site.url("/more"), **where))
    assert [each.data for each in crawlpipe.crawl(**where)] == [{"by": "function"}] and site.paths == ["/"]
    assert [each.status for each in crawlpipe.crawl(site.url("/more"), processors=mark, **where)] == [200, 404]
    assert "is old" not in caplog.text

    @crawlpipe.on_response
    def mark(page):
        page.emit({"n": 2})

    assert next(iter(crawlpipe.crawl(processors=mark, **where))).records == [{"n": 1}]
    assert "The output is old" in caplog.text and "mark was edited" in caplog.text


def test_a_rerun_after_an_edit_says_that_the_output_is_old_and_its_commands_give_the_new_records(folders, web):
    (first, _), site = folders, web.site({"/": page()})
    emit = "import crawlpipe\n@crawlpipe.on_response\ndef price(page):\n    page.emit({{'price': {}}})\n"
    (first.folder / "shop.py").write_text(emit.format(1))
    crawl = ("crawl", site.url(), "--name", "c", "--workers", 1, "--set", "processors=shop.py", *BRISK)
    assert "`--view records` writes a row for each" in first.run(*crawl, "--out", "pages.csv").stderr
    crawl += ("--view", "records", "--out", "shop.parquet")
    assert "is old" not in first.run(*crawl).stderr

    (first.folder / "shop.py").write_text(emit.format(2))
    said = first.run(*crawl).stderr
    assert "The output is old" in said and "shop.py was edited" in said
    assert pandas.read_parquet(first.folder / "shop.parquet").to_dict("records") == [{"url": site.url(), "price": 1}]
    for line in said.splitlines()[-2:]:
        first.run(*shlex.split(line)[1:])
    assert pandas.read_parquet(first.folder / "shop.parquet").to_dict("records") == [{"url": site.url(), "price": 2}]
    assert site.paths == ["/"]


def test_a_worker_resumes_crawls_with_their_setup_and_pauses_one_that_does_not_fit(folders, web):
    (first, second), sites = folders, {name: web.site({"/": page()}) for name in ("a", "b", "plain")}
    with working(first, "--allow-network", NETWORK, "--set", "processors=mark.py"):
        for name in "ab":
            first.crawl(name, sites[name].url())
    first.run("crawl", sites["plain"].url(), "--name", "plain", "--workers", 1, *BRISK)
    for name in sites:
        second.run("requeue", name, "--workers", 0)

    with working(second) as said:
        assert "processors that the crawls a, b began with" in said and "Paused the unfinished crawl plain" in said
        eventually(lambda: all(len(sites[name].paths) == 2 for name in "ab"))
        eventually(lambda: [each["state"] for each in second.json("list")["crawls"]][:2] == ["finished"] * 2)
        assert "began with other processors (none)" in second.run("resume", "plain", code=1).stderr
    assert latest(second, "a") == ("http_200", {"by": "file"}) and sites["plain"].paths == ["/"]


def test_running_workers_that_may_not_reach_a_crawls_addresses_get_none_of_its_orders(folders, web):
    (first, second), site = folders, web.site({"/": page()})
    first.run("crawl", site.url(), "--name", "c", "--workers", 1, *BRISK)
    with working(second) as said:
        assert "began with" not in said
        assert f"--allow-network {site.origin.removeprefix('http://')}" in second.run("requeue", "c", code=1).stderr
    assert latest(second, "c") == ("http_200", None)


def test_scheduled_passes_run_only_on_workers_that_have_the_crawls_setup(folders, web):
    (first, second), site = folders, web.site({"/": page()})
    first.run("crawl", site.url(), "--name", "c", "--workers", 1, *BRISK)
    with working(second):
        assert "--allow-network" in second.run("set", "c", "refresh.every=1s", code=1).stderr
    second.run("set", "c", "refresh.every=1s")
    said = second.run("crawl", web.site({"/": page()}).url(), "--name", "other", "--workers", 1, *BRISK).stderr
    assert "Paused the refreshes of the crawl c, which began with other addresses" in said
    second.run("resume", "c")
    with working(second):
        eventually(lambda: len(site.paths) > 1)


def raise_depth_of_two_finished_crawls(first, web):
    """The crawls are `whole` and `cut`. Returns the site of the one that its depth had cut."""
    whole, cut = web.site({"/": page()}), web.site({"/": page("/next"), "/next": page()})
    with working(first, "--allow-network", NETWORK, "--set", "processors=mark.py"):
        first.crawl("whole", whole.url())
        first.crawl("cut", cut.url(), "--depth", 0)
    for name in ("whole", "cut"):
        first.run("set", name, "scope.max_depth=5")
    return cut


def test_new_settings_give_a_finished_crawl_work_only_if_a_limit_cut_it(folders, web):
    second, cut = folders[1], raise_depth_of_two_finished_crawls(folders[0], web)
    with working(second) as said:
        assert "processors that the crawl cut began with" in said and "whole" not in said
        eventually(lambda: [each["state"] for each in second.json("list")["crawls"]] == ["finished"] * 2)
    assert {row["url"]: row["data"] for row in second.lines("export", "cut")}[cut.url("/next")] == {"by": "file"}


def test_another_crawl_pauses_one_whose_limit_was_raised_and_no_other_finished_one(folders, web):
    second, cut = folders[1], raise_depth_of_two_finished_crawls(folders[0], web)
    second.run("crawl", web.site({"/": page()}).url(), "--name", "other", "--workers", 1, *BRISK)
    states = {each["name"]: each["state"] for each in second.json("list")["crawls"]}
    assert states == {"whole": "finished", "cut": "paused", "other": "finished"} and cut.paths == ["/"]


def test_set_refuses_only_what_could_reopen_a_crawl_on_workers_without_its_setup(folders, web):
    (first, second), whole, cut = folders, web.site({"/": page()}), web.site({"/": page(*map(str, range(200)))})
    with working(first, "--allow-network", NETWORK, "--set", "processors=mark.py"):
        first.crawl("whole", whole.url())
        first.crawl("cut", cut.url(), "--set", "fetch.max_bytes=1024", "--set", "scope.deny=/[0-9]+$")
    with working(second):
        second.run("set", "whole", "scope.max_depth=5")
        second.run("set", "cut", "politeness.delay=1")
        for raised in ("fetch.max_bytes=100000", "scope.max_depth=50"):
            assert "began with other processors" in second.run("set", "cut", raised, code=1).stderr
    assert cut.paths == ["/"]
