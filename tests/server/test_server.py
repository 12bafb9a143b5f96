"""HTTP and MCP, against a real `kbstore serve`."""

import json
import os
import re
import sys

import pytest
from helpers import demo_routes, filler, serving, write_tree
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client

TOOLS = ["ask", "read", "outline", "changes", "list_sources"]


@pytest.fixture
async def site(serve, kb, digest):
    site = serve(demo_routes())
    await digest(site.url("/index.html"), "retry zebra")
    kb.snapshot(write_tree("lib", {"a.py": "def retry():\n    pass\n"}))
    return site


def test_ask_over_http(site, kb):
    with serving() as client:
        assert client.get("/ask", params={"query": "retry"}).json() == kb.ask("retry")
        chosen = {"query": "retry", "context_type": "doc", "score_ratio": 0, "max_results": 2, "max_chars": 300}
        assert client.get("/ask", params=chosen).json() == kb.ask(
            "retry", type="doc", score_ratio=0, max_results=2, max_chars=300
        )
        assert client.get("/ask?query=retry&source=lib").json()["doc_results"] == []
        assert client.get("/ask?query=retries&highlight=1").json()["code_results"][0]["matches"] == ["retry"]
        whole = client.get("/ask?query=")
        assert (whole.json(), whole.headers["transfer-encoding"]) == (kb.ask(), "chunked")
        for bad in ("context_type=x", "score_ratio=2", "score_ratio=nan", "max_results=0", "max_chars=a"):
            assert client.get(f"/ask?query=a&{bad}").status_code == 422
        assert client.get("/ask?source=nope").status_code == 404
        assert client.get("/read?location=a.py%23retry&source=lib").json() == kb.read("a.py#retry")
        assert client.get("/outline?location=lib").json() == kb.outline("lib")
        assert client.get("/changes").json() == kb.changes()
        assert client.get("/changes?old=lib&location=a.py").json() == kb.diff("a.py")
        assert [client.get(f"/read?location={each}").status_code for each in ("b.py", "a.py&offset=-1")] == [404, 422]
        assert "/ask" in client.get("/openapi.json").json()["paths"]
        assert [tool["name"] for tool in client.get("/mcp/schema").json()["tools"]] == TOOLS
        kb.remove("lib")
        kb.remove(site.name)
        assert [client.get(path).status_code for path in ("/ask", "/ask?query=a", "/health")] == [404, 404, 200]


def test_every_route_with_content_is_guarded(site):
    routes = ["/ask", "/status", "/status/1", "/page/document", "/mcp", "/mcp/sse", "/mcp/schema", "/mcp/messages/"]
    token = {"Authorization": "Bearer sesame"}
    with serving("--rate-limit", "19/minute", "--allow-host", "kb.example", KBSTORE_API_TOKEN="sesame") as client:
        for headers, status in (
            ({}, 401),
            ({"Authorization": "Bearer wrong"}, 401),
            (token | {"Host": "rebound.example"}, 421),
            (token | {"Origin": "http://127.0.0.1:1"}, 403),
        ):
            assert {client.get(route, headers=headers).status_code for route in routes} == {status}
        answers = [client.get("/status", headers=token | {"Host": "kb.example"}) for _ in range(4)]
        assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
        assert 0 < int(answers[-1].headers["Retry-After"]) <= 60
        assert client.get("/health").status_code == 200


def over_stdio(*arguments):
    return Client(
        StdioServerParameters(command=sys.executable, args=["-m", "kbstore", "mcp", *arguments], env=dict(os.environ))
    )


async def use_tools(client, site):
    async def call(name, **arguments):
        return json.loads((await client.call_tool(name, arguments)).content[0].text)

    assert [tool.name for tool in (await client.list_tools()).tools] == TOOLS
    location = (await call("ask", query="moult pile"))["passages"][0]["location"]
    assert (await call("read", location=location))["text"].startswith("## Giving up")
    assert [source["name"] for source in (await call("list_sources"))["sources"]] == [site.name, "lib"]
    assert all(source["checked_at"] and source["version"] for source in (await call("list_sources"))["sources"])
    found = await call("ask", query="retry", source=[site.name, "lib"])
    assert {each["source"] for each in found["passages"]} == {site.name, "lib"}
    assert [entry["location"] for entry in (await call("outline", location="a.py"))["entries"]] == ["a.py#retry"]
    assert (await call("changes", old="lib"))["sources"][0]["added"] == ["a.py"]
    missing = await client.call_tool("read", {"location": "/etc/hostname"})
    assert missing.is_error
    assert "no stored document" in missing.content[0].text


async def test_mcp_over_each_transport(site):
    async with over_stdio() as client:
        await use_tools(client, site)
    with serving() as http:
        for transport in (f"{http.base_url}mcp", sse_client(f"{http.base_url}mcp/sse")):
            async with Client(transport) as client:
                await use_tools(client, site)


async def test_the_ask_tool_takes_other_wordings_and_replies_briefly(kb):
    notes = {f"{n}.md": f"# Pool {n}\n\nThe pool timeout. {filler(n, 150)}" for n in range(12)}
    kb.snapshot(write_tree("lib", notes | {"retry.md": "# Retries\n\nSet backoff_factor to wait between attempts."}))
    async with over_stdio() as client:

        async def ask(query, **wordings):
            return (await client.call_tool("ask", {"query": query, **wordings})).structured_content

        full, lost = await ask("pool timeout"), await ask("Kubernetes ingress certificate pool")
        helped = await ask(
            "Why is it hammering my server?", keywords="backoff_factor", expected="Wait between attempts."
        )
    assert 3500 < sum(len(passage["text"]) for passage in full["passages"]) <= 4000
    assert all(re.fullmatch(r"\d+\.md:1  \(lib@v1\)  Pool \d+", line) for line in full["further"])
    assert len(full["passages"]) + len(full["further"]) == 12
    assert (lost["verdict"], len(lost["further"])) == ("not_found", 3)
    assert "The pool timeout." in lost["passages"][0]["text"]
    assert sum(len(passage["text"]) for passage in lost["passages"]) <= 2500
    assert "Kubernetes, ingress, certificate" in lost["note"]
    assert helped["passages"][0]["location"] == "retry.md"


async def test_mcp_replies_are_bounded(kb):
    kb.snapshot(write_tree("lib", {"a.md": "word " * 40_000}))
    async with over_stdio() as client:
        reply = (await client.call_tool("read", {"location": "a.md", "max_chars": 10**6})).structured_content
    assert len(reply["text"]) == reply["next_offset"] == 50_000


async def test_the_digest_tool_refuses_private_addresses_unless_allowed(serve):
    site = serve(demo_routes())
    arguments = {"url": site.url("/index.html"), "query": "retry backoff jitter"}
    async with over_stdio("--allow-crawl") as client:
        assert "private or loopback" in (await client.call_tool("digest", arguments)).content[0].text
    assert site.seen == []
    progress = []

    async def note(done, total, message):
        progress.append(done)

    async with over_stdio("--allow-crawl", "--allow-private") as client:
        assert (await client.call_tool("digest", arguments, progress_callback=note)).structured_content["is_sufficient"]
        worded = arguments | {"query": "zqxj", "keywords": arguments["query"]}
        assert "jitter" in (await client.call_tool("digest", worded)).structured_content["passages"][0]["text"]
    assert progress[:2] == [0, 1]
