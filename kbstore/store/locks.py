"""Locks between processes. The system frees them when a process dies, so a kill delays nobody."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kbstore.errors import StoreError


@contextmanager
def file_lock(path: Path, give_up: Callable[[], bool] = lambda: False) -> Iterator[bool]:
    """Wait for the lock until `give_up` returns true, and yield whether it was acquired."""
    lock = FileLock(path, thread_local=False)
    try:
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(timeout=0.1, poll_interval=0.005)
            if give_up():
                break
    except OSError as error:
        raise StoreError(f"cannot write in {path.parent}: {error.strerror}") from None
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            # Removing it before the release is safe: filelock tries again if a waiter has locked a removed file.
            with suppress(OSError):
                path.unlink()
            lock.release()
