"""Run a page's scripts in Chromium.

The browser has no network of its own. Each request is intercepted and made by the fetcher, so the address guard,
the size limits and the rules for credentials hold for rendered pages too. What interception misses, such as
WebSockets, goes to a proxy that never answers.
"""

import asyncio
import os
import shutil
import socket
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import Browser as Chromium
from playwright.async_api import BrowserContext, Error, Playwright, async_playwright

from kbstore.core.config import FetchConfig
from kbstore.core.event_loops import with_subprocesses
from kbstore.core.urls import origin_of
from kbstore.errors import FetchError
from kbstore.fetch.credentials import Credentials, cookies_on_path, is_in_domain
from kbstore.fetch.messages import Fetcher, Response
from kbstore.fetch.relay import Relay
from kbstore.fetch.tab import Rendered, Tab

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
_FLAGS = [
    *("--disable-quic", "--force-webrtc-ip-handling-policy=disable_non_proxied_udp", "--dns-prefetch-disable"),
    *("--blink-settings=imagesEnabled=false", "--disable-remote-fonts"),
]
_TABS = 4


@dataclass
class _Profile:
    """Each origin has a browser context of its own, since one context shares cookies between ports and subdomains."""

    context: BrowserContext
    # These come from the user's login, and the fetcher sends them itself.
    given_cookies: dict[str, str]
    idle_tabs: list[Tab] = field(default_factory=list)


class Browser:
    """It works on any event loop, although Playwright needs one that can start subprocesses."""

    def __init__(self, config: FetchConfig, credentials: Credentials, fetcher: Fetcher) -> None:
        self._config = config
        self._credentials = credentials
        self._relay = Relay(fetcher)
        self._profiles: dict[str, _Profile] = {}
        self._script_cookies: dict[str, list[Any]] = {}
        self._tabs = asyncio.Semaphore(_TABS)
        self._starting = asyncio.Lock()
        self._cleanup = AsyncExitStack()
        self._playwright: Playwright | None = None
        self._chromium: Chromium | None = None
        # The proxy that never answers is a port that is reserved and not listened on.
        self._dead_end = self._cleanup.enter_context(socket.socket())
        self._dead_end.bind(("127.0.0.1", 0))

    async def close(self) -> None:
        await with_subprocesses(self._close())

    async def _close(self) -> None:
        with suppress(Error):
            if self._chromium:
                await self._chromium.close()
        await self._relay.close()
        await self._cleanup.aclose()

    def cookies_for(self, url: str) -> dict[str, str]:
        """The cookies that the site's scripts have set."""
        return cookies_on_path(self._script_cookies.get(origin_of(url), ()), url)

    async def render(self, url: str, shell: Response) -> Rendered:
        """The page as its scripts leave it, or a redirect if they lead elsewhere."""
        return await with_subprocesses(self._render(url, shell))

    async def _render(self, url: str, shell: Response) -> Rendered:
        async with self._tabs:
            # A browser that has crashed is started again for the second try.
            for _ in range(2):
                chromium = await self._running()
                try:
                    async with asyncio.timeout(self._config.timeout):
                        return await self._render_in(chromium, url, shell)
                except TimeoutError:
                    awaited = f"{self._config.wait_for!r} did not appear" if self._config.wait_for else "did not render"
                    raise FetchError(f"{awaited} within {self._config.timeout:g} s") from None
                except Error as error:
                    cause = _first_line(error)
        raise FetchError(f"the browser failed: {cause}")

    async def _running(self) -> Chromium:
        async with self._starting:
            if self._chromium is None or not self._chromium.is_connected():
                self._profiles.clear()
                self._playwright = self._playwright or await self._cleanup.enter_async_context(async_playwright())
                self._chromium = await self._launch(self._playwright)
            return self._chromium

    async def _launch(self, playwright: Playwright) -> Chromium:
        chosen = os.environ.get("KBSTORE_BROWSER")
        candidates = [chosen] if chosen else [playwright.chromium.executable_path, *_INSTALLED]
        executable = next(filter(None, map(shutil.which, candidates)), None)
        if executable is None:
            raise FetchError(NO_BROWSER)
        # Chromium's sandbox cannot run as root.
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        is_sandboxed = not is_root and not os.environ.get("KBSTORE_NO_SANDBOX")
        try:
            return await playwright.chromium.launch(
                executable_path=executable,
                args=_FLAGS,
                chromium_sandbox=is_sandboxed,
                proxy={"server": f"http://127.0.0.1:{self._dead_end.getsockname()[1]}", "bypass": "<-loopback>"},
                handle_sigint=False,
            )
        except Error as error:
            is_to_blame = is_sandboxed and "sandbox" in str(error).lower()
            advice = " sandboxed; where it cannot be, set KBSTORE_NO_SANDBOX=1" if is_to_blame else ""
            raise FetchError(f"{executable} did not start{advice}: {_first_line(error)}") from None

    async def _render_in(self, chromium: Chromium, url: str, shell: Response) -> Rendered:
        origin = origin_of(url)
        async with self._starting:
            if origin not in self._profiles:
                self._profiles[origin] = await self._new_profile(chromium, origin)
            profile = self._profiles[origin]
        idle = profile.idle_tabs
        tab = idle.pop() if idle else await Tab.open(profile.context, self._relay, profile.given_cookies)
        try:
            rendered = await tab.show(url, shell, self._config.wait_for)
        except BaseException:
            await tab.close()
            raise
        idle.append(tab)
        self._script_cookies[origin] = [
            cookie
            for cookie in await profile.context.cookies()
            if is_in_domain(origin, cookie["domain"]) and profile.given_cookies.get(cookie["name"]) != cookie["value"]
        ]
        return rendered

    async def _new_profile(self, chromium: Chromium, origin: str) -> _Profile:
        state: Any = None
        given = self._credentials.cookies if origin == self._credentials.origin else []
        if origin == self._credentials.origin and self._credentials.local_storage:
            state = {"origins": [{"origin": origin, "localStorage": self._credentials.local_storage}]}
        context = await chromium.new_context(
            user_agent=self._config.user_agent, service_workers="block", accept_downloads=False, storage_state=state
        )
        place = {"domain": urlsplit(origin).hostname, "secure": origin.startswith("https:")}
        cookies: Any = [{**cookie, **place} for cookie in given]
        await context.add_cookies(cookies)
        await context.add_init_script(files("kbstore.fetch").joinpath("in_page.js").read_text())
        return _Profile(context, {cookie["name"]: cookie["value"] for cookie in given})


def _first_line(error: Error) -> str:
    return error.message.partition("\n")[0][:200]
