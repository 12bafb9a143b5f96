"""A job that crashes, hangs or takes too much memory costs the pool no other job."""

import asyncio
import os
import pickle
import subprocess
import sys

import pytest

from kbstore.core.steps import as_steps, in_turns
from kbstore.core.workers import MemoryLimitError, WorkerPool
from kbstore.errors import ReaderError
from kbstore.extract.formats.reader import Body
from kbstore.extract.reading import read_page_in_steps

TAKES_TOO_MUCH = (exec, "import threading; held = b'x' * 2**27; threading.Event().wait()")


async def test_a_crash_or_an_error_in_a_batch_costs_only_its_own_job():
    pool = WorkerPool(2)
    calls = [(abs, -n) for n in range(100)]
    calls[30], calls[31], calls[70] = (os._exit, 1), (os._exit, 1), (abs, "no number")
    results = await asyncio.gather(*(pool.run(*call) for call in calls), return_exceptions=True)
    await pool.close()
    shown = [None if isinstance(each, ReaderError) else each for each in results]
    assert shown == [None if n in (30, 31, 70) else n for n in range(100)]


def test_jobs_take_their_steps_in_turns_and_keep_their_order():
    taken = []

    def job(name, steps):
        for _ in range(steps):
            taken.append(name)
            yield
        return name

    assert in_turns([job("a", 3), as_steps("b"), job("c", 2)]) == ["a", "b", "c"]
    assert "".join(taken) == "acaca"


async def test_a_page_that_fails_in_a_later_step_costs_only_itself():
    pool = WorkerPool(1)
    bodies = [Body(f"<p>Page {n}.</p>".encode(), "html", "http://site.test/") for n in range(10)]
    bodies[5] = bodies[5]._replace(data=b"<blockquote>" * 1500 + b"Deep.")
    results = await asyncio.gather(*(pool.run(read_page_in_steps, each, "") for each in bodies), return_exceptions=True)
    await pool.close()
    assert "nested" in str(results.pop(5))
    assert [each.content.strip() for each in results] == [f"Page {n}." for n in range(10) if n != 5]


async def test_too_much_memory_costs_only_the_job_that_took_it(monkeypatch):
    monkeypatch.setattr("kbstore.core.workers.MEMORY_LIMIT_MB", 100)
    pool = WorkerPool(1)
    calls = [(abs, -n) for n in range(20)]
    calls[7] = TAKES_TOO_MUCH
    results = await asyncio.gather(*(pool.run(*call) for call in calls), return_exceptions=True)
    await pool.close()
    assert isinstance(results.pop(7), MemoryLimitError)
    assert results == [n for n in range(20) if n != 7]


async def test_a_job_is_not_blamed_for_memory_that_an_earlier_one_left(monkeypatch):
    pool = WorkerPool(1)
    await pool.run(exec, "import sys; sys.held = b'x' * 2**27")
    monkeypatch.setattr("kbstore.core.workers.MEMORY_LIMIT_MB", 100)
    await pool.run(exec, "import threading, sys; hasattr(sys, 'held') and threading.Event().wait()")
    assert await pool.run(eval, "hasattr(__import__('sys'), 'held')") is False
    await pool.close()


async def test_memory_is_watched_again_after_a_worker_was_idle_or_replaced(monkeypatch):
    monkeypatch.setattr("kbstore.core.workers.MEMORY_LIMIT_MB", 100)
    pool = WorkerPool(1)
    await pool.warm_up([])
    for _ in range(2):
        assert await pool.run(abs, -1) == 1
        with pytest.raises(MemoryLimitError):
            await pool.run(*TAKES_TOO_MUCH)
    await pool.close()


def test_a_worker_that_hangs_ends_itself():
    script = "from kbstore.core import worker_process as worker; worker.TIME_LIMIT = 0.1; worker._serve()"
    batch = [pickle.dumps((exec, ("import threading; threading.Event().wait()",), {}))]
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(batch), capture_output=True)
    # It has written its process id, and no answer.
    assert (bool(done.returncode), len(done.stdout), done.stderr) == (True, 8, b"")


async def test_jobs_fail_if_no_worker_can_start(monkeypatch):
    monkeypatch.setattr("sys.executable", "no-such-python")
    pool = WorkerPool(2)
    await pool.warm_up([])
    results = await asyncio.gather(*(pool.run(abs, n) for n in range(20)), return_exceptions=True)
    await pool.close()
    assert {type(each) for each in results} == {FileNotFoundError}
