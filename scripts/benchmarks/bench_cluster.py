"""The coordinator's CPU for each page of a crawl on Dask, and so the rate at which it becomes the limit."""

import json
import sys
from contextlib import ExitStack

from common import free_port, running, say, store_whole

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

with ExitStack() as cluster:
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    cluster.enter_context(running([*DASK, "scheduler", "--port", port, *LOCAL], port))
    for _ in range(2):
        cluster.enter_context(running([*DASK, "worker", address, "--no-nanny", "--nthreads", 1, *LOCAL]))
    for site in ("postgres", "python"):
        start_up, whole = (
            store_whole(site, "cluster", "--cluster", address, *more) for more in (["--max-pages", 1], [])
        )
        pages = json.loads(whole.output)["pages_crawled"]
        cpu = (whole.own_cpu - start_up.own_cpu) / pages
        say(
            f"{site}: {pages} pages in {whole.seconds:.1f} s",
            f"{1000 * cpu:.1f} ms of CPU a page: {1 / cpu:.0f} pages a second",
        )
