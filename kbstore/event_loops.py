"""Subprocesses from an event loop that cannot start any, as Jupyter's and Dask's cannot on Windows."""

import asyncio
import sys
import threading
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_starting = threading.Lock()


def has_subprocesses() -> bool:
    # asyncio has no public way to ask. Its base class has this method only to raise NotImplementedError.
    method = "_make_subprocess_transport"
    return getattr(type(asyncio.get_running_loop()), method, None) is not getattr(asyncio.BaseEventLoop, method)


async def run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, _Result]) -> _Result:
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


async def with_subprocesses(work: Coroutine[Any, Any, _Result]) -> _Result:
    """On the running loop if that will do, and otherwise on one spare loop that has a thread of its own."""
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
