"""Request one URL, render the page if need be, and read it. The same code runs locally and on a cluster."""

import asyncio
import re
import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from kbstore.core.config import FetchConfig
from kbstore.core.urls import without_route
from kbstore.core.values import Page
from kbstore.core.workers import WorkerPool
from kbstore.errors import ContentError, FetchError
from kbstore.extract.formats.reader import Body, Reading
from kbstore.extract.formats.table import page_format
from kbstore.extract.reading import read_page_in_steps
from kbstore.fetch.challenges import IS_CHALLENGE
from kbstore.fetch.credentials import Credentials
from kbstore.fetch.messages import Fetcher, Request, Response
from kbstore.fetch.pacing import HostClosedError, Slot
from kbstore.fetch.signals import Signals, Timing, signals_of
from kbstore.fetch.stalls import StallMeter

if TYPE_CHECKING:
    from kbstore.fetch.browser import Browser

# Downloads wait while this much is queued for reading.
_MOST_UNREAD_BYTES = 6 * 2**20
_NOT_THE_PAGE = {202: "it is still being prepared, or is a challenge", 204: "it is empty", 206: "it is only a part"}
_NEEDS_SCRIPTS = "the page is empty until JavaScript runs; use --render auto"
# A page this short may hold no more than an application's frame, or its error message.
_SHORT_PAGE = 300
_NO_SUCH_ROUTE = re.compile(r"\W*(?:error\W*)?(?:404\W*)?(?:page )?not found\W*|\W*404\W*", re.IGNORECASE)


@dataclass(slots=True)
class Reply:
    response: Response | None = None
    page: Page | None = None
    error: str | None = None
    error_kind: str = "final"
    elapsed_ms: int = 0
    signals: Signals = field(default_factory=Signals)


class Loader(Protocol):
    async def load(self, request: Request, slot: Slot) -> Reply:
        """Hold `slot` during the request and the rendering, but not while the page is read."""

    async def close(self) -> None: ...


