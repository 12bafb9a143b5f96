"""The browser, on any event loop. Playwright needs one that can start subprocesses."""

import asyncio

from kbstore.core.config import FetchConfig
from kbstore.core.event_loops import run_on, with_subprocesses
from kbstore.fetch.browser import Browser
from kbstore.fetch.credentials import Credentials
from kbstore.fetch.messages import Fetcher, Request, Response
from kbstore.fetch.tab import Rendered


class _CallersFetcher:
    """A fetcher's connections belong to the caller's loop."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._loop = asyncio.get_running_loop()

    async def fetch(self, request: Request) -> Response:
        return await run_on(self._loop, self._fetcher.fetch(request))


class PortableBrowser(Browser):
    def __init__(self, config: FetchConfig, credentials: Credentials, fetcher: Fetcher) -> None:
        super().__init__(config, credentials, _CallersFetcher(fetcher))

    async def render(self, url: str, shell: Response) -> Rendered:
        return await with_subprocesses(super().render(url, shell))

    async def close(self) -> None:
        await with_subprocesses(super().close())
