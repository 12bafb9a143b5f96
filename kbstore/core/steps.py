"""Work in steps: a generator with a bare `yield` between each step and the next, which returns its result.

A worker takes all the pages of a batch through one step before it begins the next. That step's code then stays in the
processor's cache, which makes reading HTML a fifth faster.
"""

from collections import deque
from collections.abc import Generator, Iterable
from typing import TypeVar

_Result = TypeVar("_Result")
Steps = Generator[None, None, _Result]


def as_steps(work: Steps[_Result] | _Result) -> Steps[_Result]:
    """For what a function gave, whether it works in steps or not."""
    return (yield from work) if isinstance(work, Generator) else work


def in_turns(jobs: Iterable[Steps[_Result]]) -> list[_Result]:
    """Run one step of each job in turn, and give their results in order."""
    unfinished = deque(enumerate(jobs))
    results: dict[int, _Result] = {}
    while unfinished:
        number, job = unfinished.popleft()
        try:
            next(job)
            unfinished.append((number, job))
        except StopIteration as end:
            results[number] = end.value
    return [results[number] for number in sorted(results)]


def at_once(job: Steps[_Result]) -> _Result:
    return in_turns([job])[0]
