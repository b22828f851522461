import subprocess
import sys

import pytest

from crawlpipe.inputs.config.load import apply_changes, dump_worker, flatten, load_config, load_worker
from crawlpipe.model.errors import UsageError
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.worker_settings import WorkerSettings


@pytest.fixture
def load(tmp_path):
    def config(content, *flags):
        (tmp_path / "c.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(tmp_path / "c.yaml", flags)

    return config


def after(*flags, stored=None):
    return apply_changes(stored or CrawlSettings(), load_config(None, flags).crawl)


@pytest.mark.parametrize(
    "content",
    [
        "scope:\n  max_pages: 5\nhosts:\n  a.example:\n    delay: 2\n",
        "scope.max_pages: 5\nhosts[a.example].delay: 2\n",
        "Scope.Max-Pages: '5'\nhosts.a.example.delay: 2s\nretry:\n",
        "scope: {max_pages: 5}\nhosts[https://WWW.A.example/x]:\n  delay: 2.0\n",
        '{"scope": {"max_pages": 5}, "hosts": {"a.example": {"delay": 2}}}',
        "---\r\nscope.max_pages:\t5\t# few\r\nhosts:\r\n\xa0\xa0a.example.delay:\xa02\t\r\n".encode("utf-16"),
        "scope: {<<: {max_pages: 9}, max_pages: 5}\nhosts: {a.example: {<<: {delay: 2}}}",
    ],
    ids=range(7),
)
def test_keys_may_be_nested_dotted_or_bracketed(load, content):
    assert load(content).crawl == {"scope": {"max_pages": 5}, "hosts": {"a.example": {"delay": 2.0}}}


def test_an_empty_file_sets_nothing(load):
    assert load("# nothing\n") == load_config(None)
    assert (load_config(None).crawl, load_config(None).worker) == ({}, WorkerSettings())


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("fetch.max_bytes", "2MiB", 2 * 2**20),
        ("fetch.max_bytes", "1.5 MB", 1_500_000),
        ("politeness.delay", "250ms", 0.25),
        ("politeness.delay", "0", 0),
        ("retry.backoff", "2m", 120),
        ("scope.max_pages", "1e3", 1000),
        ("scope.max_pages", "010", 10),
        ("scope.max_depth", "none", 1_000_000),
        ("politeness.robots", "No", False),
        ("fetch.body", "none", "none"),
        ("fetch.contact", "no", "no"),
        ("fetch.headers.DNT", "1", "1"),
        ("fetch.headers.Sec-Fetch-Site", "'none'", "none"),
        ("groups.http_403", "retry-later", "retry_later"),
        ("scope.allow", "Bücher.example, https://b.example/", ["xn--bcher-kva.example", "b.example"]),
        ("scope.allow", "['*.A.example']", ["*.a.example"]),
        ("scope.deny", "x{1,3}=y", ["x{1,3}=y"]),
        ("hosts[[::1]].connections", "2", 2),
    ],
)
def test_a_value_means_the_same_in_a_file_and_a_flag(load, key, text, value):
    assert load(f"{key}: {text}").crawl == load_config(None, [f"{key}={text}"]).crawl
    assert flatten(after(f"{key}={text}")) == {key: value}


def test_flags_beat_the_file_and_flags_for_one_list_add_up(load):
    config = load("retry.attempts: many\nscope.deny: a", "retry.attempts=2", "scope.deny=[?&]b=[0-9]", "scope.deny=c")
    assert config.crawl == {"retry": {"attempts": 2}, "scope": {"deny": ["[?&]b=[0-9]", "c"]}}


def test_commas_separate_a_list_of_choices():
    assert load_config(None, ["kafka.accept_gaps=orders, Fetched"]).worker.kafka.accept_gaps == ("orders", "fetched")


def test_a_merged_mapping_can_be_merged_again(load):
    config = load("hosts: {a.example: &a {<<: {delay: 1, max_pages: 2}, delay: 3}, b.example: {<<: [*a, {delay: 4}]}}")
    assert config.crawl["hosts"]["a.example"] == config.crawl["hosts"]["b.example"] == {"delay": 3, "max_pages": 2}


def test_changes_leave_the_other_stored_settings():
    stored = after("scope.max_pages=5", "hosts[a.example].delay=2", "fetch.headers.Accept=a", "groups.403=disregard")
    assert flatten(after("hosts[a.example].connections=3", "fetch.headers.accept=b", stored=stored)) == {
        "scope.max_pages": 5,
        "fetch.headers.accept": "b",
        "groups.http_403": "disregard",
        "hosts[a.example].delay": 2,
        "hosts[a.example].connections": 3,
    }


