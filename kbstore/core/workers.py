"""A pool of processes for the CPU work on untrusted content.

A parser that hangs, crashes or takes too much memory costs one item and not the run. A worker ends when its input pipe
closes, so it cannot outlive its parent. Unlike `multiprocessing`, nothing re-imports the user's main script.
"""

import asyncio
import logging
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, ParamSpec, TypeVar

from kbstore.core.event_loops import has_subprocesses, with_subprocesses
from kbstore.core.steps import Steps
from kbstore.core.worker_process import FRAME, PIPE_BYTES, TIME_LIMIT
from kbstore.errors import ContentError, ReaderError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
# What a crawl's workers import while they wait for the first page.
PAGE_READERS = ("kbstore.extract.reading", "kbstore.extract.formats.html.reader", "w3lib.encoding")
_FIRST_WORKERS, _MOST_WORKERS = 2, 16
# A worker has one batch in hand and the next in its pipe. Other jobs wait for whichever worker is free first.
_BATCHES_AHEAD = 2
_BATCH_JOBS, _BATCH_BYTES = 16, 400_000
# Memory is checked at intervals, so a worker may get some tens of megabytes further.
MEMORY_LIMIT_MB = 330
_MEMORY_CHECK_SECONDS = 0.02
_log = logging.getLogger(__name__)


class MemoryLimitError(ContentError):
    """A worker was stopped because this job alone took too much memory."""


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS)


class _Job(NamedTuple):
    call: bytes
    future: asyncio.Future[Any]

    def finish(self, succeeded: bool, value: Any) -> None:
        if isinstance(value, ReaderError):
            _log.info("%s\n%s", value, "".join(getattr(value, "__notes__", ())))
        if not self.future.done():
            (self.future.set_result if succeeded else self.future.set_exception)(value)


class _Worker:
    """One process and the batches that it has not answered yet. A process that ends is replaced."""

    def __init__(self, modules: Sequence[str], on_room: Callable[[], None]) -> None:
        self._modules = modules
        self._on_room = on_room
        self.batches: deque[list[_Job]] = deque()
        self._input: asyncio.StreamWriter | None = None
        # True until the current process has answered a batch.
        self._is_fresh = True
        self._is_busy = asyncio.Event()
        self.has_started = asyncio.Event()
        self.task = asyncio.create_task(self._serve())

    def submit(self, batch: list[_Job]) -> None:
        self.batches.append(batch)
        self._is_busy.set()
        self._send(batch)

    def _send(self, batch: list[_Job]) -> None:
        if self._input and not self._input.is_closing():
            self._input.write(pickle.dumps([job.call for job in batch]))

    async def _serve(self) -> None:
        while True:
            try:
                await self._serve_one_process()
                failure: Exception = ReaderError(f"reading it crashed or took over {TIME_LIMIT} s")
            except MemoryLimitError as error:
                # Earlier jobs may have left memory behind, so only a fresh process shows who is to blame.
                if not self._is_fresh:
                    continue
                failure = error
            except Exception as error:
                failure = error
            self.has_started.set()
            if self.batches:
                self._blame(self.batches.popleft(), failure)
            await self._is_busy.wait()

    def _blame(self, batch: list[_Job], failure: Exception) -> None:
        """Fail a single job. Try several jobs again one at a time, to find the one that ended the process."""
        if len(batch) > 1:
            self.batches.extendleft([job] for job in reversed(batch))
        else:
            batch[0].finish(False, failure)
            self._ask_for_more()

    def _ask_for_more(self) -> None:
        if not self.batches:
            self._is_busy.clear()
        self._on_room()

    async def _serve_one_process(self) -> None:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "kbstore.core.worker_process", *self._modules),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            # Ctrl-C goes to the parent alone. The second setting does on Windows what the first does elsewhere.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            limit=PIPE_BYTES,
        )
        assert process.stdin and process.stdout
        self._input, self._is_fresh = process.stdin, True
        watch = None
        self.has_started.set()
        try:
            for batch in self.batches:
                self._send(batch)
            with suppress(asyncio.IncompleteReadError):
                (pid,) = FRAME.unpack(await process.stdout.readexactly(FRAME.size))
                watch = asyncio.create_task(self._kill_when_too_large(pid))
                while True:
                    (size,) = FRAME.unpack(await process.stdout.readexactly(FRAME.size))
                    self._deliver(pickle.loads(await process.stdout.readexactly(size)))
            if watch and watch.done() and watch.result():
                raise MemoryLimitError(f"reading it takes over {MEMORY_LIMIT_MB} MB of memory; split it into parts")
        finally:
            self._input = None
            if watch:
                watch.cancel()
            if not process.stdout.at_eof():
                with suppress(ProcessLookupError):
                    process.terminate()
            await process.stdout.read()
            await process.wait()

    async def _kill_when_too_large(self, pid: int) -> bool:
        """Return whether the process was killed.

        A limit set with `setrlimit` would work only on Linux, and make a parser fail in ways that hide the cause.
        """
        await self._is_busy.wait()
        # Imported here, it loads while the worker reads its first page, and does not delay the first request.
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process(pid)
            while process.memory_info().rss <= MEMORY_LIMIT_MB * 2**20:
                await asyncio.sleep(_MEMORY_CHECK_SECONDS)
                await self._is_busy.wait()
            process.kill()
            return True
        return False

    def _deliver(self, answers: list[bytes]) -> None:
        self._is_fresh = False
        outcomes = list(map(pickle.loads, answers))
        for job, outcome in zip(self.batches.popleft(), outcomes, strict=True):
            job.finish(*outcome)
        self._ask_for_more()


