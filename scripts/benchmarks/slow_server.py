"""Serves a folder and counts requests: slow_server.py FOLDER PORT DELAY HIDE_INDEXES."""

import asyncio
import sys
from pathlib import Path

from aiohttp import web

folder, port, delay, hides_indexes = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), sys.argv[4] == "True"
requests = []


async def answer(request):
    if request.path == "/-/count":
        return web.Response(text=str(len(requests)))
    requests.append(request.path)
    await asyncio.sleep(delay)
    file = folder / request.path.lstrip("/")
    file = file / "index.html" if file.is_dir() else file
    is_hidden = hides_indexes and file.name in ("searchindex.js", "objects.inv", "search_index.json")
    if is_hidden or ".." in file.parts or not file.is_file():
        return web.Response(status=404)
    return web.FileResponse(file)


app = web.Application()
app.router.add_get("/{path:.*}", answer)
web.run_app(app, host="127.0.0.1", port=port, access_log=None)
