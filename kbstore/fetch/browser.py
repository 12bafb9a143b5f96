"""Run a page's scripts in Chromium.

The browser has no network of its own. Each request is intercepted and made by the fetcher, so the address guard,
the size limits and the rules for credentials hold for rendered pages too. What interception misses, such as
WebSockets, goes to a proxy that never answers.
"""

import asyncio
import os
import shutil
import socket
import time
from contextlib import AsyncExitStack, suppress
from typing import Any

from playwright.async_api import Browser as Chromium
from playwright.async_api import Error, Page, Playwright, Route, async_playwright

from kbstore.config import FetchConfig
from kbstore.errors import FetchError
from kbstore.fetch.credentials import Credentials
from kbstore.fetch.http import LARGEST_PAGE
from kbstore.fetch.messages import Fetcher, Request, Response
from kbstore.plain import decode_page
from kbstore.urls import absolute, origin_of, resolve

NO_BROWSER = (
    "this page needs JavaScript, and no browser was found: run `python -m playwright install chromium`, "
    "install Chrome or Chromium, or name one in KBSTORE_BROWSER"
)
_INSTALLED = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
)
_FLAGS = ["--disable-quic", "--force-webrtc-ip-handling-policy=disable_non_proxied_udp", "--dns-prefetch-disable"]
_NEEDED_RESOURCES = {"script", "xhr", "fetch", "stylesheet"}
_OUR_HEADERS = {"cookie", "host", "content-length", "accept-encoding", "connection", "user-agent"}
_STALE_HEADERS = {"content-encoding", "content-length", "transfer-encoding", "set-cookie"}
_TABS = 4
_MOST_RESOURCES = 500
_QUIET_SECONDS = 0.5
_LONGEST_SETTLING = 10.0
_HTML = "text/html; charset=utf-8"
_LOOK = "() => document.body ? document.body.innerText.trim() : ''"


class Browser:
    def __init__(self, config: FetchConfig, credentials: Credentials, fetcher: Fetcher) -> None:
        self._config = config
        self._credentials = credentials
        self._fetcher = fetcher
        self._tabs = asyncio.Semaphore(_TABS)
        self._starting = asyncio.Lock()
        self._cleanup = AsyncExitStack()
        self._playwright: Playwright | None = None
        self._chromium: Chromium | None = None
        self._dead_end = self._cleanup.enter_context(socket.socket())
        self._dead_end.bind(("127.0.0.1", 0))

    async def close(self) -> None:
        with suppress(Error):
            if self._chromium:
                await self._chromium.close()
        await self._cleanup.aclose()

    async def render(self, url: str, shell: Response) -> Response:
        """The page as its scripts leave it, or a redirect if they lead elsewhere."""
        async with self._tabs:
            for is_last_try in (False, True):
                chromium = await self._running()
                try:
                    async with asyncio.timeout(self._config.timeout):
                        return await self._render_in(chromium, url, shell)
                except TimeoutError:
                    awaited = f"{self._config.wait_for!r} did not appear" if self._config.wait_for else "did not render"
                    raise FetchError(f"{awaited} within {self._config.timeout:g} s") from None
                except Error as error:
                    if is_last_try:
                        raise FetchError(f"the browser failed: {_first_line(error)}") from None
        raise AssertionError("unreachable")

    async def _running(self) -> Chromium:
        async with self._starting:
            if self._chromium is None or not self._chromium.is_connected():
                self._playwright = self._playwright or await self._cleanup.enter_async_context(async_playwright())
                self._chromium = await self._launch(self._playwright)
            return self._chromium

    async def _launch(self, playwright: Playwright) -> Chromium:
        chosen = os.environ.get("KBSTORE_BROWSER")
        candidates = [chosen] if chosen else [playwright.chromium.executable_path, *_INSTALLED]
        executable = next(filter(None, map(shutil.which, candidates)), None)
        if executable is None:
            raise FetchError(NO_BROWSER)
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        try:
            return await playwright.chromium.launch(
                executable_path=executable,
                args=_FLAGS,
                # Chromium's sandbox cannot run as root.
                chromium_sandbox=not is_root and not os.environ.get("KBSTORE_NO_SANDBOX"),
                proxy={"server": f"http://127.0.0.1:{self._dead_end.getsockname()[1]}", "bypass": "<-loopback>"},
                handle_sigint=False,
            )
        except Error as error:
            advice = "; where it cannot be, set KBSTORE_NO_SANDBOX=1" if "sandbox" in str(error).lower() else ""
            raise FetchError(f"{executable} did not start sandboxed{advice}: {_first_line(error)}") from None

    async def _render_in(self, chromium: Chromium, url: str, shell: Response) -> Response:
        state: Any = None
        if origin_of(url) == self._credentials.origin:
            cookies = [{"name": n, "value": v, "url": url} for n, v in self._credentials.cookies_for(url).items()]
            state = {"origins": [{"origin": origin_of(url), "localStorage": self._credentials.local_storage}]}
        context = await chromium.new_context(
            user_agent=self._config.user_agent, service_workers="block", accept_downloads=False, storage_state=state
        )
        tab = _Tab(url, shell, self._fetcher)
        try:
            if state and cookies:
                await context.add_cookies(cookies)  # type: ignore[arg-type]
            await context.route("**/*", tab.answer)
            return await tab.show(await context.new_page(), self._config.wait_for)
        finally:
            tab.abandon()
            with suppress(Error):
                await context.close()