class LocalLoader:
    def __init__(
        self,
        config: FetchConfig,
        credentials: Credentials,
        reading: Reading,
        workers: WorkerPool,
        fetcher: Fetcher | None = None,
    ) -> None:
        self._config = config
        self._credentials = credentials
        self._reading = reading
        self._workers = workers
        # aiohttp is slow to import. Here, that happens while the worker processes start.
        from kbstore.fetch.http import HttpFetcher

        self._http = HttpFetcher(config, credentials)
        self._fetcher = fetcher or self._http
        self._browser: Browser | None = None
        self._shell: tuple[str, Response] | None = None
        self._fetching_shell = asyncio.Lock()
        self._unread_bytes = 0
        self._has_room = asyncio.Event()
        self._has_room.set()
        self._stalls = StallMeter()

    async def close(self) -> None:
        if self._browser:
            await self._browser.close()
        await self._http.close()

    async def load(self, request: Request, slot: Slot) -> Reply:
        reply = Reply()
        try:
            async with slot as observe:
                try:
                    reply.response = response = await self._timed_fetch(request, reply)
                finally:
                    observe(reply.signals)
            if self._credentials.secrets:
                response.headers = {name: self._credentials.scrub(value) for name, value in response.headers.items()}
            if request.purpose == "page" and 200 <= response.status < 300:
                await self._read(request.url, response, reply, slot)
            else:
                response.body = self._credentials.scrub_bytes(response.body)
        except FetchError as error:
            reply.error, reply.error_kind = str(error), error.kind
        except ContentError as error:
            reply.error = str(error)
        except Exception as error:
            if self._fetcher is self._http or reply.response or isinstance(error, HostClosedError):
                raise
            # A page that fails never ends the crawl, whatever a custom fetcher raises.
            reply.error = f"{type(error).__name__}: {error}"
        return reply

    async def _timed_fetch(self, request: Request, reply: Reply) -> Response:
        """Note in `reply` how long the request took, and what it shows about the server."""
        was_held = not self._has_room.is_set()
        await self._has_room.wait()
        started = time.monotonic()
        try:
            with self._stalls.measure() as stalled:
                response = await self._fetch(request)
                timing = Timing((response.answered_at or time.monotonic()) - started, stalled(), was_held)
        except FetchError as error:
            # Sites often begin to challenge a visitor that is too quick.
            reply.signals = Signals(is_overloaded=error.kind != "final" or str(error) == IS_CHALLENGE)
            raise
        finally:
            reply.elapsed_ms = round((time.monotonic() - started) * 1000)
        # A `#/route` is usually answered without a request.
        reply.signals = signals_of(response, timing if request.purpose == "page" and "#" not in request.url else None)
        return response

    async def _fetch(self, request: Request) -> Response:
        address = without_route(request.url)
        if self._browser:
            request = replace(request, cookies=self._browser.cookies_for(address))
        if address == request.url:
            return await self._fetcher.fetch(request)
        # All `#/routes` of a single-page application share one shell: the HTML that loads its scripts.
        async with self._fetching_shell:
            if self._shell is None or self._shell[0] != address or self._shell[1].status != 200:
                self._shell = address, await self._fetcher.fetch(replace(request, url=address))
            return replace(self._shell[1])

    async def _read(self, url: str, response: Response, reply: Reply, slot: Slot) -> None:
        if response.status not in (200, 203):
            raise ContentError(f"HTTP {response.status}: {_NOT_THE_PAGE.get(response.status, 'it is not a page')}")
        found = page_format(url, response.headers.get("content-type", ""))
        if found is None:
            return
        mode = self._config.render
        if "#" in url and mode == "never":
            raise ContentError(_NEEDS_SCRIPTS)
        if found.name != "html" or not (mode == "always" or self._config.wait_for or "#" in url):
            reply.page = await self._extract(url, found.name, response, self._reading)
            if reply.page.left_out == "file_type":
                reply.page = None
            if not (reply.page and reply.page.is_shell) or reply.page.redirect:
                response.body = b""
                return
            if mode == "never":
                raise ContentError(_NEEDS_SCRIPTS)
        await self._render(url, response, reply, slot)

    async def _render(self, url: str, shell: Response, reply: Reply, slot: Slot) -> None:
        self._shell = self._shell or (without_route(url), shell)
        async with slot:
            rendered, missing = await self._get_browser().render(url, shell)
        # The shell's validators say nothing about what its scripts load.
        robots = shell.headers.get("x-robots-tag", "")
        reply.response = Response(rendered.status, {**rendered.headers, "x-robots-tag": robots})
        if rendered.location:
            return
        page = await self._extract(
            url, "html", Response(200, reply.response.headers, rendered.body), self._reading._replace(rendered=True)
        )
        if missing and len(page.content) < _SHORT_PAGE:
            raise ContentError(f"its scripts could not load {self._credentials.scrub(missing)}")
        if page.is_shell:
            raise ContentError("the page was still empty after its scripts ran; try --wait-for")
        last_line = page.content.strip().rpartition("\n")[2]
        if "#" in url and len(page.content) < _SHORT_PAGE and _NO_SUCH_ROUTE.fullmatch(last_line):
            reply.response = Response(404)
        else:
            reply.page = page

    async def _extract(self, url: str, format_name: str, response: Response, reading: Reading) -> Page:
        body = self._credentials.scrub_bytes(response.body)
        self._count_unread(len(body))
        try:
            content_type, robots = (response.headers.get(name, "") for name in ("content-type", "x-robots-tag"))
            return await self._workers.run(
                read_page_in_steps, Body(body, format_name, url, content_type, reading), robots
            )
        finally:
            self._count_unread(-len(body))

    def _count_unread(self, change: int) -> None:
        self._unread_bytes += change
        (self._has_room.set if self._unread_bytes < _MOST_UNREAD_BYTES else self._has_room.clear)()

    def _get_browser(self) -> "Browser":
        if self._browser is None:
            from kbstore.fetch.browser import Browser

            self._browser = Browser(self._config, self._credentials, self._fetcher)
        return self._browser
