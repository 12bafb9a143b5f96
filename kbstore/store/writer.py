"""Write from a thread, so that an event loop stays free while another process holds the write lock."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar

from sqlalchemy import Connection

from kbstore.store.database import Database, is_cancelled

_Result = TypeVar("_Result")


class Writer:
    """Runs jobs in order. Cancelling ends any wait for the write lock, but a job that has the lock is finished."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._cancelled = threading.Event()
        self._thread = ThreadPoolExecutor(1, initializer=is_cancelled.set, initargs=(self._cancelled.is_set,))
        self._file = ExitStack()
        self._unawaited: list[Future[object]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        if kind and not issubclass(kind, Exception):
            self.stop_waiting()
        try:
            await self.run(lambda: self._file.__exit__(kind, *details))
        finally:
            self._thread.shutdown(wait=False)

    async def open(self, *, create: bool = False) -> None:
        """Create or upgrade the file, and keep it open for writing until the block ends."""
        await self.run(lambda: self._file.enter_context(self.database.writing(create=create)))

    async def commit(self, save: Callable[[Connection], _Result]) -> _Result:
        while self._unawaited:
            await self.run(self._unawaited.pop(0).result)
        return await self.run(lambda: self._transact(save))

    def commit_soon(self, save: Callable[[Connection], object]) -> None:
        """Commit from code that cannot await. If it fails, the next `commit` raises the error."""
        self._unawaited.append(self._thread.submit(self._transact, save))

    async def run(self, job: Callable[[], _Result]) -> _Result:
        """Run a job on the thread. It may take the write lock itself."""
        result = asyncio.wrap_future(self._thread.submit(job))
        try:
            return await asyncio.shield(result)
        except asyncio.CancelledError:
            self.stop_waiting()
            # Some callers, such as the MCP server, cancel again at every await.
            while not result.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([result])
            # The caller gets the cancellation. Retrieving the job's own error keeps asyncio from logging it.
            result.exception()
            raise

    def stop_waiting(self) -> None:
        """From now on, a job that finds the file locked fails."""
        self._cancelled.set()

    def _transact(self, save: Callable[[Connection], _Result]) -> _Result:
        with self.database.write() as connection:
            return save(connection)
