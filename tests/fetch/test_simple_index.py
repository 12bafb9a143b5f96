"""A private index is read with the settings that pip has for it."""

import os
import ssl
import sys
from base64 import b64encode
from pathlib import Path

import pytest
import trustme
from helpers import Answer, redirect, write_tree
from indexes import Index, tarred

from kbstore.fetch.simple_index import listed_files

ARCHIVE = tarred({"old-0.5/old.py": "a = 1\n"})
LISTING = '<a href="old-0.5.tar.gz">old</a>'
# pip and kbstore both find this in place of the keyring package and of its command.
KEYRING = """
import sys, types

def get_credential(service, user):
    return types.SimpleNamespace(username="ann", password="p@ss") if service == SERVICE else None

if __name__ == "__main__":
    print("p@ss") if sys.argv[1:] == ["get", SERVICE, "ann"] else sys.exit(1)
"""


@pytest.fixture
def authority():
    authority = trustme.CA()
    authority.cert_pem.write_to_path("company.pem")
    return authority


def server_context(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.mark.parametrize("is_trusted_host", [False, True])
def test_a_source_archive_from_an_index_that_wants_a_client_certificate(
    kb, serve, monkeypatch, authority, is_trusted_host
):
    context = server_context(authority)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.issue_cert("ann.test").private_key_and_cert_chain_pem.write_to_path("ann.pem")
    Index(site := serve(tls=context), monkeypatch).add_file("old", "old-0.5.tar.gz", ARCHIVE)
    # pip would prefer these to its own setting.
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CLIENT_CERT", os.path.abspath("ann.pem"))
    if is_trusted_host:
        monkeypatch.setenv("PIP_TRUSTED_HOST", site.name)
    else:
        monkeypatch.setenv("PIP_CERT", os.path.abspath("company.pem"))
    assert kb.snapshot("pypi:old")["files"] == 1


def test_a_host_that_a_trusted_one_redirects_to_is_verified(serve, authority):
    other = serve({"*": LISTING}, tls=server_context(authority))
    site = serve({"*": redirect(other.url())}, tls=server_context(authority))
    settings = {"index-url": site.url("/simple"), "trusted-host": site.name}
    assert (list(listed_files("old", settings)), len(site.seen), other.seen) == ([], 1, [])
    assert len(list(listed_files("old", settings | {"cert": "company.pem"}))) == 1


def test_plain_http_is_used_only_with_a_trusted_host(serve, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    proxy = serve({"*": LISTING})
    settings = {"index-url": "http://ann:secret@index.test/simple", "proxy": proxy.url()}
    assert (list(listed_files("old", settings)), proxy.seen) == ([], [])
    assert len(list(listed_files("old", settings | {"trusted-host": "index.test"}))) == 1


@pytest.mark.parametrize("provider", ["import", "subprocess"])
def test_a_source_archive_from_an_index_whose_login_is_in_a_keyring(kb, serve, monkeypatch, request, provider):
    Index(site := serve(), monkeypatch).add_file("old", "old-0.5.tar.gz", ARCHIVE)
    login = f"Basic {b64encode(b'ann:p@ss').decode()}"
    for path, answer in site.routes.items():
        site.routes[path] = lambda request, answer=answer: (
            answer if request.headers.get("Authorization") == login else Answer("", status=401)
        )
    program = f"#!{sys.executable}\nSERVICE = {site.name!r}\n{KEYRING}"
    folder = write_tree(Path("tools").absolute(), {"keyring": program, "keyring.py": program})
    (folder / "keyring").chmod(0o755)
    for name in ("PATH", "PYTHONPATH"):
        monkeypatch.setenv(name, str(folder), prepend=os.pathsep)
    monkeypatch.syspath_prepend(folder)
    request.addfinalizer(lambda: sys.modules.pop("keyring", None))
    monkeypatch.setenv("PIP_KEYRING_PROVIDER", provider)
    if provider == "subprocess":
        monkeypatch.setenv("PIP_INDEX_URL", site.url("/simple/").replace("://", "://ann@"))
    assert kb.snapshot("pypi:old")["files"] == 1
