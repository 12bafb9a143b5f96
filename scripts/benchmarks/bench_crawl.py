"""Whole sites: speed beside Scrapy and release 0.2.0, pacing, cost as the file grows, memory, size and refresh."""

import argparse
import json
import sys
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from urllib.parse import urljoin
from urllib.request import urlopen

from common import (
    HERE,
    KBSTORE,
    SITES,
    WORK,
    folder_of,
    free_port,
    last_release,
    new_database,
    nginx,
    peer,
    running,
    say,
    start_page,
    store_whole,
    timed,
)

from kbstore import KnowledgeBase

IN_FLIGHT = 16
DELAY = 0.05


def scrapy_rate(url, *, is_resumable=False, **settings):
    with TemporaryDirectory() as folder:
        settings |= {"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": 0, "REMOTE_CONTROL_ENABLED": 0}
        if is_resumable:
            settings["JOBDIR"] = folder
        options = [f"--set={name}={value}" for name, value in settings.items()]
        output = Path(folder, "pages.jsonl")
        run = timed(
            peer("scrapy"), "runspider", HERE / "peers/scrapy_spider.py", "-a", f"url={url}", "-O", output, *options
        )
        return len(output.read_bytes().splitlines()) / run.seconds


def kbstore_rate(program, name, url, *options):
    run = timed(*program, "crawl", url, *options, "--json", "--db", new_database(name))
    return json.loads(run.output)["pages_crawled"] / run.seconds


def race(label, url, repeats):
    """The three take turns."""
    old = [*last_release(), "-m", "kbstore"]
    runs = [
        (
            kbstore_rate(KBSTORE, "speed", url, "--concurrency", IN_FLIGHT),
            kbstore_rate(old, "speed-old", url, "--concurrency", IN_FLIGHT),
            scrapy_rate(url, is_resumable=True, CONCURRENT_REQUESTS_PER_DOMAIN=IN_FLIGHT),
        )
        for _ in range(repeats)
    ]
    ours, first, theirs = map(median, zip(*runs, strict=True))
    say(
        f"{label}: pages a second",
        f"{ours:.0f}, Scrapy {theirs:.0f}: {ours / theirs:.2f}x (0.2.0: {first:.0f}, {first / theirs:.2f}x)",
    )


def against_scrapy(site, repeats):
    path = WORK / "db/speed.db"
    with nginx(site) as url:
        race(site, url, repeats)
        with KnowledgeBase(path) as kb:
            [[markdown]] = [row.values() for row in kb.sql("SELECT sum(length(CAST(content AS BLOB))) FROM pages")]
            say(f"{site}: file size", f"{path.stat().st_size / markdown:.2f}x its Markdown")
            seconds = timed(*KBSTORE, "refresh", "--concurrency", IN_FLIGHT, "--db", path).seconds
            bodies = kb.sql("SELECT url FROM fetches WHERE crawl_id = 2 AND status = 200")
            say(f"{site}: unchanged refresh", f"{len(bodies)} bodies, {seconds:.1f} s")


@contextmanager
def slow_server(site, *options):
    """Yield the site's start URL."""
    port = free_port()
    with running([sys.executable, HERE / "slow_server.py", folder_of(site), port, DELAY, *options], port):
        yield f"http://127.0.0.1:{port}/{start_page(site)}"


def behind_a_cache():
    """Once is enough, since most of the time is spent waiting."""
    for site in arguments.cached_sites:
        with slow_server(site, "--cached", 1) as url:
            ours = kbstore_rate(KBSTORE, "speed", url)
            theirs = scrapy_rate(url, CONCURRENT_REQUESTS_PER_DOMAIN=8)
        say(f"{site}, cached: pages a second", f"{ours:.0f}, Scrapy {theirs:.0f}: {ours / theirs:.2f}x")


def requests_seen(pages, *options):
    """The server's log of a crawl on default settings."""
    with slow_server("postgres", *options) as url:
        kbstore_rate(KBSTORE, "speed", url, "--max-pages", pages)
        with urlopen(urljoin(url, "/-/log")) as log:
            return json.load(log)


def with_three_workers():
    slow = quantiles([each["delay"] for each in requests_seen(400, "--workers", 3)], n=10)[-1]
    say("three workers: 90th-percentile delay", f"{slow * 1000:.0f} ms: {slow / DELAY:.2f}x its delay when idle")


def on_read_the_docs():
    seen = requests_seen(80, "--read-the-docs", "--cached", 0.7)
    times = [each["at"] for each in seen if not each["is_cached"]]
    most = max(sum(start <= at < start + 1 for at in times) for start in times)
    overall = len(seen) / (seen[-1]["at"] - seen[0]["at"])
    say("Read the Docs: requests a second", f"at most {most} uncached; {overall:.1f} in all")


def at_scale():
    run = store_whole("rust")
    with KnowledgeBase(WORK / "db/rust.db") as kb:
        rounds = kb.sql(
            "SELECT (julianday(committed_at) - julianday(started_at)) * 86400 AS at, total(length) AS size "
            "FROM rounds r JOIN crawls c ON c.id = r.crawl_id JOIN crawl_pages p ON p.round = r.number "
            "JOIN urls u ON u.id = url_id JOIN documents d ON d.id = document_id GROUP BY r.number"
        )
    sizes = list(accumulate(row["size"] / 1e6 for row in rounds))
    first, last = (next(at for at, size in enumerate(sizes) if size >= share * sizes[-1]) for share in (0.1, 0.9))
    early = rounds[first]["at"] / sizes[first]
    late = (rounds[-1]["at"] - rounds[last - 1]["at"]) / (sizes[-1] - sizes[last - 1])
    say(
        "large: crawl",
        f"{json.loads(run.output)['pages_crawled']:,} pages in {run.seconds:.0f} s, {run.megabytes:.0f} MB",
    )
    again = timed(*KBSTORE, "reindex", "--db", WORK / "db/rust.db", watch=True)
    say("large: reindex", f"{again.seconds:.0f} s, {again.megabytes:.0f} MB")
    say("large: seconds a MB of Markdown", f"first tenth {early:.2f}, last {late:.2f}: {late / early:.2f}x")


PARTS = {"cached": behind_a_cache, "workers": with_three_workers, "readthedocs": on_read_the_docs, "large": at_scale}
sites = [name for name in SITES if start_page(name)]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "parts",
    nargs="*",
    default=["postgres", "python", "django", *PARTS],
    help=f"{', '.join(PARTS)}, or a site: {', '.join(sites)}",
)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument(
    "--cached-sites", nargs="+", choices=sites, default=["postgres", "python", "django"], metavar="SITE"
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - {*PARTS, *sites}:
    parser.error(f"there is no part named {min(unknown)}")
for part in arguments.parts:
    if part in PARTS:
        PARTS[part]()
    else:
        against_scrapy(part, arguments.repeats)
