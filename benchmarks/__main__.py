"""Runs the benchmarks, and prints their figures: `python -m benchmarks [WORKLOAD...] --pages FOLDER`"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import documents, many_crawls, memory, polite, rendering, scale, speed, storage
from benchmarks.manuals import serving_manuals
from benchmarks.real_pages import read_pages

ON_REAL_PAGES = {
    "real-https": speed.real_https,
    "real-http": speed.real_http,
    "markdown": speed.markdown,
    "polite": polite.polite,
    "far-broker": polite.far_broker,
}
ON_MANUALS = {
    "eight-hosts": speed.eight_hosts,
    "one-host": speed.one_host,
    "two-workers": speed.two_workers,
    "start": speed.start,
    "queue": scale.queue,
    "idle": scale.idle,
    "memory-http": memory.over_http,
    "memory-https": memory.over_https,
    "documents": documents.documents,
    "render-cpu": rendering.render_cpu,
    "render-memory": rendering.render_memory,
    "many-crawls": many_crawls.many_crawls,
    "storage": storage.storage,
}
WORKLOADS = ON_REAL_PAGES | ON_MANUALS

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"Some of {', '.join(WORKLOADS)}. Default: all.")
parser.add_argument("--pages", type=Path, metavar="FOLDER", help="Real pages, as .html or .html.gz files.")
parser.add_argument("--rounds", type=int, default=3, help="How often each comparison is repeated.")
arguments = parser.parse_args()
names = arguments.workloads or WORKLOADS
if unknown := set(names) - WORKLOADS.keys():
    parser.error(f"there is no workload {unknown.pop()}")
pages = read_pages(arguments.pages) if ON_REAL_PAGES.keys() & names else []

for name in names:
    print(f"\n{name}: {WORKLOADS[name].__doc__}", flush=True)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        given = pages if name in ON_REAL_PAGES else stack.enter_context(serving_manuals(Path(scratch)))
        for line in WORKLOADS[name](given, Path(scratch), arguments.rounds):
            print(f"  {line}", flush=True)
