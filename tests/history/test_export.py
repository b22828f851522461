import csv
import io
import json
import os
import pty
import subprocess
import threading
from collections import Counter
from dataclasses import replace

import pandas
import pytest

from crawlpipe.history.export.csv_rows import MAX_CELL_LENGTH, CsvWriter, csv_lines
from crawlpipe.history.export.destinations import open_destination
from crawlpipe.history.export.exporter import export_crawl
from crawlpipe.history.export.formats import FORMATS
from crawlpipe.history.export.plan import VIEWS, plan_export
from crawlpipe.history.export.row_output import RowOutput
from crawlpipe.history.log.filters import ResultFilter
from crawlpipe.history.log.reader import LogReader
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message
from crawlpipe.runtime.control.update_crawl import existing_crawl
from tests.support.commands import COMMAND
from tests.support.web import Web, html, page, redirect, status

TITLE = '=cmd|"/c calc"!A1, é \u202e'


@pytest.fixture(scope="module")
def site(running):
    with Web() as web:
        site = web.site(
            {
                "/": html(f'<meta charset=utf-8><title>{TITLE}</title><a href="/moved"></a><a href="/gone"></a>'),
                "/moved": redirect(301, "/"),
                "/loop": redirect(302, "/loop2"),
                "/loop2": redirect(302, "/loop"),
                "/forbidden": status(403),
                "/listed": page(),
            }
        )
        urlset = f"<urlset><url><loc>{site.url('/listed')}</loc></url></urlset>"
        site.routes["/sitemap.xml"] = status(200, "Content-Type: application/xml", body=urlset)
        paths = ["/", "/", "/moved", "/sitemap.xml", "/loop", "/loop2", "/forbidden"]
        seeds = [{"url": site.url(path), "id": number, "meta": {"n": 2**70}} for number, path in enumerate(paths)]
        (running.folder / "exported.jsonl").write_text("\n".join(map(json.dumps, [*seeds, {"url": "no url", "id": 7}])))
        site.totals = running.crawl("exported", "--seeds", "exported.jsonl")
        yield site


@pytest.fixture
def exported(running, site, tmp_path):
    """The rows of an export that runs in this process."""

    def rows(*arguments, name="exported", **options):
        plan = plan_export(str(tmp_path / "out.jsonl"), *arguments, **options)

        async def write(pipeline):
            await export_crawl(LogReader(pipeline), await existing_crawl(pipeline, name), plan)

        running.using(write)
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]

    return rows


def test_each_seed_has_one_row_with_its_final_url_whatever_answered_it(exported, site):
    rows = exported("seeds")
    assert [(row["seed_id"], row["final_url"], row["status"], row["hops"], row["reason"]) for row in rows] == [
        (0, site.url("/"), 200, 0, "http_200"),
        (1, site.url("/"), 200, 0, "http_200"),
        (2, site.url("/"), 200, 1, "http_200"),
        (3, site.url("/sitemap.xml"), 200, 0, "sitemap_read"),
        (4, site.url("/loop2"), 302, 1, "redirect_loop"),
        (5, site.url("/loop"), 302, 1, "redirect_loop"),
        (6, site.url("/forbidden"), 403, 0, "http_403"),
        (7, "no url", None, 0, "invalid_url"),
    ]
    assert (rows[1]["title"], rows[1]["meta"]) == (TITLE, {"n": 2**70})


def test_a_seed_that_is_still_open_has_a_row_without_a_final_url(running, exported, web):
    url = web.site({"/": status(503)}).url()
    running.run("seed", url, "--name", "export-open", "--set", "retry.backoff=600", "--set", "politeness.robots=false")

    async def admitted(pipeline):
        while not pipeline.progress.summary("export-open 0").open:
            await pipeline.progress.refresh()

    running.using(admitted)
    assert [(row["seed"], row["group"]) for row in exported("seeds", name="export-open")] == [(url, None)]
    running.run("cancel", "export-open")


def test_a_result_that_was_published_twice_is_exported_once(running, exported, site):
    (record,) = [each for each in running.records("successful") if each.key == site.url("/listed").encode()][-1:]
    again = Message(record.topic, record.key.decode(), record.value, record.place.partition, record.headers[1:])
    running.using(lambda pipeline: pipeline.producer.publish([again]))
    rows = exported()
    assert len(rows) == len({row["id"] for row in rows}) == site.totals["done"]


def test_filters_and_fields_choose_rows_and_columns(exported, site):
    rows = exported(fields="url, meta.n", wanted=ResultFilter([Group.FAILURE], ["http_4xx"], [site.address]))
    assert sorted(rows, key=str) == [{"url": site.url(path), "meta.n": 2**70} for path in ("/forbidden", "/gone")]
    assert exported(wanted=ResultFilter(hosts=["elsewhere.example"])) == []
    links = exported("links", "url,final_url,hops", ResultFilter([Group.SUCCESSFUL]))
    assert {tuple(row.values()) for row in links} == {
        (site.url("/moved"), site.url("/"), 1),
        (site.url("/listed"), site.url("/listed"), 0),
    }


