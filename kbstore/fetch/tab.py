"""One tab of the browser, which shows page after page.

Requests are intercepted through the DevTools protocol. Playwright's own routing would turn off Chromium's caches, and
each page would then load and compile every script again.
"""

import asyncio
import time
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import responses
from typing import Any, NamedTuple, Self

from playwright.async_api import BrowserContext, CDPSession, Error, Page

from kbstore.core.text import decode_page
from kbstore.core.urls import absolute, origin_of, without_route
from kbstore.errors import FetchError
from kbstore.fetch.http import LARGEST_PAGE
from kbstore.fetch.messages import Request, Response
from kbstore.fetch.relay import Relay

_ASSETS = {"Script", "Stylesheet"}
_NEEDED_RESOURCES = {*_ASSETS, "XHR", "Fetch"}
_OUR_HEADERS = {"cookie", "host", "content-length", "accept-encoding", "connection", "user-agent"}
_STALE_HEADERS = {"content-encoding", "content-length", "transfer-encoding", "set-cookie"}
_CACHE_HEADERS = {"cache-control", "pragma", "expires", "vary", "age", "date"}
_MOST_RESOURCES = 500
# A page is done once nothing has changed for this long and no timer is running.
_STILL_MILLISECONDS = 40
# A page whose timers never stop is done once its text has not changed for this long.
_QUIET_SECONDS = 0.5
_LONGEST_SETTLING = 10.0
_HTML = "text/html; charset=utf-8"


class Rendered(NamedTuple):
    response: Response
    # A resource on the page's own site that its scripts could not load.
    missing: str | None = None


@dataclass
class _PageLoad:
    """The state of the page that a tab is loading."""

    url: str
    shell: Response | None
    moved_to: str | None = None
    missing: str | None = None
    cookies: Mapping[str, str] = field(default_factory=dict)
    requests: int = 0
    loading: set[asyncio.Task[None]] = field(default_factory=set)


