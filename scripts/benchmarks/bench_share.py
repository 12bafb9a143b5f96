"""Serving and sharing: `/ask` and MCP beside the library, load during a crawl, and export and import."""

import argparse
import asyncio
import shutil
import time
from collections import Counter
from itertools import cycle

import aiohttp
from common import (
    KBSTORE,
    WORK,
    answerable,
    database_of,
    free_port,
    new_database,
    nginx,
    running,
    say,
    store_whole,
    timed,
)
from mcp import Client, StdioServerParameters

from kbstore import KnowledgeBase

QUERIES = [question["query"] for question in answerable("dev-docs")]


def serving(path, port):
    return running([*KBSTORE, "serve", "--db", path, "--port", port, "--rate-limit", "1000000/minute"], port)


async def rate_of(ask):
    for _ in range(2):
        started = time.perf_counter()
        for query in QUERIES:
            await ask(query)
    return len(QUERIES) / (time.perf_counter() - started)


async def get(session, port, query):
    async with session.get(f"http://127.0.0.1:{port}/ask", params={"query": query}) as response:
        await response.read()
        return response.status


async def rates():
    path, port = database_of("postgres"), free_port()
    with KnowledgeBase(path) as kb:
        own = await rate_of(lambda query: asyncio.sleep(0, kb.ask(query)))
    with serving(path, port):
        async with aiohttp.ClientSession() as session:
            http = await rate_of(lambda query: get(session, port, query))
    async with Client(StdioServerParameters(command=KBSTORE[0], args=["mcp", "--db", str(path)])) as client:
        mcp = await rate_of(lambda query: client.call_tool("ask", {"query": query}))
    say(
        "asks a second, one client",
        f"library {own:.0f}, /ask {http:.0f} ({http / own:.2f}), MCP {mcp:.0f} ({mcp / own:.2f})",
    )


async def load():
    path, port = shutil.copy(database_of("postgres"), new_database("load")), free_port()
    statuses, queries = Counter(), cycle(QUERIES)

    async def client(session, deadline):
        while time.monotonic() < deadline:
            statuses[await get(session, port, next(queries))] += 1

    with serving(path, port), nginx("rust") as url, running([*KBSTORE, "crawl", url, "--db", path]) as crawl:
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(client(session, time.monotonic() + 30) for _ in range(32)))
        assert crawl.poll() is None, "the crawl ended early"
    with KnowledgeBase(path) as kb:
        say(
            "32 clients for 30 s",
            f"statuses {dict(statuses)}, while {kb.status(2)['pages_crawled']:,} pages were crawled",
        )


async def exchange():
    say("large: crawl", f"{store_whole('rust').seconds:.0f} s")
    for suffix in ("db", "jsonl"):
        file = WORK / f"exported.{suffix}"
        out = timed(*KBSTORE, "export", file, "--force", "--db", database_of("rust"), watch=True)
        back = timed(*KBSTORE, "import", file, "--db", new_database("imported"), watch=True)
        costs = (
            f"{name} {run.seconds:.0f} s, {run.megabytes:.0f} MB" for name, run in (("export", out), ("import", back))
        )
        say(f"large: {suffix} ({file.stat().st_size / 1e6:.0f} MB)", "; ".join(costs))
        file.unlink()


PARTS = {part.__name__: part for part in (rates, load, exchange)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
for part in parser.parse_args().parts:
    asyncio.run(PARTS[part]())
