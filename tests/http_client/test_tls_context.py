"""Which servers the client accepts, and what it says of those that it refuses."""

import datetime
import ssl
from functools import cache

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from crawlpipe.http_client.tls_context import tls_context
from tests.support.dns import NameServer
from tests.support.fetching import client, request
from tests.support.web import text

ADDRESS = "127.0.20.2"
ROOT = trustme.CA()
INTERMEDIATE = ROOT.create_child_ca()
KEY = ec.generate_private_key(ec.SECP256R1())
BROWSER_CIPHERS = [
    *("ECDHE-RSA-AES128-GCM-SHA256", "ECDHE-RSA-CHACHA20-POLY1305", "ECDHE-RSA-AES128-SHA", "ECDHE-RSA-AES256-SHA"),
    *("ECDHE-ECDSA-AES128-SHA", "AES128-GCM-SHA256", "AES256-GCM-SHA384", "AES128-SHA", "AES256-SHA"),
]


@cache
def certificate(name="a.test", key_type=trustme.KeyType.ECDSA):
    return ROOT.issue_cert(name, key_type=key_type)


def serving(leaf):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    leaf.configure_cert(context)
    return context


@pytest.fixture
def visit(web, tmp_path, monkeypatch):
    """Requests a page from a server with that context, and returns the exchange."""
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda self: None)  # The public authorities are slow.
    monkeypatch.setattr("certifi.where", lambda: str(tmp_path / "ca.pem"))

    async def run(context, trusted=ROOT.cert_pem, hostname="a.test"):
        trusted.write_to_path(tmp_path / "ca.pem")
        site = web.site({"/": text("hello")}, address=ADDRESS, tls=context)
        with NameServer({hostname: [ADDRESS]}) as names:
            async with client(ca_file=str(tmp_path / "ca.pem"), nameservers=(names.address,)) as http:
                return (await http.send(request(f"https://{hostname}:{site.port}/")))[0]

    return run


@pytest.mark.parametrize("cipher", [*BROWSER_CIPHERS, "ECDHE-RSA-AES128-SHA256"])
async def test_a_server_with_one_cipher_is_reached(visit, cipher):
    context = serving(certificate() if "ECDSA" in cipher else certificate(key_type=trustme.KeyType.RSA))
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(cipher)
    assert (await visit(context)).status == 200


def test_the_best_ciphers_come_first_and_none_is_broken():
    ciphers = [each for each in tls_context(None).get_ciphers() if each["protocol"] != "TLSv1.3"]
    ranks = [(each["kea"] != "kx-ecdhe", not each["aead"]) for each in ciphers]
    assert ranks == sorted(ranks)
    assert {each["auth"] for each in ciphers} == {"auth-rsa", "auth-ecdsa"}
    assert {each["symmetric"].partition("-")[0] for each in ciphers} == {"aes", "chacha20"}


def bare_certificate(name, key, issuer, issuer_key, extension):
    """A certificate with one extension: no key usage, and no key identifiers."""
    subject, signer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, issuer))
    dates = datetime.datetime(2020, 1, 1), datetime.datetime(2120, 1, 1)
    builder = x509.CertificateBuilder(signer, subject, key.public_key(), x509.random_serial_number(), *dates)
    signed = builder.add_extension(extension, critical=False).sign(issuer_key, hashes.SHA256())
    return signed.public_bytes(serialization.Encoding.PEM)


def bare_site(name, issuer, issuer_key):
    """Returns a server's context, and its certificate."""
    leaf = bare_certificate(name, KEY, issuer, issuer_key, x509.SubjectAlternativeName([x509.DNSName(name)]))
    pem = KEY.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return serving(trustme.LeafCert(pem, leaf, [])), trustme.Blob(leaf)


async def test_a_chain_that_only_strict_checking_refuses_is_accepted(visit, monkeypatch):
    root_key = ec.generate_private_key(ec.SECP256R1())
    root = trustme.Blob(bare_certificate("root", root_key, "root", root_key, x509.BasicConstraints(True, None)))
    context, _ = bare_site("a.test", "root", root_key)

    def strict_by_default(self, protocol):
        self.verify_flags |= ssl.VERIFY_X509_STRICT

    monkeypatch.setattr(ssl.SSLContext, "__init__", strict_by_default)
    assert (await visit(context, root)).status == 200
    monkeypatch.setattr("crawlpipe.http_client.tls_context._VERIFY_FLAGS", ssl.VERIFY_X509_STRICT)
    assert (await visit(context, root)).fault == "tls_error"


async def test_a_missing_intermediate_is_named_with_a_remedy_that_works(visit):
    whole = INTERMEDIATE.issue_cert("a.test")
    context = serving(trustme.LeafCert(whole.private_key_pem.bytes(), whole.cert_chain_pems[0].bytes(), []))
    refused = await visit(context)
    assert refused.fault == "tls_error"
    assert "leaves out an intermediate certificate" in refused.detail and "network.ca_file" in refused.detail
    assert (await visit(context, INTERMEDIATE.cert_pem)).status == 200


async def test_a_self_signed_certificate_is_named_with_a_remedy_that_works(visit):
    context, own = bare_site("a.test", "a.test", KEY)
    assert (await visit(context)).detail.endswith("If you trust the self-signed one, add it to network.ca_file.")
    assert (await visit(context, own)).status == 200


async def test_an_underscore_under_a_wildcard_is_named_with_a_remedy_that_works(visit):
    wildcard = serving(certificate("*.a.test"))
    refused = await visit(wildcard, hostname="my_blog.a.test")
    assert refused.fault == "tls_error" and "underscore" in refused.detail and "wildcard" in refused.detail
    assert (await visit(wildcard, hostname="my-blog.a.test")).status == 200
    assert (await visit(*bare_site("my_blog.a.test", "my_blog.a.test", KEY), hostname="my_blog.a.test")).status == 200


@pytest.mark.parametrize("hostname", ["b.test", "www.my_blog.a.test"])
async def test_another_wrong_name_gets_no_advice(visit, hostname):
    refused = await visit(serving(certificate("*.a.test")), hostname=hostname)
    assert refused.detail.endswith(f"certificate is not valid for '{hostname}'.")
