"""Sites of real pages, gzipped. Each host has an index that links to its share of them."""

import gzip
import itertools
import random
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.nginx import Site, addresses, running_nginx

GZIP_LEVEL = 6

_HOSTNAME = re.compile(rb"""(?<=[:"'(=\s])//[\w-]+(?:\.[\w-]+)+""")
_DIRECTIVES = """
location = /robots.txt { return 200 "User-agent: *\\nDisallow: /private/\\n"; }
location = / { try_files /$server_addr.html =404; }
location /articles/ { add_header Content-Encoding gzip; charset utf-8; }
"""


def read_pages(folder: Path | None) -> list[bytes]:
    """Returns the `.html` and `.html.gz` files under the folder."""
    if folder is None:
        raise SystemExit("This workload needs real pages: name their folder with --pages. See docs/benchmarks.md.")
    paths = sorted(path for path in folder.rglob("*") if path.name.endswith((".html", ".html.gz")))
    if not paths:
        raise SystemExit(f"There is no .html or .html.gz file under {folder}.")
    return [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in paths]


def lay_out(pages: list[bytes], folder: Path, hosts: int, per_host: int) -> None:
    """Writes as many copies of the pages as the hosts need, in a seeded order.

    Each has a folder of its own, and its hostnames end in a name of its own under `.invalid`. So no cache gains from
    an earlier copy. A few odd spellings keep a real hostname, and the crawls' scope keeps those out.
    """
    root = folder / "site"

    def write(number: int, page: bytes) -> None:
        marked = _HOSTNAME.sub(rb"\g<0>.c%d.invalid" % number, page)
        (root / f"articles/{number}").mkdir(parents=True)
        (root / f"articles/{number}/page.html").write_bytes(gzip.compress(marked, GZIP_LEVEL))

    with ThreadPoolExecutor() as threads:
        list(threads.map(write, range(hosts * per_host), _shuffled_again_and_again(pages)))
    for first, address in enumerate(addresses(hosts)):
        numbers = range(first, hosts * per_host, hosts)
        (root / f"{address}.html").write_text("".join(f'<a href="/articles/{n}/page.html">{n}</a>' for n in numbers))


def serving_real_pages(folder: Path, hosts: int, scheme: str) -> AbstractContextManager[Site]:
    """Serves what `lay_out` has written."""
    return running_nginx(folder, hosts, _DIRECTIVES, scheme)


def _shuffled_again_and_again(pages: list[bytes]) -> Iterator[bytes]:
    return itertools.chain.from_iterable(random.Random(seed).sample(pages, len(pages)) for seed in itertools.count())
