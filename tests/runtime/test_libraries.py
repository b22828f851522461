import pytest

import crawlpipe
from crawlpipe.model.errors import UsageError
from crawlpipe.runtime.control import libraries
from tests.support.api import briskly


def test_a_crawl_that_starts_its_own_worker_needs_the_text_libraries_first(installation, web, monkeypatch):
    monkeypatch.setattr(libraries, "missing_libraries", lambda: ["one", "two"])
    site = web.site()
    with pytest.raises(UsageError, match=r"^output\.documents needs one, two: install crawlpipe\[text\]\.$"):
        list(crawlpipe.crawl(site.url(), **briskly(installation, **{"output.documents": True})))
    assert (site.requests, installation.records("seeds")) == ([], [])
    assert not installation.using(lambda pipeline: pipeline.has_topics("documents"))
