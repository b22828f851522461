"""Seed messages, seeds files and config files: each is read, or refused in one printable sentence."""

import tempfile
from pathlib import Path

import msgspec
import yaml  # noqa: F401  (The product imports it late, when it would not be instrumented.)

from crawlpipe.inputs.config.load import apply_changes, dump_worker, flatten, load_config, load_worker
from crawlpipe.inputs.seeds.seed_files import read_seeds
from crawlpipe.model.errors import UsageError
from crawlpipe.model.seeds import parse_seed
from crawlpipe.model.settings import CrawlSettings

FOLDER = tempfile.TemporaryDirectory()
INPUT = Path(FOLDER.name) / "input"
URL_COLUMNS = (None, None, None, "1", "2", "url")


def seed_message(data):
    try:
        seed = parse_seed(data)
    except ValueError:
        return
    assert parse_seed(msgspec.json.encode(seed)) == seed


def seeds(data):
    def on_bad(line, why):
        assert line > 0 and why.isprintable(), why

    INPUT.write_bytes(data)
    try:
        for seed in read_seeds(str(INPUT), URL_COLUMNS[len(data) % len(URL_COLUMNS)], on_bad):
            assert seed.id is not None
            assert parse_seed(msgspec.json.encode(seed)) == seed
    except UsageError as error:
        assert str(error).isprintable(), error


def config(data):
    """What follows each NUL is a flag."""
    content, *flags = data.split(b"\0")
    if b"file:" in data:  # It would read whichever of this machine's files the fuzzer names.
        return
    INPUT.write_bytes(content)
    try:
        loaded = load_config(INPUT, [flag.decode(errors="surrogateescape") for flag in flags])
    except UsageError as error:
        assert str(error).isprintable(), error
        return
    msgspec.json.encode(flatten(apply_changes(CrawlSettings(), loaded.crawl)))
    assert load_worker(dump_worker(loaded.worker)) == loaded.worker


EXAMPLES = {
    seed_message: [
        b'{"url": "https://a.example/", "crawl": "news", "id": 17, "priority": 2.0, "max_depth": 1, "scope": "any",'
        b' "refetch": true, "every": 600, "meta": {"a": [1.5, null, "\\u00e9"]}}',
    ],
    seeds: [
        b"# list\nhttps://a.example/1,2 # note\nb.example\n",
        b'Title\r\nID;URL;Name\r\n1;a.example;"x\r\n""y"""\r\n2;http://b.example/;caf\xe9\r\n',
        b"# id,url\n1,a.example\n2,b.example\n",
        b'{"url": "a.example", "meta": {"a": 1}}\n',
        "name\tsite\nx\ta.example\n".encode("utf-16"),
    ],
    config: [
        b"scope:\n  allow: ['*.a.example']\n  deny: 'a(b)+'\n  max_depth: none\nfetch: {max_bytes: 1MiB, body: none}",
        b"hosts:\n  a.example: &a {delay: 2m}\n  b.example: {<<: *a}\ngroups.403: failure\0hosts[a.example]=none",
        b'credentials[https://a.example]:\n  basic: "a:\\x62"\n  headers: {X: y}\0fetch.headers.A=b\0scope.deny=[a]',
        b"network: {allow: [10.0.0.0/8, 'a:80'], proxy: 'http://p:1', nameservers: '[::1]:53'}\nprocessors: a.b:c",
        b"kafka:\n  sasl: {mechanism: PLAIN, username: a, password: b}\n  topics.seeds: s\n  partitions: 1e1",
    ],
}
