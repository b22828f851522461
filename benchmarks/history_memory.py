"""Peak memory of `export`, `replay` and `audit` on a crawl, and on one ten times as large.

    python benchmarks/history_memory.py [PAGES]

Each crawl is real: a local broker, a worker, and sites on loopback. Exits 1 if a ratio is above the limit.
"""

import asyncio
import os
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crawlpipe.runtime.local.kafka.broker import LocalBroker

DEFAULT_PAGES = 4000
HOSTS = 20
LINKS = 10
WORDS = 600
MAX_RATIO = 1.3

CRAWLPIPE = [sys.executable, "-m", "crawlpipe"]
MEASURED = {
    "export, pages as JSON Lines": "export big --out out.jsonl",
    "export, pages as CSV": "export big --out out.csv",
    "export, seeds": "export big --view seeds --out out.csv",
    "export, links": "export big --view links --out out.csv",
    "export, WARC": "export big --out out.warc.gz",
    "audit": "audit big",
    "replay, fetched": "replay big --topic fetched --as judged --workers 0",
    "replay, orders": "replay big --topic orders --as ordered --workers 0",
    "replay, seeds": "replay big --topic seeds --as seeded --workers 0",
}


def page(number: int, pages: int) -> bytes:
    rng = random.Random(number)
    targets = [(number + 1) % pages, *(rng.randrange(pages) for _ in range(LINKS - 1))]
    words = " ".join(f"{rng.getrandbits(16):x}" for _ in range(WORDS))
    body = f"<title>{number}</title><p>{words}" + "".join(f'<a href="/{each}">{each}</a>' for each in targets)
    return f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


@contextmanager
def sites(pages: int) -> Iterator[list[str]]:
    """Serves sites of this many pages each, and yields their origins."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while path := (await reader.readuntil(b"\r\n\r\n")).split(b" ")[1][1:]:
                writer.write(
                    page(int(path), pages) if path.isdigit() else b"HTTP/1.1 404 \r\nContent-Length: 0\r\n\r\n"
                )
        except (EOFError, OSError):
            writer.close()

    loop = asyncio.new_event_loop()
    listeners = [socket.create_server((f"127.0.62.{number + 1}", 0)) for number in range(HOSTS)]
    servers = [loop.run_until_complete(asyncio.start_server(serve, sock=each)) for each in listeners]
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield ["http://{}:{}".format(*each.getsockname()) for each in listeners]
    for server in servers:
        loop.call_soon_threadsafe(server.close)


def peak(arguments: str, folder: Path, broker: str) -> tuple[float, float]:
    """Runs a command, and returns its peak resident memory in MiB, and its seconds."""
    began, argv = time.monotonic(), [*CRAWLPIPE, *arguments.split(), "--broker", broker]
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{arguments} failed: {errors.read().decode()}")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), time.monotonic() - began


def measure(pages: int) -> dict[str, tuple[float, float]]:
    """Crawls that many pages, one in ten a seed, and returns each command's figures."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as name,
        LocalBroker(Path(name), port) as broker,
        sites(pages // HOSTS) as origins,
    ):
        folder = Path(name)
        seeds = (f"{origin}/{number}\n" for origin in origins for number in range(0, pages // HOSTS, 10))
        (folder / "seeds.txt").write_text("".join(seeds))
        crawl = "crawl --seeds seeds.txt --name big --set politeness.delay=0 --set politeness.connections=4"
        peak(f"{crawl} --allow-network 127.0.62.0/24", folder, broker.address)
        return {label: peak(arguments, folder, broker.address) for label, arguments in MEASURED.items()}


def main() -> int:
    pages = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_PAGES
    small, large = measure(pages), measure(10 * pages)
    print(f"| Command | MiB, {pages:,} pages | MiB, {10 * pages:,} pages | Ratio | Seconds, {10 * pages:,} pages |")
    print("|---|--:|--:|--:|--:|")
    ratios = {label: large[label][0] / small[label][0] for label in MEASURED}
    for label, ratio in ratios.items():
        print(f"| {label} | {small[label][0]:.0f} | {large[label][0]:.0f} | {ratio:.2f} | {large[label][1]:.1f} |")
    return int(max(ratios.values()) > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
