"""`digest`: reach, honesty and requests beside release 0.2.0, time beside Crawl4AI, and cost as a digest grows."""

import argparse
import asyncio
from functools import partial
from statistics import mean

from common import new_database, nginx, questions, say
from digests import report, run_digests, run_old_digests, with_crawl4ai, with_kbstore, with_wordings

from kbstore import AdaptiveConfig, AdaptiveCrawler, KnowledgeBase

METHODS = {"kbstore": partial(run_digests, with_kbstore), "0.2.0": run_old_digests}


def compare(label, asked):
    for name in arguments.methods:
        report(f"{label}: {name}", METHODS[name](asked[:: arguments.every], hide_indexes=arguments.hide_indexes))


def alone():
    for name in arguments.sets:
        compare(f"{name}, the question alone", questions(f"{name}-docs"))


def worded():
    for name in arguments.sets:
        compare(f"{name}, with keywords and expected", with_wordings(name))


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


PARTS = {part.__name__: part for part in (alone, worded, peer, growth)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
parser.add_argument(
    "--sets",
    nargs="+",
    default=["report"],
    help="report, aside, tune, home or deep; for `alone` also dev, wider or fresh",
)
parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=list(METHODS))
parser.add_argument("--hide-indexes", action="store_true", help="serve no search index")
parser.add_argument("--every", type=int, default=1, help="ask only every Nth question")
arguments = parser.parse_args()
for part in arguments.parts:
    PARTS[part]()
