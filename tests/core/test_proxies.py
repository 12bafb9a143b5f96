import json
import os
import socket
from ipaddress import IPv4Address, IPv4Network

import pytest
from helpers import Answer, closed_port, column, page
from hypothesis import given
from hypothesis import strategies as st

from kbstore import FetchConfig, KbstoreError, LLMConfig
from kbstore.core.proxies import _covers, machine_proxy
from kbstore.models.endpoints import EndpointEmbedder


@pytest.fixture
def environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    look_up = socket.getaddrinfo

    def no_names(host, *arguments, **options):
        if str(host).endswith(".test"):
            raise socket.gaierror(socket.EAI_NONAME, "only the proxy knows this name")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", no_names)
    return lambda **variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


@pytest.mark.parametrize(
    ("variables", "proxy"),
    [
        ({"https_proxy": "p:3128"}, "http://p:3128"),
        ({"HTTPS_PROXY": "http://upper", "https_proxy": "https://me:pw@lower"}, "https://me:pw@lower"),
        ({"ALL_PROXY": "p:1"}, "http://p:1"),
        ({"all_proxy": "socks5://p:1", "https_proxy": "p:2"}, "http://p:2"),
        ({"all_proxy": "socks5://p:1", "no_proxy": "site.test"}, None),
        ({"http_proxy": "p:1"}, None),
    ],
)
def test_which_variable_counts(environment, variables, proxy):
    environment(**variables)
    assert machine_proxy("https://site.test/") == proxy


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "localhost 127.0.0.2 [::1]:80", "a.test 10.0.0.1"),
        ("*", "a.test 10.0.0.1", ""),
        ("A.test, .b.test *.c.test", "a.test x.a.test a.test. b.test x.c.test", "xa.test a.test.other.test"),
        ("10.1.0.0/16,fd00::/8,192.0.2.1,1", "10.1.2.3 [fd00::1] 192.0.2.1:81", "10.2.0.1 [fe00::1] 192.0.2.11"),
        ("a.test:81,[fd00::1]:81,b.test:80,.,/", "a.test:81 [fd00::1]:81 b.test", "a.test [fd00::1] b.test:81"),
    ],
)
def test_exceptions(environment, no_proxy, direct, proxied):
    environment(http_proxy="p:1", no_proxy=no_proxy)
    assert [host for host in f"{direct} {proxied}".split() if machine_proxy(f"http://{host}/")] == proxied.split()


@given(st.integers(0, 2**32 - 1), st.integers(0, 32), st.integers(0, 31))
def test_a_network_covers_the_addresses_that_share_its_prefix(number, prefix, bit):
    network = IPv4Network((number, prefix), strict=False)
    assert _covers(str(network), str(IPv4Address(number ^ 1 << bit)), 80) == (bit < 32 - prefix)


async def test_sites_and_endpoints_go_through_the_proxy(environment, serve, crawl):
    vectors = Answer(json.dumps({"data": [{"index": 0, "embedding": [1, 0]}]}), type="application/json")
    proxy = serve({"http://site.test/": page("Relayed"), "http://model.test/embeddings": vectors})
    environment(all_proxy=proxy.name)
    await crawl("http://site.test/")
    assert column("SELECT title FROM pages") == ["Relayed"]
    assert EndpointEmbedder(LLMConfig("mock/model", "key", "http://model.test")).embed(["a"]).tolist() == [[1, 0]]
    environment(all_proxy=f"127.0.0.1:{closed_port()}")
    with pytest.raises(KbstoreError, match="refused at the proxy 127"):
        await crawl("http://other.test/")


@pytest.mark.parametrize(
    ("proxy", "cause"),
    [("socks5h://me:hunter2@p.test:1", "SOCKS"), ("ftp://p.test", "HOST:PORT"), ("me:hunter2@p.test:x", "HOST:PORT")],
)
async def test_a_proxy_that_cannot_be_used_is_refused_and_not_bypassed(environment, crawl, proxy, cause):
    environment(http_proxy=proxy)
    with pytest.raises(KbstoreError, match=f"http_proxy .*{cause}") as caught:
        await crawl("http://site.test/")
    assert "hunter2" not in str(caught.value)
    with pytest.raises(KbstoreError, match=f"http_proxy .*{cause}"):
        EndpointEmbedder(LLMConfig("mock/model", "key", "http://model.test")).embed(["a"])
    with pytest.raises(KbstoreError, match=cause):
        FetchConfig(proxy=proxy)
