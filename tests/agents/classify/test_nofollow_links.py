"""`scope.skip_nofollow`"""

import pickle

import pytest

from crawlpipe import on_response
from crawlpipe.parsing.link_resolver import NofollowLink
from tests.support.memory import World, page

A = "http://a.example"
MARKED = "<a href=/x rel=nofollow>x</a>"
ON = "scope.skip_nofollow=true"


async def crawled(markup, *settings, headers=(), processors=()):
    web = {f"{A}/": page("/other", head=markup, headers=headers)}
    return await World(web, *settings, processors=processors).seed(f"{A}/").run()


@pytest.mark.parametrize("link_text", ["true", "false"])
@pytest.mark.parametrize("lead", ["", "<frameset>"], ids=["tree", "tags"])
@pytest.mark.parametrize(
    ("markup", "followed"),
    [
        (MARKED, False),
        (MARKED * 2, False),
        ("<a href=/x rel='noopener\tNoFollow'>x</a>", False),
        ("<a href=/x rel='ugc,nofollow'>x</a>", False),
        ("<map><area href=/x rel=nofollow></map>", False),
        ("<svg><a xlink:href=/x rel=nofollow></a></svg>", False),
        ("<link href=/x rel='next nofollow'>", False),
        (f'<iframe srcdoc="{MARKED}"></iframe>', False),
        ("<a href=/x rel=nofollower>nofollow</a>", True),
        (f"{MARKED}<a href=/x>x</a>", True),
        (f"<a href=/x>x</a>{MARKED}", True),
        (f"{MARKED}<a href='./x#top'>x</a>", True),
        (f"{MARKED}<iframe src=/x></iframe>", True),
        (f'{MARKED}<iframe srcdoc="<a href=/x>x</a>"></iframe>', True),
    ],
)
async def test_a_url_is_dropped_if_all_links_to_it_are_marked(markup, followed, lead, link_text):
    world = await crawled(lead + markup, ON, f"output.link_text={link_text}")
    assert (f"{A}/x" in world.urls, f"{A}/other" in world.urls) == (followed, True)
    assert world.summary().dropped == ({} if followed else {"nofollow": 1})
    assert f"{A}/x" in [link["url"] for link in world.final(f"{A}/")["links"]]


async def test_the_mark_means_nothing_unless_the_crawl_asks():
    assert f"{A}/x" in (await crawled(MARKED)).urls


@pytest.mark.parametrize("header", [("Link", "</x>; rel=next"), ("Refresh", "5; url=/x")])
async def test_a_header_counts_as_a_link_without_the_mark(header):
    assert f"{A}/x" in (await crawled(MARKED, ON, headers=[header])).urls


async def test_a_processor_follows_a_marked_link_by_dropping_and_adding_it():
    @on_response
    def follow(page):
        page.drop_links(lambda link: link.url.endswith("/x"))
        page.add_link("/x")

    assert f"{A}/x" in (await crawled(MARKED, ON, processors=[follow])).urls


def test_the_mark_comes_back_from_a_child_process():
    assert isinstance(pickle.loads(pickle.dumps(NofollowLink(A))), NofollowLink)
