"""What runs on a Dask worker: the local loader, kept between batches."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from distributed import get_worker

from kbstore.core.config import FetchConfig
from kbstore.core.workers import WorkerPool
from kbstore.extract.formats.reader import Reading
from kbstore.fetch.credentials import Credentials
from kbstore.fetch.loader import LocalLoader, Reply
from kbstore.fetch.messages import Request

# A coordinator that was killed never releases its loader.
_IDLE_SECONDS = 120


@dataclass(frozen=True, repr=False)
class Job:
    key: str
    config: FetchConfig
    credentials: Credentials
    reading: Reading


class _Session:
    def __init__(self, job: Job) -> None:
        self.pool = WorkerPool(get_worker().state.nthreads)
        self.loader = LocalLoader(job.config, job.credentials, job.reading, self.pool)
        self.batches = 0
        self.expiry: asyncio.Task[None] | None = None


_sessions: dict[str, _Session] = {}


async def load_batch(job: Job, requests: Sequence[Request]) -> list[Reply]:
    if job.key not in _sessions:
        _sessions[job.key] = _Session(job)
    session = _sessions[job.key]
    if session.expiry:
        session.expiry.cancel()
    session.batches += 1
    # The coordinator does the pacing.
    slot = nullcontext(lambda signals: None)
    try:
        return list(await asyncio.gather(*(session.loader.load(request, slot) for request in requests)))
    finally:
        session.batches -= 1
        if not session.batches:
            session.expiry = asyncio.create_task(release(job.key, _IDLE_SECONDS))


async def release(key: str, delay: float = 0) -> None:
    await asyncio.sleep(delay)
    if session := _sessions.pop(key, None):
        await session.loader.close()
        await session.pool.close()
