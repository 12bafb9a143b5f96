"""Serves a folder with a delay. /-/count gives the number of requests, and /-/log lists them."""

import argparse
import asyncio
import time
from contextlib import nullcontext
from pathlib import Path
from zlib import crc32

from aiohttp import web

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("port", type=int)
parser.add_argument("delay", type=float)
parser.add_argument("--hide-indexes", action="store_true")
parser.add_argument("--workers", type=int, help="answer this many requests at once, and queue the rest")
parser.add_argument("--cached", type=float, help="mark this share of the paths as a CDN's hits, and the rest as misses")
parser.add_argument("--read-the-docs", action="store_true", help="send its headers, as on a custom domain")
arguments = parser.parse_args()
workers = asyncio.Semaphore(arguments.workers) if arguments.workers else nullcontext()
log = []


async def answer(request):
    is_cached = crc32(request.path.encode()) / 2**32 < (arguments.cached or 0)
    log.append(entry := {"at": time.monotonic(), "is_cached": is_cached})
    async with workers:
        await asyncio.sleep(arguments.delay)
    entry["delay"] = time.monotonic() - entry["at"]
    headers = {} if arguments.cached is None else {"CF-Cache-Status": "HIT" if is_cached else "MISS"}
    if arguments.read_the_docs:
        headers["X-RTD-Domain"] = request.host
    file = arguments.folder / request.path.lstrip("/")
    file = file / "index.html" if file.is_dir() else file
    is_hidden = arguments.hide_indexes and file.name in ("searchindex.js", "objects.inv", "search_index.json")
    if is_hidden or ".." in file.parts or not file.is_file():
        return web.Response(status=404, headers=headers)
    return web.FileResponse(file, headers=headers)


async def count(_):
    return web.Response(text=str(len(log)))


async def listing(_):
    return web.json_response(log)


app = web.Application()
app.add_routes([web.get("/-/count", count), web.get("/-/log", listing), web.get("/{path:.*}", answer)])
web.run_app(app, host="127.0.0.1", port=arguments.port, access_log=None)
