"""The program that each process of a `WorkerPool` runs: batches of pickled calls in, their results out."""

import faulthandler
import gc
import os
import pickle
import signal
import struct
import sys
import traceback
from contextlib import suppress
from importlib import import_module

from kbstore.core.steps import Steps, as_steps, in_turns
from kbstore.errors import KbstoreError, ReaderError

# The first number that a worker writes is its process id. Each later one is the length of the answers that follow.
FRAME = struct.Struct("<Q")
TIME_LIMIT = 60
# The calls of a batch that takes longer are made again, one at a time.
_BATCH_TIME_LIMIT = 10
PIPE_BYTES = 2**20


def _answer(call: bytes) -> Steps[bytes]:
    try:
        function, args, kwargs = pickle.loads(call)
        result = yield from as_steps(function(*args, **kwargs))
        return pickle.dumps((True, result))
    except KbstoreError as error:
        return pickle.dumps((False, error))
    except Exception as error:
        failure = ReaderError(f"its reader failed, which is a bug in kbstore: {type(error).__name__}: {error}")
        failure.add_note(traceback.format_exc())
        return pickle.dumps((False, failure))


def _widen(*pipes: int) -> None:
    """A page should fit in a pipe whole, or the worker idles while its parent is busy. Only Linux can do this."""
    if sys.platform == "linux":
        import fcntl

        for pipe in pipes:
            with suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)


def _end_process_after(seconds: float, log: int) -> None:
    """This works even inside a C library. Zero cancels it."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
    elif seconds:
        # Windows has no timer signal. This starts a thread for each batch, which is slower.
        faulthandler.dump_traceback_later(seconds, file=log, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _serve() -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    calls, results = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    # Whatever a library prints must not get into the results.
    os.dup2(2, 1)
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
    _widen(0, results.fileno())
    # On Windows, the process that the parent started may be only a launcher.
    results.write(FRAME.pack(os.getpid()))
    results.flush()
    gc.set_threshold(50_000)
    for module in sys.argv[1:]:
        import_module(module)
    gc.freeze()
    while True:
        try:
            batch = pickle.load(calls)
        except (EOFError, pickle.UnpicklingError):
            return
        _end_process_after(TIME_LIMIT if len(batch) == 1 else _BATCH_TIME_LIMIT, nowhere)
        answers = pickle.dumps(in_turns(map(_answer, batch)))
        _end_process_after(0, nowhere)
        results.writelines((FRAME.pack(len(answers)), answers))
        results.flush()
        del batch, answers


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        _serve()
    os._exit(0)
