"""Brokers that are set up as a production cluster is."""

import asyncio
import os
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme
from aiokafka.protocol.admin import CreateAclsRequest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.runtime.local.kafka.broker import LocalBroker
from crawlpipe.runtime.local.kafka.jars import class_path, pinned_jars
from crawlpipe.runtime.local.kafka.java import find_java
from tests.support.kafka import free_port

USER, PASSWORD = "crawler", "correct-horse"
MESSAGE_BYTES = 1_000_000

# Kafka's own numbers for the words that `topics print` uses.
_RESOURCES = {"topic": 2, "group": 3, "transactional-id": 5}
_PATTERNS = {"literal": 3, "prefixed": 4}
_OPERATIONS = {"Read": 3, "Write": 4, "Create": 5, "Describe": 8, "DescribeConfigs": 10}
_ALLOW = 3


def _ports(count):
    ports = set()
    while len(ports) < count:
        ports.add(free_port())
    return list(ports)


@contextmanager
def three_brokers(folder):
    """Yields them by node id. Each is a controller too, so the one that is killed may be the active one."""
    ports = _ports(6)
    shared = {
        "cluster.id": "dGhyZWUtYnJva2Vycy0wMQ",
        "controller.quorum.voters": ",".join(f"{n + 1}@127.0.0.1:{ports[n + 3]}" for n in range(3)),
        "offsets.topic.replication.factor": "3",
        "transaction.state.log.replication.factor": "3",
        "transaction.state.log.min.isr": "2",
        "broker.session.timeout.ms": "4000",
    }
    with ExitStack() as stack:
        brokers = {}
        for n in range(3):
            listeners = f"PLAINTEXT://127.0.0.1:{ports[n]},CONTROLLER://127.0.0.1:{ports[n + 3]}"
            (home := folder / f"node-{n + 1}").mkdir()
            brokers[n + 1] = LocalBroker(home, ports[n], shared | {"node.id": str(n + 1), "listeners": listeners})
            stack.callback(brokers[n + 1].stop)
            brokers[n + 1].launch()
        for broker in brokers.values():
            broker.wait_ready()
        yield brokers


@dataclass(frozen=True)
class Managed:
    address: str  # Speaks SASL over TLS, and allows nothing without an ACL.
    owners_address: str  # Speaks plain text, and allows everything.
    ca_file: Path

    def grant(self, acls):
        """Takes the ACLs as `topics print --json` gives them."""
        requests = [
            CreateAclsRequest(
                _RESOURCES[acl["resource"]],
                acl["name"],
                _PATTERNS[acl["pattern"]],
                f"User:{USER}",
                "*",
                _OPERATIONS[operation],
                _ALLOW,
            )
            for acl in acls
            for operation in acl["operations"]
        ]
        asyncio.run(self._send(requests))

    async def _send(self, requests):
        async with Cluster(self.owners_address).admin() as admin:
            for request in requests:
                assert (await admin._send_request(request)).creation_responses[0][0] == 0


@contextmanager
def managed_broker(folder):
    port, owners, controller = _ports(3)
    plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    bearer = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;"
    properties = {
        "listeners": f"USERS://127.0.0.1:{port},OWNERS://127.0.0.1:{owners},CONTROLLER://127.0.0.1:{controller}",
        "listener.security.protocol.map": "USERS:SASL_SSL,OWNERS:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "OWNERS",
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.users.plain.sasl.jaas.config": plain,
        "listener.name.users.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.users.oauthbearer.sasl.jaas.config": bearer,
        "listener.name.users.oauthbearer.connections.max.reauth.ms": "3600000",  # So a session ends with its token.
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(_write_certificates(folder)),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "message.max.bytes": str(MESSAGE_BYTES),
    }
    with LocalBroker(folder, port, properties) as broker:
        _add_scram_user(f"127.0.0.1:{owners}")
        yield Managed(broker.address, f"127.0.0.1:{owners}", folder / "ca.pem")


def _authority_without_key_usage():
    """As `openssl req -x509` makes one."""
    usual = trustme.CA()
    model = x509.load_pem_x509_certificate(usual.cert_pem.bytes())
    key = serialization.load_pem_private_key(usual.private_key_pem.bytes(), None)
    kept = [each for each in model.extensions if not isinstance(each.value, x509.KeyUsage)]
    validity = model.not_valid_before_utc, model.not_valid_after_utc
    builder = x509.CertificateBuilder(model.issuer, model.subject, key.public_key(), 1, *validity, kept)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    return trustme.CA.from_pem(certificate, usual.private_key_pem.bytes())


def _write_certificates(folder):
    authority = _authority_without_key_usage()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "broker.pem").write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())
    return folder / "broker.pem"


def _add_scram_user(address):
    java = [find_java(), "-XX:TieredStopAtLevel=1", "-cp", os.pathsep.join(map(str, class_path(pinned_jars())))]
    change = ["--alter", "--add-config", f"SCRAM-SHA-512=[password={PASSWORD}]"]
    user = ["--entity-type", "users", "--entity-name", USER]
    argv = [*java, "kafka.admin.ConfigCommand", "--bootstrap-server", address, *change, *user]
    subprocess.run(argv, check=True, capture_output=True, timeout=120)
