"""A pool of processes for the CPU work on untrusted content.

A parser that hangs or crashes costs one item and not the run. A worker ends when its input pipe closes, so it cannot
outlive its parent. Unlike `multiprocessing`, nothing re-imports the user's main script.
"""

import asyncio
import logging
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from kbstore.errors import ReaderError
from kbstore.event_loops import has_subprocesses, with_subprocesses
from kbstore.worker_process import FRAME, PIPE_BYTES, TIME_LIMIT

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Job = tuple[bytes, asyncio.Future[Any]]
_MOST_WORKERS = 16
_log = logging.getLogger(__name__)


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS)


class _Worker:
    def __init__(self, modules: str) -> None:
        self._modules = modules
        self.jobs: deque[_Job] = deque()
        self._input: asyncio.StreamWriter | None = None
        self.task = asyncio.create_task(self._serve())

    def submit(self, job: _Job) -> None:
        self.jobs.append(job)
        self._send(job)

    def _send(self, job: _Job) -> None:
        if self._input and not self._input.is_closing():
            self._input.write(FRAME.pack(len(job[0])) + job[0])

    async def _serve(self) -> None:
        try:
            while True:
                await self._serve_one_process()
                if self.jobs:
                    self._finish(False, ReaderError(f"reading it crashed or took over {TIME_LIMIT} s"))
                else:
                    await asyncio.sleep(0.1)
        except Exception as error:
            while self.jobs:
                self._finish(False, error)

    async def _serve_one_process(self) -> None:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "kbstore.worker_process", self._modules),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            # Ctrl-C goes to the parent alone.
            start_new_session=True,
            limit=PIPE_BYTES,
        )
        assert process.stdin and process.stdout
        self._input = process.stdin
        try:
            for job in self.jobs:
                self._send(job)
            with suppress(asyncio.IncompleteReadError):
                while True:
                    (size,) = FRAME.unpack(await process.stdout.readexactly(FRAME.size))
                    self._finish(*pickle.loads(await process.stdout.readexactly(size)))
        finally:
            self._input = None
            if not process.stdout.at_eof():
                with suppress(ProcessLookupError):
                    process.terminate()
            await process.stdout.read()
            await process.wait()

    def _finish(self, succeeded: bool, value: Any) -> None:
        _, future = self.jobs.popleft()
        if isinstance(value, ReaderError):
            _log.info("%s\n%s", value, "".join(getattr(value, "__notes__", ())))
        if not future.done():
            (future.set_result if succeeded else future.set_exception)(value)


class WorkerPool:
    """Starts workers as the load needs them, up to one a core."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size or core_count()
        self._workers: list[_Worker] = []

    def warm_up(self, count: int, modules: str) -> None:
        """Start workers and have them import modules, while the caller waits for the network."""
        for _ in range(min(count, self.size) - len(self._workers) if has_subprocesses() else 0):
            self._workers.append(_Worker(modules))

    async def run(
        self, function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        call = pickle.dumps((function, args, kwargs))
        result: _Result = await with_subprocesses(self._run(call, function.__module__))
        return result

    async def _run(self, call: bytes, module: str) -> Any:
        self._workers = [worker for worker in self._workers if not worker.task.done()]
        if all(len(worker.jobs) > 3 for worker in self._workers):
            self.warm_up(len(self._workers) + 1, module)
        future = asyncio.get_running_loop().create_future()
        min(self._workers, key=lambda worker: len(worker.jobs)).submit((call, future))
        return await future

    async def close(self) -> None:
        await with_subprocesses(self._close())

    async def _close(self) -> None:
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.task.cancel()
        await asyncio.gather(*(worker.task for worker in workers), return_exceptions=True)
