"""Puts each page's main text, as another library finds it, in `data.text`. `output.main_text` needs no processor.

pip install trafilatura
crawlpipe crawl https://a.example/ --set processors=examples/main_text.py --set output.body=false --out index.jsonl
"""

import asyncio

import trafilatura

from crawlpipe import Group, Outcome, Page, on_response

MAX_CHARACTERS = 2_000_000


@on_response
async def main_text(page: Page) -> Outcome | None:
    """Only a successful page's links are followed, so one that is not to be indexed just gets no text."""
    if page.status != 200 or page.content_type != "text/html" or page.noindex:
        return None
    if len(page.text) > MAX_CHARACTERS:
        return Outcome("too_large_to_index", Group.SUCCESSFUL)
    # Extraction is slow. In a thread, it leaves the worker free to fetch and to keep its heartbeat.
    page.data["text"] = await asyncio.to_thread(trafilatura.extract, page.text, url=page.url)
    return None
