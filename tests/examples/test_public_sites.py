"""The controls of the two real sites that tests of documents edit and break."""

import pytest

from tests.support.fetching import fetch
from tests.support.mkdocs_site import MkDocsSite
from tests.support.public_wiki import PublicWiki


async def get(url, headers=()):
    return await fetch(url, headers=headers)


@pytest.mark.parametrize("kind", [PublicWiki, MkDocsSite])
async def test_a_site_shows_each_change_at_once_and_recovers_from_a_failure(kind):
    with kind() as site:
        faq = site.page_url("faq")
        assert b"capybara" in (await get(faq))[1]
        site.edit_page("faq", "Zebras.")
        site.add_page("news", "Jackals.", linked_from="faq")
        site.delete_page("install")
        assert b"Zebras." in (body := (await get(faq))[1]) and b"news" in body
        assert b"Jackals." in (await get(site.page_url("news")))[1]
        assert b"aardvark" not in (await get(site.page_url("install")))[1]
        site.fail_with(503)
        await get(site.url("/robots.txt"))
        site.recover()
        await get(site.url())
        assert [(each.path, each.status) for each in site.requests[-2:]] == [("/robots.txt", 503), ("/", 200)]


async def test_the_manual_answers_304_unless_its_bytes_are_to_vary():
    with MkDocsSite() as site:
        first, _ = await get(url := site.page_url("handbook.pdf"))
        conditions = [("If-None-Match", *first.values("etag")), ("If-Modified-Since", *first.values("last-modified"))]
        assert [(await get(url, [each]))[0].status for each in conditions] == [304, 304]
        site.edit_page("handbook.pdf", "Zebras.")
        assert [(await get(url, [each]))[0].status for each in conditions] == [200, 200]
        site.varying = True
        (exchange, body), (_, other) = await get(url), await get(url)
        assert body != other and not exchange.values("etag") + exchange.values("last-modified")
