import re
from collections import Counter, deque
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from crawlpipe.runtime.local.demo import DemoSite


def get(site, path):
    with closing(HTTPConnection(urlsplit(site.url).netloc)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()


def test_the_site_is_small_closed_and_has_one_of_each_fault():
    statuses, queue, seen = Counter(), deque(["/"]), {"/"}
    with DemoSite(0, latency=0) as site:
        while queue:
            status, headers, body = get(site, queue.popleft())
            statuses[status] += 1
            links = {*re.findall(r'(?:href|src)="([^"]*)"', body), *headers.get_all("Location", [])}
            assert all(re.match(r"/(?!/)", link) for link in links)
            queue.extend(links - seen)
            seen |= links
        closed = re.search(r"Disallow: (\S+)", get(site, "/robots.txt")[2])[1]
    assert 20 <= statuses.pop(200) <= 30
    assert statuses == {302: 1, 301: 1, 404: 1, 408: 1, 503: 1}
    assert any(path.startswith(closed) for path in seen)


def test_temporary_errors_clear_on_the_retry_of_every_crawl():
    with DemoSite(0, latency=0) as site:
        assert [get(site, "/voyager")[0] for _ in range(4)] == [408, 200, 408, 200]
        status, headers, _ = get(site, "/telescope")
        assert (status, headers["Retry-After"], get(site, "/telescope")[0]) == (503, "1", 200)
