"""HTTP and MCP, against a real `kbstore serve`."""

import json
import os
import re
import sys

import pytest
from helpers import Answer, demo_routes, serving, write_tree
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client

TOOLS = ["ask", "grep", "read", "outline", "changes", "list_sources"]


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


def test_http_has_the_default_sizes_of_the_library(kb):
    notes = "".join(f"- Parcel route {n} now waits for its driver before it leaves the depot.\n" for n in range(200))
    for label in ("1.0", "2.0"):
        files = {"a.py": f"def send(v{label[0]}):\n    pass\n", "CHANGELOG.md": f"## {label}\n\n{notes}"}
        kb.snapshot(write_tree("lib", files), label=label)
    with serving() as client:
        upgrade = client.get("/changes?old=lib&api=1").json()
        assert (upgrade, upgrade["changelog"][0]["truncated"]) == (kb.changes("lib", api=True), True)
        assert client.get("/ask?query=parcel+route&excerpts=1").json() == kb.ask("parcel route", excerpts=True)


def test_every_route_with_content_is_guarded(site):
    routes = ["/ask", "/status", "/status/1", "/", "/mcp", "/mcp/sse", "/mcp/schema", "/mcp/messages/"]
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


def test_a_browsers_password_opens_only_the_page_and_other_sites_may_only_link_to_it():
    with serving(KBSTORE_API_TOKEN="sé:same") as client:
        for typed, status in (
            (("", "sé:same"), 200),
            (("me", " “sé:same” "), 200),
            (("sé:same", ""), 200),
            (("me", "same"), 401),
            (("", ""), 401),
        ):
            assert client.get("/", auth=typed).status_code == status
        locked = client.get("/", headers={"Authorization": "Basic /w=="})
        assert (locked.status_code, locked.headers["WWW-Authenticate"].split()[0]) == (401, "Basic")
        client.auth = ("", "sé:same")
        assert {client.get(path).status_code for path in ("/status", "/mcp")} == {401}
        for use, status in (("document", 200), ("image", 403), ("iframe", 403)):
            assert client.get("/", headers={"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": use}).status_code == status


def over_stdio(*arguments):
    return Client(
        StdioServerParameters(command=sys.executable, args=["-m", "kbstore", "mcp", *arguments], env=dict(os.environ))
    )


async def use_tools(client, site):
    async def call(name, **arguments):
        reply = await client.call_tool(name, arguments)
        [block] = reply.content
        assert (reply.is_error, reply.structured_content) == (False, None)
        return block.text

    assert [tool.name for tool in (await client.list_tools()).tools] == TOOLS
    citation = (await call("ask", query="moult pile")).splitlines()[2]
    assert (await call("read", location=citation)).splitlines()[1] == "## Giving up"
    listed = rf"{site.name}@latest; \d+ documents?; checked [\d-]+\nlib@v1; 1 document; checked [\d-]+"
    assert re.fullmatch(listed, await call("list_sources"))
    assert "(lib@v1)" in await call("ask", query="retry", source=["lib"])
    assert await call("outline", location="a.py") == "a.py  (lib@v1)\n  #retry  lines 1-2"
    assert (await call("changes", old="lib")).endswith("\n  + a.py")
    assert "+def retry():" in await call("changes", old="lib", location="a.py")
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


async def test_the_server_asks_its_language_model_only_for_a_question_without_wordings(kb, serve):
    kb.snapshot(write_tree("lib", {"retry.md": "# Retries\n\nSet backoff_factor to wait between attempts."}))
    written = json.dumps({"choices": [{"message": {"content": "backoff_factor"}}]})
    model = serve({"/chat/completions": Answer(written, type="application/json")})
    endpoint = ["--llm-base-url", model.url(""), "--llm-api-token", "sk-right"]
    with serving(*endpoint, KBSTORE_LLM_PROVIDER="mock/model") as http:
        assert http.get("/ask?query=zqxj").json()["wordings"] == ["backoff_factor"]
        assert "retry.md" in http.get("/?query=zqxj").text
        assert "wordings" not in http.get("/ask?query=zqxj&also=attempts").json()
        async with Client(f"{http.base_url}mcp") as client:
            assert "retry.md" in (await client.call_tool("ask", {"query": "zqxj"})).content[0].text
            await client.call_tool("ask", {"query": "zqxj", "keywords": "attempts"})
    async with over_stdio(*endpoint, "--llm-provider", "mock/model") as client:
        assert "retry.md" in (await client.call_tool("ask", {"query": "zqxj"})).content[0].text
    assert len(model.seen) == 4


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
        found = (await client.call_tool("digest", arguments, progress_callback=note)).content[0].text
        worded = arguments | {"query": "zqxj", "keywords": arguments["query"]}
        assert "jitter" in (await client.call_tool("digest", worded)).content[0].text
    assert found.startswith("Sufficient")
    assert "More pages" not in found
    assert progress[:2] == [0, 1]
