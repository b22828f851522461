import json
import signal
import subprocess
import sys

import pytest

from crawlpipe.cli.try_text import MAX_LINKS_SHOWN, link_lines
from crawlpipe.model.orders import Lineage, Links, Order
from crawlpipe.model.posts import post_of
from crawlpipe.model.result_fields import ResultFields
from tests.support.commands import COMMAND, Installation
from tests.support.operating import ACTIVE
from tests.support.pdfs import pdf
from tests.support.web import Reply, ca_file, gaps, html, page, redirect, status, text

NO_DELAY = ("--set", "politeness.delay=0")
SHOP = "<title>Shop</title><h2>Red\n <b>hat</b></h2><h2>Cap</h2><a href=/hat></a><a href=/shop></a><a href=//b.example>"
PROCESSOR = """
from crawlpipe import on_response

@on_response
def products(page):
    print("looking")
    if page.status != 200:
        return
    page.data["first"] = page.css("h2")[0].text()
    for heading in page.css("h2"):
        page.emit({"name": heading.text()})
"""
LOADED = """
import sys
from crawlpipe import on_response

@on_response
def loaded(page):
    page.data["loaded"] = "pypdfium2" in sys.modules
"""


@pytest.fixture
def user(tmp_path):
    """A folder with a processor, in which no address is allowed beforehand."""
    (tmp_path / "shop.py").write_text(PROCESSOR)
    installation = Installation(tmp_path)
    for name in ("CRAWLPIPE_ALLOW_NETWORK", "PYTHONDONTWRITEBYTECODE"):
        installation.env.pop(name, None)
    return installation


def test_it_shows_all_that_came_of_a_url_and_stores_nothing(user, web):
    site = web.site({"/": redirect(302, "/shop"), "/shop": html(SHOP)})
    ended = user.run("try", site.url(), "--css", "h2", "--set", "processors=shop.py")
    assert ended.stdout.replace(site.origin, "").splitlines() == [
        "404 /robots.txt  robots_read",
        "302 /  redirected",
        "200 /shop  http_200",
        "url     /shop",
        "result  successful, http_200",
        "type    text/html, utf-8",
        "title   Shop",
        'data    {"first": "Red\\n hat"}',
        "",
        "2 records:",
        '  {"name": "Red\\n hat"}',
        '  {"name": "Cap"}',
        "",
        "1 link would be queued (dropped: 1 out_of_scope):",
        "  /hat",
        "",
        "h2 matches 2 elements:",
        "   1  Red hat",
        "      <h2>Red <b>hat</b></h2>",
        "   2  Cap",
        "      <h2>Cap</h2>",
    ]
    assert site.paths == ["/", "/shop"] and min(gaps(site.requests)) >= 0.49
    assert [path.name for path in user.folder.iterdir()] == ["shop.py"]


def test_json_is_the_result_with_the_matches_and_without_what_a_processor_prints(user, web):
    settings = (*NO_DELAY, "--set", "processors=shop.py", "--set", "output.body=false")
    ended = user.run("try", web.site({"/": html(SHOP)}).url(), "--css", "h2 b", "--json", *settings)
    result = json.loads(ended.stdout)
    assert result.pop("matches") == [{"text": "hat", "html": "<b>hat</b>"}]
    assert result.keys() == ResultFields.__annotations__.keys()
    assert (len(result["records"]), result["body"], ended.stderr) == (2, None, "looking\n")


def test_text_from_the_web_stays_text(user, web):
    site = web.site({"/": html("<title>a\x1b[2J</title><h2>b\x1b[2J\x9b\u202e</h2>")})
    shown = user.run("try", site.url(), "--css", "h2", "--set", "processors=shop.py", *NO_DELAY).stdout
    assert shown.count("\\u001b[2J") == 5 and not ACTIVE.search(shown)


def test_a_processors_exception_shows_its_traceback(user, web):
    ended = user.run("try", web.site({"/": page()}).url(), "--set", "processors=shop.py", *NO_DELAY, code=3)
    assert "detail  shop:products raised IndexError" in ended.stdout
    assert 'shop.py", line 9, in products' in ended.stderr


def test_a_processor_that_never_returns_fails_at_its_time_limit(user, web):
    (user.folder / "shop.py").write_text(PROCESSOR.replace('print("looking")', "while True: pass"))
    settings = (*NO_DELAY, "--set", "processors=shop.py", "--set", "classify.timeout=0.2")
    assert "classify.timeout" in user.run("try", web.site({"/": page()}).url(), *settings, code=3).stdout


def test_a_busy_robots_txt_ends_it_before_the_page(user, web):
    site = web.site({"/robots.txt": status(503, body="<p>Busy")})
    shown = user.run("try", site.url(), "--css", "p", code=3).stdout
    assert "retry_later, http_503" in shown and "p matches 0 elements." in shown and len(site.requests) == 1


