"""Why a broker turned us away, in one sentence."""

import asyncio
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from aiokafka import errors
from aiokafka.conn import collect_hosts
from aiokafka.protocol.metadata import MetadataRequest

from crawlpipe.kafka.aiokafka_patches import create_connection
from crawlpipe.model.errors import CrawlpipeError

MAX_PROBE_SECONDS = 3.0


class BrokerUnreachable(CrawlpipeError):
    """No broker answered. That may pass."""


class AclDenied(CrawlpipeError):
    def __init__(self, operation: str, resource: str, name: object) -> None:
        super().__init__(
            f"Kafka denies this user {operation} on the {resource} {name}: `crawlpipe topics print` lists the ACLs."
        )


@contextmanager
def requires_acl(operation: str) -> Iterator[None]:
    """Names the missing ACL. Kafka says which topic it denied, but not which operation."""
    try:
        yield
    except errors.TopicAuthorizationFailedError as error:
        raise AclDenied(operation, "topic", _subject(error)) from None
    except errors.GroupAuthorizationFailedError as error:
        raise AclDenied("Read", "group", _subject(error)) from None
    except errors.TransactionalIdAuthorizationFailed as error:
        raise AclDenied("Write", "transactional id", _subject(error)) from None


def _subject(error: Exception) -> str:
    subject = error.args[0] if error.args else "that it needs"
    return ", ".join(sorted(subject)) if isinstance(subject, set) else str(subject).rpartition(" ")[2]


async def connection_error(address: str, options: Mapping[str, Any]) -> CrawlpipeError:
    """aiokafka only logs the cause, so each broker is asked once more."""
    own = {key: value for key, value in options.items() if key not in ("bootstrap_servers", "retry_backoff_ms")}
    hosts = collect_hosts(options["bootstrap_servers"])
    faults = await asyncio.gather(*(_probe(host, port, own) for host, port, _ in hosts))
    causes = (_explained(fault, address, options) for fault in faults if fault)
    return next((cause for cause in causes if cause), BrokerUnreachable(f"No Kafka broker answers at {address}."))


async def _probe(host: str, port: int, options: Mapping[str, Any]) -> Exception | None:
    try:
        async with asyncio.timeout(MAX_PROBE_SECONDS):
            with closing(await create_connection(host, port, **options)) as connection:
                await connection.send(MetadataRequest([]))
    except (OSError, errors.KafkaError) as error:
        return error
    return None


def _explained(fault: Exception, address: str, options: Mapping[str, Any]) -> CrawlpipeError | None:
    broker, mechanism = f"The broker at {address}", options["sasl_mechanism"]
    match fault:
        case ssl.SSLCertVerificationError():
            cause = fault.verify_message.rstrip(".")
            return CrawlpipeError(f"{broker} has a certificate that is not trusted ({cause}): see kafka.tls.ca_file.")
        case errors.SaslAuthenticationFailed():
            user = options["sasl_plain_username"]
            return CrawlpipeError(f"{broker} refuses the user {user} or its password: see kafka.sasl.")
        case errors.UnsupportedSaslMechanismError() | errors.IllegalSaslStateError():
            return CrawlpipeError(f"{broker} does not offer SASL {mechanism}: see kafka.sasl.mechanism.")
        case ssl.SSLError() | ConnectionResetError() | errors.KafkaConnectionError() | errors.CorrelationIdError():
            # A broker that is stopping does the same, so this too may pass.
            protocol = options["security_protocol"]
            return BrokerUnreachable(
                f"{broker} hangs up on a client that speaks {protocol}: see kafka.tls and kafka.sasl."
            )
    return None