def test_a_nested_field_that_no_row_has_is_warned_of(running, site):
    said = running.run("export", "exported", "--fields", "url,detail,meta.n,meta.m,data.x").stderr
    assert said.splitlines() == ["No row has the field 'meta.m'.", "No row has the field 'data.x'."]


@pytest.mark.parametrize("view", ["pages", "seeds", "links"])
def test_parquet_has_the_rows_of_any_view(running, exported, tmp_path, view):
    plan = plan_export(str(tmp_path / "out.parquet"), view)

    async def write(pipeline):
        await export_crawl(LogReader(pipeline), await existing_crawl(pipeline, "exported"), plan)

    running.using(write)
    frame, rows = pandas.read_parquet(plan.out), exported(view)
    assert Counter(frame["status"].dropna()) == Counter(row["status"] for row in rows if row["status"])
    assert frame["status"].dtype.kind == "i" and len(frame) == len(rows) > 0
    assert list(frame.columns) == [
        {"meta": "meta.n"}.get(name, name) if view == "seeds" else name for name in VIEWS[view]
    ]


def test_csv_opens_as_utf8_and_a_title_is_no_formula(running, site):
    running.run("export", "exported", "--group", "successful", "--out", "titles.csv")
    data = (running.folder / "titles.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbfurl,group,") and data.endswith(b"\r\n")
    assert f"'{TITLE}" in [row["title"] for row in csv.DictReader(io.StringIO(data.decode("utf-8-sig")))]


@pytest.mark.parametrize(
    "text", ["=1", "+1+1", "-1-A1", "-", "-1\n=1", "-١", "@a", "\t=1", "\r=1", "  =1", "\ufeff=1", "＝1"]
)
def test_no_text_becomes_a_formula(text):
    assert next(csv.reader(io.StringIO(csv_lines([[text]]).decode(), newline=""))) == [f"'{text}"]


@pytest.mark.parametrize("number", [-3.5, -3, "-3.5", "+1", "-.5", "-1e-9"])
def test_a_plain_number_needs_no_guard(number):
    assert csv_lines([[number]]).decode() == f"{number}\r\n"


def test_cells_keep_their_meaning_and_fit_a_spreadsheet():
    row = [-1.5, None, True, {"a": [1]}, 'a,"b"\nc', "\x00=1", "😀" * MAX_CELL_LENGTH]
    cells = next(csv.reader(io.StringIO(csv_lines([row]).decode(), newline="")))
    assert cells == ["-1.5", "", "true", '{"a":[1]}', 'a,"b"\nc', "\ufffd=1", "😀" * (MAX_CELL_LENGTH // 2)]


def test_the_user_is_told_of_cells_that_were_cut():
    file, plan = io.BytesIO(), replace(plan_export("-", "documents", "main_text"), format="csv")
    output = RowOutput(file, CsvWriter(file), FORMATS["csv"], plan)
    output.write_documents([{"change": "added", "main_text": "a" * (MAX_CELL_LENGTH + more)} for more in (0, 1)])
    assert list(output.warnings()) == ["1 cell had to be cut at 32,767 characters. JSONL cuts none."]


def test_dev_stdout_on_a_terminal_gets_inert_lines(running, site):
    ours, theirs = pty.openpty()
    argv = [*COMMAND, "export", "exported", "--out", "/dev/stdout", "--group", "successful", "--fields", "title"]
    subprocess.run(argv, env=running.env, stdout=theirs, check=True)
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    assert "\u202e" not in shown
    assert {"title": TITLE} in map(json.loads, shown.splitlines())


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()))
    reader.start()
    with open_destination(plan_export(str(pipe)).out) as file:
        file.write(b"row\n")
    reader.join()
    assert received == [b"row\n"] and pipe.is_fifo()


def test_a_file_is_replaced_only_when_complete_and_through_its_link(tmp_path):
    (kept := tmp_path / "kept.csv").write_text("old")
    kept.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(kept)
    with pytest.raises(KeyboardInterrupt), open_destination(str(link)) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (kept.read_text(), len(list(tmp_path.iterdir()))) == ("old", 2)
    with open_destination(str(link)) as file:
        file.write(b"new")
    assert (kept.read_text(), kept.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["out.xlsx"], "names no format"),
        (["missing/out.csv"], "cannot be written"),
        (["out.csv", "pages", "url,titel"], "did you mean title"),
        (["out.csv", "links", "meta.a"], "links view has no field"),
        (["out.csv", "pages", ","], "has no field ''"),
        (["out.warc.gz", "seeds"], "do not apply"),
        (["out.csv", "records", " "], "has no field ''"),
        (["out.parquet", "pages", None, ResultFilter(), False, True], "--raw-cells is for CSV"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        plan_export(*arguments)


def test_crawl_refuses_an_unknown_format_before_any_request(running, web):
    site = web.site()
    assert "names no format" in running.run("crawl", site.url(), "--out", "pages.txt", code=2).stderr
    assert site.requests == []
