"""Load pages on a Dask cluster. Pacing stays in this process: a request holds its slot until it is answered."""

import asyncio
import logging
import math
from contextlib import suppress
from uuid import uuid4

from distributed import Client, KilledWorker

from kbstore.core.config import FetchConfig
from kbstore.errors import CrawlError
from kbstore.extract.formats.reader import Reading
from kbstore.fetch.cluster_worker import Job, load_batch, release
from kbstore.fetch.credentials import Credentials
from kbstore.fetch.loader import Reply
from kbstore.fetch.messages import Request
from kbstore.fetch.pacing import Slot

_WAIT_SECONDS = 10.0
_LARGEST_BATCH = 16
_GATHERING_SECONDS = 0.002

_Waiting = tuple[Request, asyncio.Future[Reply]]


class ClusterLoader:
    def __init__(self, config: FetchConfig, credentials: Credentials, reading: Reading) -> None:
        self._address = config.cluster or ""
        self._job = Job(uuid4().hex, config, credentials, reading)
        self._client: Client | None = None
        self._connecting: asyncio.Task[Client] | None = None
        self._threads = 1
        self._queue: list[_Waiting] = []
        self._batches: set[asyncio.Task[None]] = set()

    async def load(self, request: Request, slot: Slot) -> Reply:
        self._connecting = self._connecting or asyncio.create_task(self._connect())
        client = await asyncio.shield(self._connecting)
        loop = asyncio.get_running_loop()
        async with slot as observe:
            if not self._queue:
                loop.call_later(_GATHERING_SECONDS, self._send_queue, client)
            reply: asyncio.Future[Reply] = loop.create_future()
            self._queue.append((request, reply))
            # The worker has timed the request, so the cluster's own delay is not blamed on the server.
            observe((await reply).signals)
            return reply.result()

    async def close(self) -> None:
        self._queue = []
        tasks = [*self._batches, *filter(None, [self._connecting])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._client:
            with suppress(Exception):
                await asyncio.wait_for(self._client.run(release, self._job.key), 2)
            with suppress(Exception):
                await self._client.close(timeout=2)

    async def _connect(self) -> Client:
        # Dask logs a traceback for each failure that is reported here in a line.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = Client(self._address, asynchronous=True, timeout=_WAIT_SECONDS / 2, set_as_default=False)
            await self._client
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = str(error.__cause__ or error).rpartition(">: ")[2]
            raise CrawlError(f"the Dask scheduler at {self._address} cannot be reached ({cause})") from None
        await self._await_workers(self._client)
        return self._client

    async def _await_workers(self, client: Client) -> None:
        try:
            await client.wait_for_workers(1, timeout=_WAIT_SECONDS)  # type: ignore[func-returns-value, misc]
        except TimeoutError:
            raise CrawlError(f"the Dask scheduler at {self._address} has no workers") from None
        threads = await client.nthreads()
        if self._address.startswith("tls://") and not all(worker.startswith("tls://") for worker in threads):
            raise CrawlError(f"some workers of {self._address} do not use TLS")
        self._threads = max(1, sum(threads.values()))

    def _send_queue(self, client: Client) -> None:
        queue, self._queue = self._queue, []
        size = max(1, min(_LARGEST_BATCH, math.ceil(len(queue) / self._threads)))
        for start in range(0, len(queue), size):
            task = asyncio.create_task(self._run_batch(client, queue[start : start + size]))
            self._batches.add(task)
            task.add_done_callback(self._batches.discard)

    async def _run_batch(self, client: Client, batch: list[_Waiting]) -> None:
        try:
            replies = await self._replies(client, [request for request, _ in batch])
        except KilledWorker:
            replies = [Reply(error="each worker that took it died") for _ in batch]
        except (Exception, asyncio.CancelledError) as error:
            # Dask reports a lost scheduler as a cancellation.
            failure = error if isinstance(error, CrawlError) else CrawlError(f"the cluster failed: {error!r:.200}")
            for _, waiting in batch:
                if not waiting.done():
                    waiting.set_exception(failure)
            return
        for (_, waiting), reply in zip(batch, replies, strict=True):
            if not waiting.done():
                waiting.set_result(reply)

    async def _replies(self, client: Client, requests: list[Request]) -> list[Reply]:
        # Without `pure=False`, Dask would answer a retry with the result of the first try.
        result = asyncio.ensure_future(client.submit(load_batch, self._job, tuple(requests), pure=False))
        try:
            while not (await asyncio.wait([result], timeout=_WAIT_SECONDS))[0]:
                await self._await_workers(client)
            replies: list[Reply] = result.result()
        finally:
            result.cancel()
        return replies
