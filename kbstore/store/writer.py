"""Write from a thread, so that an event loop stays free while another process holds the write lock."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar

from sqlalchemy import Connection

from kbstore.activity import activity
from kbstore.errors import StoreError
from kbstore.store.database import Database

_Result = TypeVar("_Result")


class Writer:
    """Does its jobs in order. A cancel ends any wait for the lock, but a job that has begun is finished first."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._thread = ThreadPoolExecutor(1)
        self._file = ExitStack()
        self._unawaited: list[Future[object]] = []
        self._is_cancelled = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        if kind and not issubclass(kind, Exception):
            self.stop_waiting()
        try:
            if kind:
                await self.run(lambda: self._file.__exit__(kind, *details))
            else:
                await self.run(self._close)
        finally:
            self._thread.shutdown(wait=False)

    def _close(self) -> None:
        # Closing may clear deleted text, which takes the lock. After a cancel that is left to the next writer.
        with self._file:
            self._wait_for_lock()

    async def open(self, *, create: bool = False) -> None:
        """Create or upgrade the file, and keep it open for writing until the block ends."""
        await self.when_unlocked(lambda: self._file.enter_context(self.database.writing(create=create)))

    async def commit(self, save: Callable[[Connection], _Result]) -> _Result:
        while self._unawaited:
            await self.run(self._unawaited.pop(0).result)
        return await self.run(lambda: self._transact(save))

    def commit_soon(self, save: Callable[[Connection], object]) -> None:
        """For code that cannot await. If it fails, the next `commit` raises the error."""
        self._unawaited.append(self._thread.submit(self._transact, save))

    async def when_unlocked(self, job: Callable[[], _Result]) -> _Result:
        """For a job that may take the lock itself."""
        await self.wait_for_lock()
        return await self.run(job)

    async def wait_for_lock(self) -> None:
        await self.run(self._wait_for_lock)

    async def run(self, job: Callable[[], _Result]) -> _Result:
        result = asyncio.wrap_future(self._thread.submit(job))
        try:
            return await asyncio.shield(result)
        except asyncio.CancelledError:
            self.stop_waiting()
            # Some callers, such as the MCP server, cancel again at every await.
            while not result.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([result])
            # The cancel is what the caller hears of. Asking keeps asyncio from logging the job's own error.
            result.exception()
            raise

    def stop_waiting(self) -> None:
        """From now on, a job that finds the file locked fails."""
        self._is_cancelled = True

    def _transact(self, save: Callable[[Connection], _Result]) -> _Result:
        self._wait_for_lock()
        with self.database.write(give_up=lambda: self._is_cancelled) as connection:
            return save(connection)

    def _wait_for_lock(self) -> None:
        """`Database` would wait too, but it would hold up the other writers of this process, even cancelled ones."""
        # A folder is refused when it is opened.
        if self.database.path.is_dir() or not self.database.is_locked("write"):
            return
        with activity("Waiting for another process that writes the file"):
            # Each look at a held lock takes a tenth of a second.
            while self.database.is_locked("write"):
                if self._is_cancelled:
                    raise StoreError(f"stopped while waiting for another process that writes {self.database.path}")
