"""`digest`: reach, honesty, requests and time beside Crawl4AI, and cost as a digest grows."""

import argparse
import asyncio
from statistics import mean

from common import new_database, nginx, questions, say
from digests import report, run_digests, with_crawl4ai, with_kbstore

from kbstore import AdaptiveConfig, AdaptiveCrawler, KnowledgeBase


def quality():
    for name in arguments.sets:
        asked = questions(f"{name}-docs")
        report(f"{name}: kbstore", run_digests(with_kbstore, asked))
        report(f"{name}: kbstore, search indexes hidden", run_digests(with_kbstore, asked, hide_indexes=True))


def peer():
    asked = questions("dev-docs")[:: arguments.every]
    for delay in (0, 0.05):
        ours, theirs = (run_digests(digest, asked, delay) for digest in (with_kbstore, with_crawl4ai))
        report(f"{len(asked)} questions, +{delay * 1000:.0f} ms: kbstore", ours)
        report(f"{len(asked)} questions, +{delay * 1000:.0f} ms: Crawl4AI", theirs)
        share = sum(each.seconds for each in ours) / sum(each.seconds for each in theirs)
        say("", f"kbstore takes {share:.2f} of its time")


def growth():
    never_stop = {"confidence_threshold": 1, "min_gain_threshold": 0, "saturation_threshold": 1}
    for strategy in ("evidence", "statistical"):
        with nginx("postgres") as url, KnowledgeBase(new_database("growth")) as kb:
            config = AdaptiveConfig(strategy=strategy, max_pages=500, **never_stop)
            asyncio.run(AdaptiveCrawler(kb, config).digest(url, "replication slot of a zebra"))
            rounds = kb.sql(
                "SELECT (julianday(committed_at) - lag(julianday(committed_at)) OVER (ORDER BY number)) "
                "* 864e5 / pages AS cost FROM rounds WHERE pages"
            )
        costs = [row["cost"] for row in rounds[1:]]
        early, late = mean(costs[: len(costs) // 5]), mean(costs[-len(costs) // 5 :])
        say(f"500 pages, {strategy}: ms a page", f"first fifth {early:.1f}, last {late:.1f}: {late / early:.2f}x")


PARTS = {part.__name__: part for part in (quality, peer, growth)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
parser.add_argument("--sets", nargs="+", default=["dev", "fresh"], help="dev, wider or fresh")
parser.add_argument("--every", type=int, default=1, help="give Crawl4AI, which is slow, only every Nth question")
arguments = parser.parse_args()
for part in arguments.parts:
    PARTS[part]()
