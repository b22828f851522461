"""A worker's own settings. They never come from Kafka, and never go to it."""

from typing import Annotated, Literal

from msgspec import Meta, field

from crawlpipe.model.settings import Section, about

_Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
_Replicas = Annotated[int, Meta(ge=1, le=9)]
_Partitions = Annotated[int, Meta(ge=1, le=4096)]
_MessageBytes = Annotated[int, Meta(ge=1_000_000)]


class Secret(str):
    """Text that shows as stars in a repr, and so in a log."""

    def __repr__(self) -> str:
        return "'***'"


class NetworkSettings(Section, frozen=True):
    allow: Annotated[tuple[str, ...], about("Non-public addresses to allow: CIDR ranges, or `hostname:port`.")] = ()
    proxy: Annotated[Secret | None, about("The URL of an HTTP proxy for every request.")] = None
    ca_file: Annotated[str | None, about("More certificate authorities to trust, as a PEM file.")] = None
    nameservers: Annotated[tuple[str, ...], about("DNS servers, as `address` or `address:port`.")] = ()
    max_requests: Annotated[int, Meta(ge=1, le=20_000), about("The most open requests in one worker.")] = 512
    max_bytes_in_flight: Annotated[
        int, Meta(ge=1_000_000, le=2**40), about("The most bytes of bodies that one worker holds at once.")
    ] = 128 * 2**20


class ClassifySettings(Section, frozen=True):
    timeout: Annotated[
        float, Meta(gt=0, le=3600), about("The most seconds of work on one response, processors included.")
    ] = 60


class BrowserSettings(Section, frozen=True):
    browser: Annotated[str | None, about("Chromium's path. Default: the one on `PATH`, or else Playwright's.")] = None


class LoginSettings(Section, frozen=True):
    url: Annotated[str, about("The page with the login form, on the origin's host.")] = ""
    fields: Annotated[dict[str, Secret], about("What to type into the form, by the field's name.")] = field(
        default_factory=dict
    )
    expect: Annotated[str | None, about("Text that shows success. Default: the answer has no password field.")] = None


class Credentials(Section, frozen=True):
    basic: Annotated[Secret | None, about("`user:password`, for HTTP Basic.")] = None
    bearer: Annotated[Secret | None, about("A bearer token.")] = None
    headers: Annotated[dict[str, Secret], about("Other secret headers.")] = field(default_factory=dict)
    login: LoginSettings | None = None


class TlsSettings(Section, frozen=True):
    enabled: Annotated[bool, about("Use TLS. Naming any of the files turns it on too.")] = False
    ca_file: Annotated[str | None, about("The brokers' certificate authority, as a PEM file.")] = None
    cert_file: Annotated[str | None, about("A client certificate.")] = None
    key_file: Annotated[str | None, about("The client certificate's key.")] = None


class SaslSettings(Section, frozen=True):
    mechanism: Annotated[_Mechanism | None, about("`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`.")] = None
    username: Annotated[str | None, about("The user's name.")] = None
    password: Annotated[Secret | None, about("The user's password.")] = None
    token: Annotated[str | None, about("For `OAUTHBEARER`: the `module:function` that returns a token.")] = None


class KafkaSettings(Section, frozen=True):
    tls: TlsSettings = field(default_factory=TlsSettings)
    sasl: SaslSettings = field(default_factory=SaslSettings)
    topics: Annotated[dict[str, str], about("A topic's full name, if not the default.")] = field(default_factory=dict)
    group_prefix: Annotated[str | None, about("Prefix of groups and transactional ids. Default: the prefix.")] = None
    replication: Annotated[_Replicas | None, about("Replicas of a new topic. Default: up to 3.")] = None
    partitions: Annotated[_Partitions | None, about("Partitions of the topics keyed by host.")] = None
    max_message_bytes: Annotated[_MessageBytes | None, about("Lowers the message limit in `topics.yaml`.")] = None
    accept_gaps: Annotated[
        tuple[Literal["seeds", "orders", "fetched", "redirects"], ...],
        about("Topics on which to go on after Kafka has lost records that were not yet read."),
    ] = ()


class WorkerSettings(Section, frozen=True):
    processors: Annotated[tuple[str, ...], about("Import paths: `module:function`, or a module or a `.py` file.")] = ()
    network: NetworkSettings = field(default_factory=NetworkSettings)
    classify: ClassifySettings = field(default_factory=ClassifySettings)
    render: BrowserSettings = field(default_factory=BrowserSettings)
    credentials: dict[str, Credentials] = field(default_factory=dict)
    kafka: KafkaSettings = field(default_factory=KafkaSettings)
