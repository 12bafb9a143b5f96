import json
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from helpers import Answer, column, page

from kbstore import KbstoreError, LLMConfig
from kbstore.core import certificates
from kbstore.models.endpoints import EndpointEmbedder

VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def company_authority():
    """Its constraints are not marked critical, which Python's default context rejects since 3.13."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Company")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.BasicConstraints(True, None), critical=False)
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return trustme.CA.from_pem(builder.sign(key, hashes.SHA256()).public_bytes(pem), private)


@pytest.fixture(params=["linux", "elsewhere"])
def secure(request, serve, monkeypatch):
    """`elsewhere` takes truststore's context, as macOS and Windows do."""
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(certificates, "sys", type("sys", (), {"platform": request.param}))
    certificates._context.cache_clear()
    authority, context = company_authority(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    context.set_alpn_protocols(["h2", "http/1.1"])
    authority.cert_pem.write_to_path("company.pem")
    vectors = Answer(json.dumps({"data": [{"index": 0, "embedding": [1, 0]}]}), type="application/json")
    return serve({"/": page("Secure"), "/embeddings": vectors}, tls=context)


def embed(site):
    return EndpointEmbedder(LLMConfig("mock/model", "key", site.url(""))).embed(["text"]).tolist()


@pytest.mark.parametrize("variable", VARIABLES)
async def test_sites_and_endpoints_trust_a_named_authority(secure, crawl, monkeypatch, variable):
    monkeypatch.setenv(variable, "company.pem")
    await crawl(secure.url())
    assert (column("SELECT title FROM pages"), embed(secure)) == (["Secure"], [[1, 0]])


async def test_the_handshake_names_the_protocol(secure, crawl, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "company.pem")
    secure.routes["/"] = lambda request: page(str(request.connection.selected_alpn_protocol()))
    await crawl(secure.url())
    assert column("SELECT title FROM pages") == ["http/1.1"]


async def test_an_unknown_authority_or_a_wrong_name_is_refused(secure, crawl, monkeypatch):
    monkeypatch.setattr("kbstore.models.endpoints._RETRIES", 0)
    with pytest.raises(KbstoreError, match=r"certificate is not valid.*SSL_CERT_FILE"):
        await crawl(secure.url())
    with pytest.raises(KbstoreError, match=r"certificate is not valid.*SSL_CERT_FILE"):
        embed(secure)
    monkeypatch.setenv("SSL_CERT_FILE", "company.pem")
    with pytest.raises(KbstoreError, match="mismatch"):
        await crawl(secure.url().replace("127.0.0.1", "localhost"))
    assert secure.seen == []


@pytest.mark.parametrize("variable", VARIABLES[:2])
@pytest.mark.parametrize(("file", "cause"), [("missing.pem", "cannot be read"), ("junk.pem", "no certificate")])
async def test_a_bad_bundle_is_blamed_only_when_it_is_needed(secure, serve, crawl, monkeypatch, variable, file, cause):
    Path("junk.pem").write_text("junk")
    monkeypatch.setenv(variable, file)
    with pytest.raises(KbstoreError, match=f"{variable} names .*{cause}"):
        await crawl(secure.url())
    assert (await crawl(serve({"/": page("Plain")}).url()))["pages_crawled"] == 1
