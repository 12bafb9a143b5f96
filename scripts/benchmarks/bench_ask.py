"""`ask`: hits and speed beside the baselines, cold start, and snapshots."""

import argparse
import sys
import sysconfig
from functools import cache
from statistics import median, quantiles

from baselines import BUDGET, crawl4ai_method, documents_of, plain_fts
from common import KBSTORE, answerable, database_of, new_database, passage_texts, report_hits, say, timed, times_of

from kbstore import KnowledgeBase


@cache
def opened(site):
    return KnowledgeBase(database_of(site))


def ask(site, query):
    return passage_texts(opened(site).ask(query, max_chars=BUDGET, semantic=False))


@cache
def documents(site):
    return documents_of(opened(site))


def their_method(site, query):
    return crawl4ai_method(documents(site), site.endswith("-src"), query)


def hits():
    for name in (f"{group}-{kind}" for group in ("dev", "wider", "fresh") for kind in ("docs", "code")):
        methods = {"kbstore": ask, "plain FTS5": lambda site, query: plain_fts(opened(site))(query)}
        methods |= {"Crawl4AI's method": their_method} if name.startswith("dev") else {}
        for label, method in methods.items():
            report_hits(f"{name}: {label}", answerable(name), lambda q, method=method: method(q["site"], q["query"]))


def warm():
    asked = answerable("dev-docs") + answerable("dev-code")
    for site in ("scrapy-src", "scrapy", "postgres"):
        queries = [question["query"] for question in asked if question["site"] == site]
        # Warmed by other questions, so that no timed one has been asked before.
        times_of(lambda q, site=site: ask(site, q["query"]), [q for q in asked if q["site"] != site])
        ours = median(times_of(lambda query, site=site: ask(site, query), queries))
        theirs = median(times_of(lambda query, site=site: their_method(site, query), queries[::3]))
        size = sum(map(len, documents(site))) / 1e3
        result = f"{ours:.1f} ms, Crawl4AI's method {theirs:.0f} ms: {theirs / ours:.0f}x"
        say(f"warm, {site} ({size:,.0f} kB)", result)


def large():
    sentences = [
        each["query"] for each in answerable("dev-docs") + answerable("wider-docs") if each["kind"] == "question"
    ]
    methods = (lambda query: ask("rust", query), plain_fts(opened("large")))
    ours, theirs = (quantiles(times_of(method, sentences), n=20)[-1] for method in methods)
    say("large, 95th percentile", f"{ours:.0f} ms, plain FTS5 {theirs:.0f} ms: {ours / theirs:.2f} of it")


def cold():
    for site in ("scrapy", "rust"):
        commands = (
            [*KBSTORE, "ask", "How do I read a file line by line?", "--no-semantic", "--db", database_of(site)],
            [sys.executable, "-c", "import click, sqlalchemy, rank_bm25"],
        )
        ours, floor = map(
            median, zip(*([timed(*command).seconds for command in commands] for _ in range(15)), strict=True)
        )
        say(f"cold, {site}", f"{1000 * ours:.0f} ms, the imports alone {1000 * floor:.0f} ms: {ours / floor:.2f}x")


def snapshot():
    command = [*KBSTORE, "snapshot", sysconfig.get_path("stdlib"), "--db", new_database("stdlib")]
    first, again = timed(*command, watch=True), timed(*command)
    say(
        "snapshot of the standard library",
        f"{first.seconds:.1f} s, {first.megabytes:.0f} MB; {first.output.splitlines()[0]}",
    )
    say("again, unchanged", f"{again.seconds:.1f} s: {again.seconds / first.seconds:.2f} of it")


PARTS = {part.__name__: part for part in (warm, hits, large, cold, snapshot)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
for part in parser.parse_args().parts:
    PARTS[part]()