class Tab:
    def __init__(self, page: Page, session: CDPSession, frame_id: str, relay: Relay, given: Mapping[str, str]) -> None:
        self._page = page
        self._session = session
        self._frame_id = frame_id
        self._relay = relay
        self._given_cookies = given
        self._load = _PageLoad("", None)

    @classmethod
    async def open(cls, context: BrowserContext, relay: Relay, given_cookies: Mapping[str, str]) -> Self:
        page = await context.new_page()
        session = await context.new_cdp_session(page)
        frame_id = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        tab = cls(page, session, frame_id, relay, given_cookies)
        session.on("Fetch.requestPaused", tab._on_request)
        await session.send("Fetch.enable")
        return tab

    async def close(self) -> None:
        self._abandon()
        with suppress(Error):
            await self._page.close()

    def _abandon(self) -> None:
        for task in self._load.loading:
            task.cancel()
        self._load = _PageLoad("", None)

    async def show(self, url: str, shell: Response, wait_for: str | None) -> Rendered:
        if "#" in url:
            # If only the fragment differs from the open page's URL, the browser would not load the page again.
            await self._page.goto("about:blank")
        self._load = load = _PageLoad(url, shell)
        try:
            await self._page.goto(url, wait_until="commit", timeout=0)
            while wait_for and not load.moved_to and not await self._page.query_selector(f"css={wait_for}"):
                await asyncio.sleep(0.05)
            await self._settle(load)
            if load.moved_to:
                return Rendered(Response(302, {"location": load.moved_to}))
            html = (await self._page.evaluate("__kbstore.html()")).encode(errors="replace")
        finally:
            self._abandon()
        if len(html) > LARGEST_PAGE:
            raise FetchError(f"larger than the limit of {LARGEST_PAGE >> 20} MB once rendered")
        return Rendered(Response(200, {"content-type": _HTML}, html), load.missing)

    async def _settle(self, load: _PageLoad) -> None:
        """Wait until nothing is loading and the page has stopped changing. An almost empty page gets more time."""
        started = changed = time.monotonic()
        text = None
        while not load.moved_to and time.monotonic() - started < _LONGEST_SETTLING:
            if load.loading:
                await asyncio.wait(load.loading, timeout=_QUIET_SECONDS)
            requests, was_loading = load.requests, bool(load.loading)
            seen = await self._page.evaluate(f"__kbstore.look({_STILL_MILLISECONDS}, 250)")
            is_idle = not was_loading and requests == load.requests and seen["isLoaded"]
            has_text = len(seen["text"]) > 20
            if is_idle and seen["isStill"] and has_text:
                return
            if seen["text"] != text or not is_idle:
                text, changed = seen["text"], time.monotonic()
            elif time.monotonic() - changed > (_QUIET_SECONDS if has_text else 6 * _QUIET_SECONDS):
                return

    def _on_request(self, event: dict[str, Any]) -> None:
        load = self._load
        load.requests += event["resourceType"] in _NEEDED_RESOURCES
        task = asyncio.create_task(self._answer(load, event))
        load.loading.add(task)
        task.add_done_callback(load.loading.discard)

    async def _answer(self, load: _PageLoad, event: dict[str, Any]) -> None:
        response = None
        if event["resourceType"] == "Document":
            response = self._navigate(load, event)
        elif load.url and event["resourceType"] in _NEEDED_RESOURCES and load.requests <= _MOST_RESOURCES:
            response = await self._fetch(load, event)
        # The page may have moved on.
        with suppress(Error):
            if response is None:
                await self._session.send(
                    "Fetch.failRequest", {"requestId": event["requestId"], "errorReason": "Failed"}
                )
                return
            answer = {
                "requestId": event["requestId"],
                "responseCode": response.status,
                "responsePhrase": responses.get(response.status, "Unknown"),
                "responseHeaders": [{"name": name, "value": value} for name, value in response.headers.items()],
                "body": b64encode(response.body).decode(),
            }
            await self._session.send("Fetch.fulfillRequest", answer)

    def _navigate(self, load: _PageLoad, event: dict[str, Any]) -> Response:
        target = event["request"]["url"]
        is_page, is_itself = event["frameId"] == self._frame_id, absolute(target) == without_route(load.url)
        if is_page and load.shell is None:
            # A page that reloads itself is fetched again only if it has set a cookie meanwhile.
            if not is_itself or self._request(event["request"]).cookies != load.cookies:
                load.moved_to = target
        elif is_page and load.shell and is_itself:
            load.cookies = self._request(event["request"]).cookies
            shell, load.shell = load.shell, None
            html = decode_page(shell.body, shell.headers.get("content-type", ""))
            return Response(200, {"content-type": _HTML}, html.encode(errors="replace"))
        # With 204 No Content, the browser stays on the current page.
        return Response(204)

    async def _fetch(self, load: _PageLoad, event: dict[str, Any]) -> Response | None:
        request, home = self._request(event["request"]), origin_of(load.url)
        is_asset = event["resourceType"] in _ASSETS
        is_needed = request.url.startswith(f"{home}/") and event["resourceType"] != "Stylesheet"
        try:
            response = await self._relay.fetch(request, home, is_asset=is_asset)
        except FetchError as error:
            if is_needed and error.kind != "final":
                load.missing = f"{request.url.partition('?')[0]} ({error})"
            return None
        if is_needed and (response.status >= 500 or response.status == 429):
            load.missing = f"{request.url.partition('?')[0]} (HTTP {response.status})"
        headers = {name: value for name, value in response.headers.items() if name not in _STALE_HEADERS}
        if is_asset and response.status == 200:
            headers = {name: value for name, value in headers.items() if name not in _CACHE_HEADERS}
            headers["cache-control"] = "max-age=86400"
        return Response(response.status, headers, response.body)

    def _request(self, sent: dict[str, Any]) -> Request:
        headers = {name.lower(): value for name, value in sent["headers"].items()}
        pairs = (pair.strip().partition("=") for pair in headers.get("cookie", "").split(";"))
        cookies = {name: value for name, _, value in pairs if name and self._given_cookies.get(name) != value}
        body = b"".join(b64decode(part.get("bytes", "")) for part in sent.get("postDataEntries", ()))
        theirs = {name: value for name, value in headers.items() if name not in _OUR_HEADERS}
        return Request(sent["url"], theirs, "resource", sent["method"], body or None, cookies=cookies)