def test_a_server_that_stops_answering_is_not_waited_for(user, web):
    site = web.site({"/robots.txt": [status(404), Reply(close=True)], "/": redirect(302, "/b")})
    site.fallback = Reply(close=True)
    ended = user.run("try", site.url(), *NO_DELAY, code=3)
    assert "result  failure, connection_lost" in ended.stdout and not ended.stderr


def test_a_long_crawl_delay_is_announced_and_can_be_interrupted(user, web):
    site = web.site({"/robots.txt": text("User-agent: *\nCrawl-delay: 600")})
    with user.started("try", site.url(), stderr=subprocess.PIPE) as process:
        assert process.stderr.readline().startswith("Waiting 10 min")
        process.send_signal(signal.SIGINT)
        assert (process.wait(20), process.stderr.read().strip(), site.paths) == (130, "", [])


def test_only_the_typed_address_is_opened_unless_more_are_allowed(user, web):
    other = web.site({"/": page()})
    url = web.site({"/": redirect(302, other.url())}).url()
    assert "blocked_address" in user.run("try", url, *NO_DELAY, code=3).stdout and not other.connections
    assert user.json("try", url, "--allow-network", other.address, *NO_DELAY)["url"] == other.url()


def test_a_config_files_credentials_and_authority_apply_and_the_secret_is_not_shown(user, web):
    site = web.secure_site({"/": page()})
    config = f"network.ca_file: {ca_file(user.folder)}\ncredentials[{site.origin}]:\n  bearer: s3cret\n"
    (user.folder / "crawl.yaml").write_text(config)
    ended = user.run("try", site.url(), "--config", "crawl.yaml", "--json", *NO_DELAY)
    assert site.visits("/")[0].headers["authorization"] == "Bearer s3cret"
    assert "s3cret" not in ended.stdout + ended.stderr


def test_the_proxy_applies(user, web):
    site = web.site()
    proxy = web.site({site.url(): page(title="By proxy")})
    assert user.json("try", site.url(), "--set", f"network.proxy={proxy.origin}", *NO_DELAY)["title"] == "By proxy"
    assert not site.connections


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["{url}", "--css", "a::text"], "'a::text' is no CSS selector: leave out ::text"),
        (["{url}", "--set", "politeness.dely=1"], "did you mean politeness.delay?"),
        (["{url}", "--set", "processors=absent.py"], "absent.py"),
        (["ftp://127.0.0.1/"], "ftp://"),
        (["shop.py"], "shop.py is a file, and `try` takes a URL"),
    ],
)
def test_a_mistake_is_named_before_any_request(user, web, arguments, words):
    site = web.site()
    stderr = user.run("try", *(each.format(url=site.url()) for each in arguments), code=2).stderr
    assert words in stderr and "Traceback" not in stderr and not site.connections


def test_it_imports_neither_faust_nor_a_tree_that_nothing_asked_for(user, web):
    argv = [sys.executable, "-X", "importtime", *COMMAND[1:], "try", web.site({"/": page()}).url(), *NO_DELAY]
    ended = subprocess.run(argv, capture_output=True, text=True, env=user.env, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "crawlpipe.frontier.frontier" in imported and not imported & {"faust", "lxml", "selectolax", "rich"}


def test_links_with_a_context_or_a_body_are_listed_first_and_in_brief():
    def links(*urls, **fields):
        return Links(Order("", "", "", "", Lineage(""), **fields), list(urls))

    plain = links("/", *(f"/{number}" for number in range(MAX_LINKS_SHOWN)))
    added = [links("/hat", context={"note": "x" * 500}), links("/", post=post_of({"q": "a b"}, None))]
    count, hat, search, first, *_, rest = link_lines([plain, *added], {}, visited={"/"})
    assert (count, search, first, rest) == ("22 links would be queued:", "  /  POST q=a+b", "  /0", "  and 2 more")
    assert hat.startswith('  /hat  context {"note": "xxx') and hat.endswith("x...") and len(hat) < 250


def test_a_login_for_another_port_of_the_host_is_pointed_out(user, web):
    site = web.site({"/": page()})
    login = f"credentials[http://{site.address}].login={{url: '{site.url()}', fields: {{p: x}}}}"
    assert f"does not apply to {site.url()[:-1]}," in user.run("try", site.url(), "--set", login, *NO_DELAY).stderr


def test_it_shows_main_text_which_only_a_child_process_reads(user, web):
    site = web.site({"/": status(200, "Content-Type: application/pdf", body=pdf("Sales rose.", title="Report"))})
    (user.folder / "loaded.py").write_text(LOADED)
    ended = user.run("try", site.url(), "--set", "output.main_text=text", "--set", "processors=loaded.py", *NO_DELAY)
    assert ended.stdout.splitlines()[-6:] == [
        "title   Report",
        'about   {"published": "2024-05-06T07:08:09Z"}',
        'data    {"loaded": false}',
        "",
        "The main text has 2 words:",
        "  Sales rose.",
    ]
    assert ended.stderr == ""
