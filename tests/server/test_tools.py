"""The MCP tools' arguments, descriptions and replies, through a real client in this process."""

import asyncio
import json
import re
import threading

import pytest
from helpers import demo_routes, filler, page, write_tree
from mcp import Client

from kbstore.render.agents import sources_summary
from kbstore.server.tools import build_mcp_server

LIMITS = "---\ntitle: Limits\nsidebar: 3\n---\n\n# Limits\n\nA depot holds at most forty parcels before it overflows.\n"
STEPS = [f"Step {n}. {filler(n, 12)}" for n in range(200)]
HINT = "Ask again with `keywords` and `expected`."


@pytest.fixture
def call(kb):
    guide = "\n".join(["# Guide", *STEPS[:150], "Sign the ledger with a quill.", *STEPS[150:]])
    kb.snapshot(write_tree("lib", {"limits.md": LIMITS, "guide.md": guide, "a.yaml": "---\na: 1\n---\nb: 2\n"}))
    server = build_mcp_server(kb, allow_crawl=True, allow_private=True)

    async def call(name, *, fails=False, **arguments):
        async with Client(server) as client:
            reply = await client.call_tool(name, arguments)
        [block] = reply.content
        assert (reply.is_error, reply.structured_content) == (fails, None), block.text
        return block.text

    return call


async def listing(server):
    async with Client(server) as client:
        return [tool.model_dump(by_alias=True, exclude_none=True) for tool in (await client.list_tools()).tools]


@pytest.mark.parametrize(
    "arguments",
    [
        dict.fromkeys(["keywords", "also", "source", "context_type", "max_chars", "score_ratio", "semantic"]),
        {
            "keywords": [],
            "expected": " ",
            "also": [""],
            "source": "",
            "context_type": "",
            "max_chars": 0,
            "semantic": "",
        },
        {"max_chars": "900", "max_results": 3.0, "score_ratio": "0.5", "semantic": "false", "source": "null"},
        {"also": "depot limit", "source": "lib", "keywords": ["depot", 40], "expected": 40, "context_type": ["doc"]},
        {"also": '["depot", "limit"]', "source": '["lib@v1"]', "keywords": '["depot"]', "max_results": "0"},
        {"query": ["depot", "overflows"], "also": [None, 40], "source": "[]", "unknown": 1},
    ],
)
async def test_arguments_are_taken_as_clients_send_them(call, arguments):
    assert "forty parcels" in await call("ask", **{"query": "depot overflows"} | arguments)


async def test_errors_are_short_and_say_what_to_do(call):
    assert await call("ask", question="depot", fails=True) == "`query` is required"
    assert (
        await call("ask", query="a", context_type="x", fails=True) == "`context_type` should be 'code', 'doc' or 'all'"
    )
    assert await call("ask", query={"a": 1}, fails=True) == "`query` should be a valid string"
    assert (await call("read", location="limit.md", fails=True)).endswith("did you mean limits.md?")
    assert "ask, grep, read" in await call("search", fails=True)


async def test_the_listing_is_plain_small_and_current(kb):
    server = build_mcp_server(kb, allow_crawl=True)
    assert (await listing(server))[0]["description"].endswith("cannot be listed yet.")
    kb.snapshot(write_tree("lib", {"limits.md": LIMITS}))
    tools = await listing(server)
    assert tools[0]["description"].endswith("\nSources: lib@v1")
    assert len(json.dumps(tools, separators=(",", ":"))) < 5000
    assert not re.search("anyOf|title|outputSchema", json.dumps(tools))
    assert all(isinstance(each["type"], str) for tool in tools for each in tool["inputSchema"]["properties"].values())
    kb.remove("lib")
    assert (await listing(server))[0]["description"].endswith("No source is stored yet.")


def test_sources_are_named_as_fully_as_fits(kb):
    kb.snapshot(write_tree("lib", {"limits.md": LIMITS}))
    source = kb.status()["sources"][0] | {"description": "Moves parcels\nbetween depots"}
    assert sources_summary([source]) == "Sources: lib@v1 (Moves parcels between depots)"
    assert sources_summary([source] * 30) == f"Sources: {'; '.join(['lib@v1'] * 30)}"
    assert sources_summary([source] * 300) == "`list_sources` names the 300 sources."


async def test_ask_hints_at_wordings_only_where_they_would_help(call):
    answered, lost = await call("ask", query="depot overflows"), await call("ask", query="Kubernetes ingress")
    assert answered.startswith("answered")
    assert lost.startswith("not_found. No passage holds: Kubernetes")
    assert (HINT in answered, HINT in lost) == (False, True)
    helped = await call("ask", query="Kubernetes ingress", keywords="depot", expected="It holds forty parcels.")
    assert "forty parcels" in helped
    assert HINT not in helped


