"""Runs the benchmarks, and prints their figures: `python -m benchmarks [WORKLOAD...]`"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import documents, many_crawls, memory, rendering, scale, speed, storage
from benchmarks.manuals import serving

WORKLOADS = {
    "eight-hosts": speed.eight_hosts,
    "one-host": speed.one_host,
    "polite": speed.polite,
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

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"Some of {', '.join(WORKLOADS)}. Default: all.")
parser.add_argument("--rounds", type=int, default=3, help="How often each comparison is repeated.")
arguments = parser.parse_args()
if unknown := set(arguments.workloads) - WORKLOADS.keys():
    parser.error(f"there is no workload {unknown.pop()}")

with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch) / "nginx") as site:
    for name in arguments.workloads or WORKLOADS:
        print(f"\n{name}: {WORKLOADS[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for line in WORKLOADS[name](site, Path(folder), arguments.rounds):
                print(f"  {line}", flush=True)