@pytest.mark.parametrize(
    ("flag", "clearing"),
    [
        ("scope.max_pages=5", "scope.max_pages=none"),
        ("scope.deny=a", "scope.deny="),
        ("groups.captcha=failure", "groups.captcha=null"),
        ("hosts[a.example].delay=2", "hosts[a.example].delay=none"),
        ("hosts[a.example].delay=2", "hosts[a.example]=none"),
        ("fetch.headers.X=1", "fetch.headers=none"),
        ("politeness.delay=2", "politeness.delay=0.5"),
    ],
)
def test_a_setting_can_be_cleared(flag, clearing):
    assert flatten(after(flag))
    assert after(clearing, stored=after(flag)) == CrawlSettings()
    assert flatten(after(clearing, stored=after(flag))) == {}


def test_changes_that_were_never_validated_are_refused():
    with pytest.raises(UsageError, match="delay"):
        apply_changes(CrawlSettings(), {"politeness": {"delay": -1}})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("scope:\n  max_page: 1", "line 2: scope.max_page: unknown key; did you mean scope.max_pages?"),
        ("politness:\n  delay: 1", "line 1: politness: unknown key; did you mean politeness?"),
        ("politness.delay: 1", "did you mean politeness.delay?"),
        ("delay: 1", "did you mean politeness.delay?"),
        ("fetch.max_hops: 1", "did you mean redirect.max_hops?"),
        ("zzz: 1", "the keys here are scope, politeness"),
        ("retry:\n  attempts: 1\nretry.attempts: 2", "line 3: retry.attempts: this is already set on line 2"),
        ("hosts[a.example].delay: 1\nhosts[www.a.example].delay: 2", "hosts[a.example].delay: this is already set"),
        ("scope:\n\tmode: any", "line 2: YAML allows no tab"),
        ("scope:\n  allow:\n  - *.a.example", "line 3: put a value that starts with"),
        ('scope.deny: "\\.pdf"', "use single quotes"),
        ("fetch.contact: 'me\nretry.attempts: 1\n", "line 1: a quote is never closed"),
        ("scope: any", "scope: expected keys with values"),
        ("- a", "line 1: expected keys with values"),
        ("politeness.delay: .nan", "politeness.delay: expected a number of seconds"),
        ("politeness.delay: 0,5", "expected a number of seconds"),
        ("politeness.delay: none", "expected a number of seconds"),
        ("politeness.delay: -1", "expected at least 0"),
        ("politeness.delay: [1]", "expected one value"),
        ("politeness.delay.max: 1", "has no keys under it"),
        ("fetch.timeout: 0", "expected more than 0"),
        ("retry.attempts: 101", "expected at most 100"),
        ("retry.attempts: 1.5", "expected a whole number"),
        ("scope.max_pages: 10.000", "thousands or a fraction"),
        ("groups.http_403: later", "expected one of successful, failure"),
        ("scope.deny: ['(']", "is not a regular expression"),
        ("scope.deny: ['']", "the value is empty"),
        ("scope.allow: a.example/docs", "expected a hostname"),
        ("hosts['*.a.example'].delay: 1", "expected a host"),
        ("hosts[a b].delay: 1", "expected a host"),
        ('fetch.user_agent: "a\\r\\nX: b"', "fetch.user_agent: the value holds a line break"),
        ("fetch.headers: {a b: c}", "a header's name"),
        ("fetch.headers.Content-Length: 1", "frames the request"),
        ("fetch.headers.cookie: a", "credentials[ORIGIN]"),
        ("fetch.headers.X-Api-Key: a", "credentials[ORIGIN]"),
        ("network.allow: intranet.example", "expected a CIDR range, an address or hostname:port"),
        ("network.allow: 10.0.0.0/33", "expected a CIDR range"),
        ("network.nameservers: ns.example", "expected an IP address"),
        ("network.ca_file: absent.pem", "there is no file"),
        ("kafka.accept_gaps: order", "line 1: kafka.accept_gaps: expected one of fetched, orders"),
        ("kafka.max_message_bytes: 1e30", "expected at most"),
        ("scope:\n  <<: any", "line 2: << takes a mapping"),
        ("processors: a b", "expected module:function"),
        ("credentials[https://a.example/private].bearer: t", "with no path"),
        ("credentials[a.example]: {basic: 'a:b', bearer: c}", "only one of"),
        ("credentials[a.example].login: {url: /login, fields: {p: x}}", "the login page's whole URL"),
        (
            "credentials[a.example].login: {url: 'https://b.example/', fields: {p: x}}",
            "on the origin's host, a.example",
        ),
        ("credentials[a.example].login: {url: 'https://a.example/'}", "also needs login.fields"),
        ("credentials[a.example].login.fields.p: $PATH", "with braces"),
        ("credentials[a.example].login.fields.p: x", "also needs login.url"),
        ("credentials[a.example].bearer: ${CRAWLPIPE_ABSENT}", "CRAWLPIPE_ABSENT is not set"),
        ("\nkafka.sasl.username: me", "line 2: kafka.sasl.username: SASL also needs kafka.sasl.mechanism and"),
        ("kafka.topics.seeds: a b", "line 1: kafka.topics.seeds: expected up to 249 letters"),
        ("scope: &a {mode: *a}", "nested more than"),
        pytest.param("[" * 5000, "nested more than", id="deep"),
        pytest.param("#\n" * 600_000, "at most", id="long"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(load, content, message):
    with pytest.raises(UsageError, match=r"c\.yaml") as caught:
        load(content)
    assert message in str(caught.value)


def test_aliases_cannot_make_a_small_file_endless(load):
    levels = [f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 10)}]" for n in range(10)]
    with pytest.raises(UsageError, match="pass 200000"):
        load("\n".join(["k0: &k0 x", *levels]))