class _Tab:
    def __init__(self, url: str, shell: Response, fetcher: Fetcher) -> None:
        self._url = url
        self._shell: Response | None = shell
        self._fetcher = fetcher
        self._moved_to: str | None = None
        self._loading: set[asyncio.Task[Response]] = set()
        self._requests = 0

    def abandon(self) -> None:
        for task in self._loading:
            task.cancel()

    async def show(self, page: Page, wait_for: str | None) -> Response:
        await page.goto(self._url, wait_until="commit", timeout=0)
        if wait_for:
            while not self._moved_to and not await page.query_selector(f"css={wait_for}"):
                await asyncio.sleep(0.05)
        await self._settle(page)
        if self._moved_to:
            return Response(302, {"location": self._moved_to})
        html = (await page.content()).encode(errors="replace")
        if len(html) > LARGEST_PAGE:
            raise FetchError(f"larger than the limit of {LARGEST_PAGE >> 20} MB once rendered")
        return Response(200, {"content-type": _HTML}, html)

    async def _settle(self, page: Page) -> None:
        """Wait until nothing is loading and the text has stopped changing. A page with next to no text gets longer."""
        started = changed = time.monotonic()
        text = None
        while not self._moved_to and (now := time.monotonic()) - started < _LONGEST_SETTLING:
            seen = await page.evaluate(_LOOK)
            if seen != text or self._loading:
                text, changed = seen, now
            elif now - changed > (_QUIET_SECONDS if len(seen) > 20 else 6 * _QUIET_SECONDS):
                return
            await asyncio.sleep(0.05)

    async def answer(self, route: Route) -> None:
        # The page may close at any moment.
        with suppress(Error, asyncio.CancelledError):
            request = route.request
            self._requests += 1
            if request.is_navigation_request():
                await self._navigate(route)
            elif request.resource_type in _NEEDED_RESOURCES and self._requests <= _MOST_RESOURCES:
                await self._relay(route)
            else:
                await route.abort()

    async def _navigate(self, route: Route) -> None:
        shell, self._shell = self._shell, None
        if shell:
            html = decode_page(shell.body, shell.headers.get("content-type", ""))
            await route.fulfill(status=200, content_type=_HTML, body=html)
            return
        frame = route.request.frame
        if frame.parent_frame is None and frame.url != "about:blank" and absolute(route.request.url) != self._url:
            self._moved_to = route.request.url
        # No content: the page stays as it is.
        await route.fulfill(status=204)

    async def _relay(self, route: Route) -> None:
        request = route.request
        headers = {name: value for name, value in request.headers.items() if name not in _OUR_HEADERS}
        task = asyncio.create_task(self._follow(request.url, request.method, headers, request.post_data_buffer))
        self._loading.add(task)
        try:
            response = await task
            kept = {name: value for name, value in response.headers.items() if name not in _STALE_HEADERS}
            await route.fulfill(status=response.status, headers=kept, body=response.body)
        except FetchError:
            await route.abort()
        finally:
            self._loading.discard(task)

    async def _follow(self, url: str, method: str, headers: dict[str, str], body: bytes | None) -> Response:
        """Chromium would follow a redirect without asking, so it is never shown one."""
        for _ in range(10):
            if not url.startswith(("http://", "https://")):
                break
            is_home = origin_of(url) == origin_of(self._url)
            if not is_home:
                # A script may have copied the user's token from storage into a header.
                headers = {name: value for name, value in headers.items() if name != "authorization"}
            response = await self._fetcher.fetch(Request(url, headers, "resource", method, body, is_home))
            if not response.location:
                return response
            url = resolve(url, response.location) or ""
            if response.status < 307:
                method, body = "GET", None
        raise FetchError("too many redirects")


def _first_line(error: Error) -> str:
    return error.message.partition("\n")[0][:200]
