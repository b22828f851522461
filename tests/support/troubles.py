"""A crawl for each cause of slowness, on real sockets."""

from contextlib import ExitStack, contextmanager

from tests.support.processes import eventually
from tests.support.web import Reply, page, status

PAGES = [f"/{number}" for number in range(400)]


def site_of(web, fallback, count=400):
    site = web.site({"/": page(*PAGES[:count]), "/robots.txt": status(404)})
    site.fallback = fallback
    return site


class Troubles:
    """`sites` are by the name of their crawl. Give `worker_settings` to the worker that fetches."""

    def __init__(self, web):
        self._web, shared = web, site_of(web, page())
        self.sites = {
            "slow": site_of(web, Reply(page(), wait=4), 100),
            "timeout": site_of(web, Reply(drip=b""), 1),
            "outage": site_of(web, page()),
            "retry-after": site_of(web, status(503, "Retry-After: 300"), 3),
            "operator": site_of(web, page(), 40),
            "login": web.site({"/login": status(503)}),
            "archive": shared,
            "shared": shared,
        }
        self._quick = site_of(web, page())
        self._settings = {
            "timeout": ["fetch.timeout=1", "retry.backoff=600"],
            "outage": ["retry.backoff=0.5"],
            "login": ["retry.backoff=600"],
            "archive": ["politeness.delay=2"],
        }

    @property
    def worker_settings(self):
        login = self.sites["login"]
        given = {"url": login.url("/login"), "fields.user": "alice", "fields.pass": "correct-horse"}
        return [f"--set=credentials[{login.origin}].login.{key}={value}" for key, value in given.items()]

    @contextmanager
    def crawling(self, installation):
        """Each crawl has a command that waits for it, and writes its progress to `NAME.log`."""
        with ExitStack() as stack:
            for name, site in self.sites.items():
                urls = [site.url(), *[self._quick.url()] * (name == "slow")]
                settings = [f"--set={each}" for each in self._settings.get(name, ())]
                log = stack.enter_context((installation.folder / f"{name}.log").open("w"))
                stack.enter_context(
                    installation.started("seed", *urls, "--name", name, "--wait", *settings, stderr=log)
                )
            eventually(lambda: len(self.sites["outage"].paths) > 1 and self.sites["operator"].paths)
            installation.run("host", self.sites["operator"].address, "--hold", 200)
            self.sites["outage"].routes["/robots.txt"] = self.sites["outage"].fallback = status(502)
            yield
