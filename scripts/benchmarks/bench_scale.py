"""Each command and tool, on a made site's small and large file: time, and the peak memory of the largest process."""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
from common import KBSTORE, WORK, free_port, new_database, running, say, timed
from made_files import current_file, old_file, origin_in, serving_site
from made_site import generated_site, name_of, path_of

from kbstore import KnowledgeBase, NotFoundError

QUESTION = {
    "query": "How do I stop a query that takes too long?",
    "also": ["statement timeout cancel query", "Abort any statement that takes more than the given amount of time"],
}
# A process inherits its parent's peak, so a small one starts the command and reports on it.
LAUNCHER = """
import json, os, subprocess, sys, time
started = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
seconds = time.perf_counter() - started
print(json.dumps([os.waitstatus_to_exitcode(status), seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 977]))
"""
LEAST_SECONDS = 0.2


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


class Call(NamedTuple):
    """One request, as each interface spells it. None where an interface lacks it."""

    cli: list | None
    python: tuple | None
    http: tuple | None
    mcp: tuple | None
    fails: bool = False


def browsing(name, location=None, *, fails=False):
    given = {"location": location} if location else {}
    return Call([name, *given.values()], (name, given), (f"/{name}", given), (name, given), fails)


def asking(**given):
    also = [f"--also={each}" for each in given.get("also", ())]
    source = [f"--source={given['source']}"] if "source" in given else []
    return Call(["ask", given["query"], *also, *source], ("answer", given), ("/ask", given), ("ask", given))


def grepping(pattern):
    given = {"pattern": pattern}
    return Call(["grep", pattern], ("grep", given), ("/grep", given), ("grep", given))


def calls_on(origin):
    url = f"{origin}/{path_of(7)}"
    page, count = {"location": url}, "SELECT count(*) FROM pages WHERE url = ?"
    return {
        "ask, a name": asking(query=name_of(7)),
        "ask, three wordings": asking(**QUESTION),
        "ask, in a source": asking(query=QUESTION["query"], source=origin),
        "grep, a name": grepping(name_of(7)),
        "grep, an expression": grepping(r"time\w+ (query|statement)"),
        "read": browsing("read", f"{url}#usage"),
        "read, by its name": browsing("read", url.rpartition("/")[2]),
        "read, misspelt": browsing("read", url.replace(".html", "s.html"), fails=True),
        "outline": browsing("outline"),
        "outline, a folder": browsing("outline", f"{url.rpartition('/')[0]}/*"),
        "outline, a page": browsing("outline", url),
        "changes": browsing("changes"),
        "changes, a diff": Call(["changes", "--diff", url], ("diff", page), ("/changes", page), ("changes", page)),
        "status": Call(["status"], ("status", {}), ("/status", {}), ("list_sources", {})),
        "status, a crawl": Call(["status", 2], ("status", {"crawl_id": 2}), ("/status/2", {}), None),
        "sql, a page": Call(
            ["sql", count.replace("?", f"'{url}'")], ("sql", {"statement": count, "parameters": [url]}), None, None
        ),
        "web page, an answer": Call(None, None, ("/", {"query": QUESTION["query"]}), None),
        "web page, a document": Call(None, None, ("/", {"read": url}), None),
        "web page, a crawl": Call(None, None, ("/", {"crawl": 2}), None),
    }


def command_cost(*arguments, fails=False):
    status, *cost = json.loads(timed(sys.executable, "-S", "-c", LAUNCHER, *KBSTORE, *arguments).output)
    assert bool(status) == fails, f"{arguments} ended with {status}"
    return Cost(*cost)


