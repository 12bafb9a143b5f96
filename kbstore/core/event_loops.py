"""Work around an event loop that is running already, or that cannot start subprocesses, as Jupyter's on Windows."""

import asyncio
import sys
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_starting = threading.Lock()


def run_blocking(work: Coroutine[Any, Any, _Result]) -> _Result:
    """`asyncio.run`, also from a thread whose loop is running, as in a notebook. Ctrl-C cancels the work."""
    if asyncio._get_running_loop() is None:
        return asyncio.run(work)
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    ended: Future[None] = Future()
    task.add_done_callback(lambda _: ended.set_result(None))

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))

    try:
        threading.Thread(target=serve, name="kbstore", daemon=True).start()
        # On Windows, a wait with no timeout cannot be interrupted by Ctrl-C.
        while not ended.done():
            wait([ended], 0.1)
    except BaseException:
        # The loop may have closed just now.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(task.cancel)
        # The work frees its locks first, so that it can be resumed at once.
        ended.result()
        raise
    return task.result()


def has_subprocesses() -> bool:
    # asyncio has no public way to ask. Its base class has this method only to raise NotImplementedError.
    method = "_make_subprocess_transport"
    return getattr(type(asyncio.get_running_loop()), method, None) is not getattr(asyncio.BaseEventLoop, method)


async def run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, _Result]) -> _Result:
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def with_subprocesses(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Run work that starts subprocesses: on the running loop if it can, or else on a spare loop in another thread."""
    if has_subprocesses():
        return await work
    with _starting:
        loop = _spare_loop()
    return await run_on(loop, work)


@cache
def _spare_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        loop = asyncio.ProactorEventLoop()
    else:
        loop = asyncio.SelectorEventLoop()
    threading.Thread(target=loop.run_forever, name="kbstore subprocesses", daemon=True).start()
    return loop
