"""Make the browser's requests for it, and remember the assets that a site's pages share."""

import asyncio
import re
from collections import defaultdict
from dataclasses import replace

from kbstore.core.event_loops import run_on
from kbstore.core.urls import origin_of, resolve
from kbstore.errors import FetchError
from kbstore.fetch.messages import Fetcher, Request, Response

_MOST_REMEMBERED_BYTES = 64 * 2**20
# This is a browser's own limit for a host. With fewer, a few long polls could keep a page from its scripts.
_AT_ONCE = 6
# What a script fetches may be an API's answer, which can change from one call to the next. A file does not.
_FILE = re.compile(r"[^?]*\.(?:md|json|html|txt|ya?ml|wasm|m?js|css|svg)(?:\?|$)")


class Relay:
    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        # The fetcher's connections belong to this loop, and the browser may run on another.
        self._fetchers_loop = asyncio.get_running_loop()
        # The asset that was used longest ago comes first.
        self._assets: dict[tuple[str | None, ...], asyncio.Task[Response]] = {}
        self._sizes: dict[tuple[str | None, ...], int] = {}
        self._places: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_AT_ONCE))

    async def close(self) -> None:
        for task in self._assets.values():
            task.cancel()
        await asyncio.gather(*self._assets.values(), return_exceptions=True)

    async def fetch(self, request: Request, home: str, *, is_asset: bool) -> Response:
        """`home` is the origin of the page that asks."""
        if request.method != "GET" or not (is_asset or _FILE.match(request.url)):
            return await self._follow(request, home)
        key = (request.url, home, request.headers.get("authorization"), request.headers.get("range"))
        task = self._assets.pop(key, None) or asyncio.create_task(self._remember(key, request, home, is_asset))
        self._assets[key] = task
        return await asyncio.shield(task)

    async def _remember(self, key: tuple[str | None, ...], request: Request, home: str, is_asset: bool) -> Response:
        try:
            response = await self._follow(request, home)
        except FetchError:
            del self._assets[key]
            raise
        is_lasting = is_asset or "no-store" not in response.headers.get("cache-control", "")
        if not is_lasting or response.status not in (200, 404):
            del self._assets[key]
            return response
        self._sizes[key] = len(response.body) + 1000
        excess = sum(self._sizes.values()) - _MOST_REMEMBERED_BYTES
        while excess > 0:
            oldest = next(each for each in self._assets if each in self._sizes)
            del self._assets[oldest]
            excess -= self._sizes.pop(oldest)
        return response

    async def _follow(self, request: Request, home: str) -> Response:
        """Follow redirects here, since Chromium would follow them past the interception."""
        for _ in range(10):
            if not request.url.startswith(("http://", "https://")):
                break
            if origin_of(request.url) != home:
                # A script may have copied the user's token from storage into a header.
                headers = {name: value for name, value in request.headers.items() if name != "authorization"}
                request = replace(request, headers=headers, cookies={})
            request = replace(request, with_credentials=origin_of(request.url) == home)
            async with self._places[origin_of(request.url)]:
                response = await run_on(self._fetchers_loop, self._fetcher.fetch(request))
            if not response.location:
                return response
            request = replace(request, url=resolve(request.url, response.location) or "")
            if response.status < 307:
                request = replace(request, method="GET", body=None)
        raise FetchError("too many redirects")