def peak_of(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 977


async def warm_cost(process, request, fails):
    """The mean of the requests after the first, which has loaded the code. Each says whether it failed."""
    # Forgets the peak so far.
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    assert await request() == fails
    started, cpu, count = time.perf_counter(), sum(process.cpu_times()[:2]), 0
    while (seconds := time.perf_counter() - started) < LEAST_SECONDS:
        await request()
        count += 1
    return Cost(seconds / count, (sum(process.cpu_times()[:2]) - cpu) / count, peak_of(process))


@asynccontextmanager
async def python(path):
    async def request(method, given):
        with suppress(NotFoundError):
            getattr(kb, method)(**given)
            return False
        return True

    with KnowledgeBase(path) as kb:
        yield psutil.Process(), request


@asynccontextmanager
async def http(path):
    import aiohttp

    async def request(route, given):
        async with session.get(f"http://127.0.0.1:{port}{route}", params=given) as response:
            await response.read()
            return not response.ok

    port = free_port()
    with running([*KBSTORE, "serve", "--db", path, "--port", port, "--rate-limit", "1000000/minute"], port) as server:
        async with aiohttp.ClientSession() as session:
            yield psutil.Process(server.pid), request


@asynccontextmanager
async def mcp(path):
    from mcp import Client, StdioServerParameters

    async def request(tool, given):
        return (await client.call_tool(tool, given)).is_error

    server = StdioServerParameters(command=KBSTORE[0], args=["mcp", "--db", str(path)], env=dict(os.environ))
    async with Client(server) as client:
        yield psutil.Process().children()[0], request


SESSIONS = {each.__name__: each for each in (python, http, mcp)}


def session_costs(interface, path, calls):
    async def measure():
        async with SESSIONS[interface](path) as (process, request):
            return {
                name: await warm_cost(process, partial(request, *getattr(call, interface)), call.fails)
                for name, call in calls.items()
            }

    return asyncio.run(measure())


def request_costs(interface, size):
    path = current_file(size)
    calls = {name: call for name, call in calls_on(origin_in(path)).items() if getattr(call, interface)}
    if interface == "cli":
        return {name: command_cost(*call.cli, "--db", path, fails=call.fails) for name, call in calls.items()}
    return fresh_session_costs(interface, path, calls)


def fresh_session_costs(interface, path, calls):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(session_costs, interface, path, calls).result()


def migration(size, folder):
    yield "migration, by ask", command_cost("ask", name_of(7), "--db", shutil.copy(old_file(size), folder))


def reindex(size, folder):
    yield "reindex", command_cost("reindex", "--db", shutil.copy(current_file(size), folder))


def sync(size, folder):
    """Each page is asked for, and the site says that it is unchanged."""
    path, listing = shutil.copy(current_file(size), folder), folder / "kbstore.toml"
    yield "sync --write", command_cost("sync", listing, "--write", "--db", path)
    with serving_site(size):
        yield "sync, nothing to do", command_cost("sync", listing, "--db", path)


def upkeep(size, folder):
    path = shutil.copy(current_file(size), folder)
    yield "check", command_cost("check", "--db", path)
    yield "ask, everything", command_cost("ask", "--db", path)
    yield "status --detailed", command_cost("status", "--detailed", "--db", path)
    yield "remove", command_cost("remove", origin_in(path), "--db", path)


def exchange(size, folder):
    for suffix in ("db", "jsonl"):
        file = folder / f"exported.{suffix}"
        yield f"export, {suffix}", command_cost("export", file, "--db", current_file(size))
        yield f"import, {suffix}", command_cost("import", file, "--db", folder / f"from-{suffix}.db")


JOBS = {each.__name__: each for each in (migration, reindex, sync, upkeep, exchange)}
INTERFACES = ("cli", *SESSIONS)
PARTS = (*INTERFACES, *JOBS, "crawl")
USUAL_PARTS = [*INTERFACES, "migration", "reindex", "sync"]


def job_costs(job, size):
    with TemporaryDirectory(dir=WORK) as folder:
        return dict(JOBS[job](size, Path(folder)))


class Sample(NamedTuple):
    """A crawl so far: the pages served, and the CPU time of all its processes. Then its memory now, in megabytes."""

    pages: int
    cpu: float
    largest_peak: float
    together: float


def watch(arguments, served, cpu_before=0.0, kill_at=None):
    """Run a command that crawls, and yield five samples a second."""
    with subprocess.Popen([*KBSTORE, *map(str, arguments)], stdout=subprocess.DEVNULL) as command:
        first = psutil.Process(command.pid)
        while command.poll() is None:
            if kill_at and served.value >= kill_at:
                command.kill()
                return
            # A process may end while it is looked at.
            with suppress(psutil.Error, OSError, IndexError):
                tree = [first, *first.children()]
                cpu = cpu_before + sum(sum(each.cpu_times()[:4]) for each in tree)
                together = sum(each.memory_info().rss for each in tree) / 1e6
                yield Sample(served.value, cpu, max(map(peak_of, tree)), together)
            time.sleep(0.2)
    assert command.returncode == 0, f"{arguments} ended with {command.returncode}"


def evict(path):
    """Drop a file from the system's cache."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def killed_crawl(size):
    """Crawl a generated site, with a kill and a resume in the middle. Then put requests to its file."""
    path, started = new_database(f"generated-{size}"), time.perf_counter()
    with generated_site(size) as (origin, served):
        crawl = ["crawl", f"{origin}/index.html", "--concurrency", 16, "--db", path]
        samples = list(watch(crawl, served, kill_at=size // 2))
        samples += watch(["resume", "--db", path], served, samples[-1].cpu)
    seconds = time.perf_counter() - started
    print_tenths(samples)
    with KnowledgeBase(path) as kb:
        [report] = kb.status()["crawls"]
    assert report["status"] == "finished" and report["pages_crawled"] > size, report
    say("Crawled, killed and resumed", f"{report['pages_crawled']:,} pages in {seconds:,.0f} s")
    say("The file", f"{path.stat().st_size / 1e6:,.0f} MB")
    calls = {name: call for name, call in calls_on(origin).items() if name.startswith(("ask", "grep", "status"))}
    # The file has only the one crawl.
    calls["status, a crawl"] = Call(["status", 1], ("status", {"crawl_id": 1}), None, None)
    print(f"{'Milliseconds':<22}" + "".join(f"{each:>17}{'':8}" for each in ("cold", "warm", "in a session")).rstrip())
    for name, call in calls.items():
        evict(path)
        cold, warm = ({name: command_cost(*call.cli, "--db", path)} for _ in range(2))
        print_rows([[cold], [warm], [fresh_session_costs("python", path, {name: call})]], "seconds")


def print_tenths(samples):
    """The first tenth includes the start, the sixth the resume, and the last all that a crawl does at its end."""
    total = samples[-1].pages
    tenths = [[each for each in samples if min(9, each.pages * 10 // total) == tenth] for tenth in range(10)]
    ends = [Sample(0, 0, 0, 0), *(each[-1] for each in tenths)]
    costs = [1000 * (end.cpu - start.cpu) / (end.pages - start.pages) for start, end in pairwise(ends)]
    say("CPU ms a page, in each tenth", " ".join(f"{each:.2f}" for each in costs))
    say("The last tenth over the first", f"{costs[-1] / costs[0]:.2f}")
    for label, name in (("Peak MB of the largest process", "largest_peak"), ("Peak MB of all together", "together")):
        peaks = [max(getattr(each, name) for each in tenth) for tenth in tenths]
        say(label, f"{max(peaks):.0f}; in each tenth {' '.join(f'{each:.0f}' for each in peaks)}")


def print_rows(columns, clock):
    """A column has the costs by row, for each size. A cell has the time for each size, and the highest peak."""
    for name in dict.fromkeys(name for column in columns for name in column[0]):
        cells = []
        for costs in ([each[name] for each in column if name in each] for column in columns):
            times = " / ".join(f"{1000 * getattr(each, clock):,.0f}" for each in costs)
            cells.append(f"{times:>17} {max(each.megabytes for each in costs):4.0f} MB" if costs else " " * 25)
        print(f"{name:<22}{''.join(cells)}".rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=USUAL_PARTS, help=f"of {' '.join(PARTS)}")
    parser.add_argument("--pages", type=int, nargs="+", default=[2000, 200_000], help="the sizes of the site")
    parser.add_argument("--cpu", dest="clock", action="store_const", const="cpu", default="seconds", help="CPU time")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if "crawl" in options.parts:
        for size in options.pages:
            killed_crawl(size)
    if set(options.parts) == {"crawl"}:
        return
    interfaces = [each for each in INTERFACES if each in options.parts]
    print(f"Milliseconds{' of CPU' * (options.clock == 'cpu')} for {' / '.join(map(str, options.pages))} pages")
    print(" " * 22 + "".join(f"{each:>17}{'':8}" for each in interfaces).rstrip(), flush=True)
    print_rows([[request_costs(each, size) for size in options.pages] for each in interfaces], options.clock)
    for job in (each for each in JOBS if each in options.parts):
        print_rows([[job_costs(job, size) for size in options.pages]], options.clock)


if __name__ == "__main__":
    main()