class WorkerPool:
    """Starts workers as the load needs them, up to one for each core."""

    def __init__(self, size: int | None = None) -> None:
        self._size = size or core_count()
        self._workers: list[_Worker] = []
        self._waiting: deque[_Job] = deque()

    async def warm_up(self, modules: Sequence[str]) -> None:
        """Start workers and have them import modules, while the caller gets ready."""
        if has_subprocesses():
            self._grow_to(_FIRST_WORKERS, modules)
            await asyncio.gather(*(worker.has_started.wait() for worker in self._workers))

    def _grow_to(self, count: int, modules: Sequence[str]) -> None:
        for _ in range(min(count, self._size) - len(self._workers)):
            self._workers.append(_Worker(modules, self._hand_out))

    async def run(
        self,
        function: Callable[_Arguments, Steps[_Result] | _Result],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        call = pickle.dumps((function, args, kwargs))
        result: _Result = await with_subprocesses(self._run(call, function.__module__))
        return result

    async def _run(self, call: bytes, module: str) -> Any:
        if len(self._waiting) >= 3 * len(self._workers):
            self._grow_to(len(self._workers) + 1, [module])
        future = asyncio.get_running_loop().create_future()
        self._waiting.append(_Job(call, future))
        self._hand_out()
        return await future

    def _hand_out(self) -> None:
        while self._waiting and self._workers:
            worker = min(self._workers, key=lambda each: len(each.batches))
            # A few jobs wait for others to join them, since a page costs far less in a batch than alone.
            if len(worker.batches) >= (_BATCHES_AHEAD if len(self._waiting) >= _BATCH_JOBS else 1):
                return
            worker.submit(self._next_batch())

    def _next_batch(self) -> list[_Job]:
        """Take at most one worker's share of the waiting jobs, so that all workers finish together."""
        most = min(_BATCH_JOBS, len(self._waiting) // len(self._workers))
        batch = [self._waiting.popleft()]
        size = len(batch[0].call)
        while len(batch) < most and (size := size + len(self._waiting[0].call)) <= _BATCH_BYTES:
            batch.append(self._waiting.popleft())
        return batch

    async def close(self) -> None:
        await with_subprocesses(self._close())

    async def _close(self) -> None:
        workers, self._workers = self._workers, []
        self._waiting.clear()
        for worker in workers:
            worker.task.cancel()
        await asyncio.gather(*(worker.task for worker in workers), return_exceptions=True)