async def test_read_takes_a_citation_as_printed_and_hides_front_matter(call):
    citation = (await call("ask", query="ledger quill")).splitlines()[2]
    assert "with a quill" in await call("read", location=citation, offset=0)
    assert await call("read", location="limits.md") == f"limits.md:6-8  (lib@v1)\n{LIMITS[LIMITS.index('#') : -1]}"
    assert "sidebar: 3" in await call("read", location="limits.md", start_line=1)
    assert "a: 1" in await call("read", location="a.yaml")


async def test_read_goes_on_from_where_it_was_cut(call, kb):
    lines, more = [], {}
    while True:
        _, *shown = (await call("read", location="guide.md", max_chars=5000, **more)).splitlines()
        if not shown[-1].startswith("More with: offset="):
            break
        lines, more = lines + shown[:-1], {"offset": shown[-1].partition("=")[2]}
    assert more
    assert lines + shown == kb.read("guide.md", max_chars=10**6)["text"].splitlines()


@pytest.mark.parametrize("words", ["sign THE ledger", "quill (zebra) ledger"])
async def test_read_skips_to_some_words(call, words):
    heading, *shown, _ = (await call("read", location="guide.md", find=words, max_chars=600)).splitlines()
    first = int(re.match(r"guide.md:(\d+)-", heading)[1])
    assert first + shown.index("Sign the ledger with a quill.") == 152
    assert "none of those words" in await call("read", location="guide.md", find="zqxj", fails=True)


async def test_replies_are_bounded_and_hold_no_control_characters(call, kb):
    kb.snapshot(write_tree("big", {"big.md": "\u202eword " * 40_000}))
    _, text, more = (await call("read", location="big.md", max_chars=10**6)).splitlines()
    assert 49_000 < len(text) <= 50_000
    assert more == f"More with: offset={len(text)}"
    assert "\u202e" not in text


async def test_read_lists_only_a_few_links(call, serve, crawl):
    few = page("Few", "See the rest.", [("/many", "all parts")])
    site = serve({"/": few, "/many": page("Many", filler(1), [(f"/{n}", f"part {n}") for n in range(9)])})
    await crawl(site.url())
    assert (await call("read", location=site.url())).endswith(f"all parts: {site.url('/many')}")
    assert "Links" not in await call("read", location=site.url("/many"))


async def test_read_reaches_an_entry_deep_in_a_long_section(call, serve, crawl):
    entries = "".join(f"<dt>core.key{n}</dt><dd><p>See core.key{n + 9}. {filler(n)}</p></dd>" for n in range(40))
    site = serve({"/": page("Settings") + f'<h2 id="all">Variables</h2><dl>{entries}</dl>'})
    await crawl(site.url())
    assert filler(30) in await call("read", location=f"{site.url()}#all  Variables > core.key30")
    assert filler(30) in await call("read", location=f"{site.url()}#all", find="core.key30")
    assert filler(0) in await call("read", location=f"{site.url()}#all  No such heading")


async def test_digest_says_whether_more_pages_may_help(call, serve):
    start = serve(demo_routes()).url("/index.html")
    short = await call("digest", url=start, query="retry backoff jitter", max_pages=1)
    assert short.startswith("Not sufficient")
    assert "More pages may help: try max_pages=2." in short
    assert (await call("digest", url=start, query="retry backoff jitter")).startswith("Sufficient")


async def test_a_slow_digest_replies_with_what_it_has_and_goes_on(call, serve, monkeypatch):
    may_answer = threading.Event()
    answer = page("Retry backoff jitter", "The retry backoff adds jitter to each pause.")
    home = page("Wren", "A parcel gets a retry.", [("/retry", "Retry backoff jitter")])
    site = serve({"/": home, "/retry": lambda _: may_answer.wait() and answer})
    arguments = {"url": site.url(), "query": "retry backoff jitter"}
    monkeypatch.setattr("kbstore.server.digests.DEADLINE_SECONDS", 1)
    try:
        while "from 1 page" not in (reply := await call("digest", **arguments)):
            assert "Repeat this call" in reply
        assert "Repeat this call" in reply
        assert "A parcel gets a retry." in reply
        monkeypatch.setattr("kbstore.server.digests.DEADLINE_SECONDS", 60)
        waiting = asyncio.create_task(call("digest", **arguments))
    finally:
        may_answer.set()
    reply = await waiting
    assert "adds jitter" in reply
    assert "Repeat this call" not in reply
    assert site.requested() == ["/", "/retry"]


async def test_a_digest_that_finds_no_free_place_says_so(kb, serve, monkeypatch):
    monkeypatch.setattr("kbstore.server.digests._MOST_CRAWLS", 0)
    monkeypatch.setattr("kbstore.server.digests.DEADLINE_SECONDS", 0)
    site = serve(demo_routes())
    async with Client(build_mcp_server(kb, allow_crawl=True, allow_private=True)) as client:
        reply = await client.call_tool("digest", {"url": site.url(), "query": "retry"})
    assert "has not begun; repeat this call later" in reply.content[0].text
    assert site.seen == []