@pytest.mark.parametrize(
    "line",
    [
        "kafka.sasl.password: hunter2",
        "kafka.sasl.password: *hunter2",
        "kafka.sasl.password: !hunter2",
        "kafka.sasl.password: !!hunter2",
        "kafka.sasl.password: [hunter2]",
        "kafka.sasl.password: file:hunter2",
        "kafka.sasl.pasword: hunter2",
        "kafka.sasl: {password:hunter2}",
        "kafka.sasl: hunter2",
        "network.proxy: socks5://me:hunter2@proxy.example",
        "credentials[a.example].basic: hunter2",
        "credentials[a.example].login.fields: hunter2",
        "credentials[a.example].login: {url: 'https://a.example/', fields: {p: a,hunter2}}",
        "credentials[a.example].login.fields: {p:hunter2: x}",
        "credentials[a.example].login.fields.p: [hunter2]",
        'credentials[a.example].bearer: "hunter2\\0"',
        "credentials[https://me:hunter2/x@a.example].bearer: t",
        "fetch.headers.Authorization: Bearer hunter2",
    ],
)
def test_a_secret_never_shows_in_an_error(load, line):
    with pytest.raises(UsageError) as caught:
        load(line)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("flag", ["kafka.sasl.password hunter2", "credentials.a.example.bearer hunter2==", "=hunter2"])
def test_a_mistyped_flag_shows_no_secret(flag):
    with pytest.raises(UsageError, match="--set") as caught:
        load_config(None, [flag])
    assert "hunter2" not in str(caught.value)


def test_a_workers_settings_stay_out_of_the_crawls_and_survive_a_pipe(load, tmp_path, monkeypatch):
    monkeypatch.setenv("PROXY_PASSWORD", "hunter2")
    for name in ("ca.pem", "mine.py", "token"):
        (tmp_path / name).write_text("hunter3\r\n")
    config = load("""
        processors: [mine.py, "mine.py:one", "package.module:two"]
        network:
          allow: [10.1.0.0/16, "::1", "Intranet.example:80"]
          proxy: http://me:${PROXY_PASSWORD}@proxy.example:3128
          ca_file: ca.pem
        credentials[HTTPS://A.example:443/].headers.X-Key: file:token
        kafka.sasl: {mechanism: scram-sha-256, username: me, password: 0123}
    """)
    worker = load_worker(dump_worker(config.worker))
    assert (config.crawl, worker) == ({}, config.worker)
    assert worker.processors == (f"{tmp_path}/mine.py", f"{tmp_path}/mine.py:one", "package.module:two")
    assert worker.network.allow == ("10.1.0.0/16", "::1", "intranet.example:80")
    assert worker.network.proxy == "http://me:hunter2@proxy.example:3128"
    assert worker.network.ca_file == f"{tmp_path}/ca.pem"
    assert worker.credentials["https://a.example"].headers == {"X-Key": "hunter3"}
    assert (worker.kafka.sasl.mechanism, worker.kafka.sasl.password) == ("SCRAM-SHA-256", "0123")
    assert "hunter" not in repr(worker) + repr(config)


def test_yaml_is_not_imported_without_a_file():
    program = (
        "import sys, crawlpipe.inputs.config.load as c; c.load_config(None, ['retry.attempts=1']); print(*sys.modules)"
    )
    assert "yaml" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()


@pytest.mark.parametrize(
    ("agent", "advice"),
    [
        ("Mozilla/5.0 (compatible; Owl/2)", "`Owl/1.0 ("),
        ("Mozilla/5.0 (X11)", "`MyBot/1.0 ("),
        ("Owl/2", ""),
    ],
)
def test_an_agent_that_robots_txt_knows_as_mozilla_gets_a_warning(agent, advice, caplog):
    load_config(None, [f"fetch.user_agent={agent}"])
    assert ("as `mozilla`" in caplog.text, advice in caplog.text) == (bool(advice), True)
