"""Whole sites: speed beside Scrapy and release 0.2.0, cost as the file grows, memory, size and refresh."""

import argparse
import json
import sys
from itertools import accumulate
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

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


def scrapy_rate(url, in_flight):
    with TemporaryDirectory() as folder:
        settings = {"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": 0, "REMOTE_CONTROL_ENABLED": 0}
        if in_flight:
            settings |= {"JOBDIR": folder, "CONCURRENT_REQUESTS_PER_DOMAIN": in_flight}
        options = [f"--set={name}={value}" for name, value in settings.items()]
        output = Path(folder, "pages.jsonl")
        run = timed(
            peer("scrapy"), "runspider", HERE / "peers/scrapy_spider.py", "-a", f"url={url}", "-O", output, *options
        )
        return len(output.read_bytes().splitlines()) / run.seconds


def kbstore_rate(program, name, url, in_flight):
    options = ["--concurrency", in_flight] if in_flight else []
    run = timed(*program, "crawl", url, *options, "--json", "--db", new_database(name))
    return json.loads(run.output)["pages_crawled"] / run.seconds


def race(label, url, repeats, in_flight=None):
    """The three take turns. Without `in_flight`, each has its default settings."""
    old = [*last_release(), "-m", "kbstore"]
    runs = [
        (
            kbstore_rate(KBSTORE, "speed", url, in_flight),
            kbstore_rate(old, "speed-old", url, in_flight),
            scrapy_rate(url, in_flight),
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
        race(site, url, repeats, IN_FLIGHT)
        with KnowledgeBase(path) as kb:
            [[markdown]] = [row.values() for row in kb.sql("SELECT sum(length(CAST(content AS BLOB))) FROM pages")]
            say(f"{site}: file size", f"{path.stat().st_size / markdown:.2f}x its Markdown")
            seconds = timed(*KBSTORE, "refresh", "--concurrency", IN_FLIGHT, "--db", path).seconds
            bodies = kb.sql("SELECT url FROM fetches WHERE crawl_id = 2 AND status = 200")
            say(f"{site}: unchanged refresh", f"{len(bodies)} bodies, {seconds:.1f} s")


def with_delay(site):
    """Once is enough, since most of the time is spent waiting."""
    port = free_port()
    with running([sys.executable, HERE / "slow_server.py", folder_of(site), port, DELAY, False], port):
        race(f"{site}, {DELAY * 1000:.0f} ms, defaults", f"http://127.0.0.1:{port}/{start_page(site)}", 1)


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


sites = [name for name in SITES if start_page(name)]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "parts",
    nargs="*",
    default=["postgres", "python", "django", "slow", "large"],
    help=f"slow, large, or a site: {', '.join(sites)}",
)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--slow-site", choices=sites, default="postgres", metavar="SITE")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - {"slow", "large", *sites}:
    parser.error(f"there is no part named {min(unknown)}")
for part in arguments.parts:
    if part == "large":
        at_scale()
    elif part == "slow":
        with_delay(arguments.slow_site)
    else:
        against_scrapy(part, arguments.repeats)
