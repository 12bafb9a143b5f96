"""Start a crawl's worker processes first, so that they load their libraries while this process loads its own."""

import asyncio
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from typing import Any, NamedTuple

from kbstore.cli.options import Command
from kbstore.core.workers import PAGE_READERS, WorkerPool


class HeadStart(NamedTuple):
    # The event loop that the workers belong to.
    runner: asyncio.Runner
    workers: WorkerPool


def with_head_start(command: Command) -> Command:
    """Passes `start` to the command."""

    @wraps(command)
    def started(**options: Any) -> Any:
        with asyncio.Runner() as runner:
            workers = WorkerPool()
            if not options["cluster"]:
                runner.run(workers.warm_up(PAGE_READERS))
                _load_crawler()
            return command(start=HeadStart(runner, workers), **options)

    return started


def _load_crawler() -> None:
    with _no_authorities():
        import_module("kbstore.fetch.http")
    # The collector would come due in the midst of this, and look through all modules in vain.
    gc.freeze()
    import_module("kbstore.crawl.crawler")
    gc.freeze()


@contextmanager
def _no_authorities() -> Iterator[None]:
    """On import, aiohttp parses the system's certificates twice, for defaults that kbstore's requests never use."""
    named = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        yield
    finally:
        if named is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = named
