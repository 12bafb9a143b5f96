"""Whole sites: speed beside Scrapy, cost as the file grows, memory, size and refresh."""

import argparse
import json
from itertools import accumulate
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import HERE, KBSTORE, WORK, new_database, nginx, peer, say, store_whole, timed

from kbstore import KnowledgeBase


def scrapy_rate(url):
    with TemporaryDirectory() as folder:
        settings = {"JOBDIR": folder, "CONCURRENT_REQUESTS_PER_DOMAIN": 16, "LOG_LEVEL": "ERROR"}
        settings |= {"TELNETCONSOLE_ENABLED": 0, "REMOTE_CONTROL_ENABLED": 0}
        options = [f"--set={name}={value}" for name, value in settings.items()]
        output = Path(folder, "pages.jsonl")
        run = timed(
            peer("scrapy"), "runspider", HERE / "peers/scrapy_spider.py", "-a", f"url={url}", "-O", output, *options
        )
        return len(output.read_bytes().splitlines()) / run.seconds


def against_scrapy(site, repeats):
    ours, theirs = [], []
    with nginx(site) as url:
        for _ in range(repeats):
            path = new_database("speed")
            run = timed(*KBSTORE, "crawl", url, "--concurrency", 16, "--json", "--db", path)
            ours.append(json.loads(run.output)["pages_crawled"] / run.seconds)
            theirs.append(scrapy_rate(url))
        say(
            f"{site}: pages a second",
            f"{median(ours):.0f}, Scrapy {median(theirs):.0f}: {median(ours) / median(theirs):.1f}x",
        )
        with KnowledgeBase(path) as kb:
            [[markdown]] = [row.values() for row in kb.sql("SELECT sum(length(CAST(content AS BLOB))) FROM pages")]
            say(f"{site}: file size", f"{path.stat().st_size / markdown:.2f}x its Markdown")
            seconds = timed(*KBSTORE, "refresh", "--concurrency", 16, "--db", path).seconds
            bodies = kb.sql("SELECT url FROM fetches WHERE crawl_id = 2 AND status = 200")
            say(f"{site}: unchanged refresh", f"{len(bodies)} bodies, {seconds:.1f} s")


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


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=["postgres", "python", "large"])
parser.add_argument("--repeats", type=int, default=3)
arguments = parser.parse_args()
for part in arguments.parts:
    at_scale() if part == "large" else against_scrapy(part, arguments.repeats)
