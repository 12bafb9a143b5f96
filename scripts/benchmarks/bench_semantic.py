"""Meaning: hits before and after `embed`, the cost of a hybrid `ask`, and the embedding strategy."""

import argparse
import shutil
from functools import cache, partial
from statistics import median

from answering import answers, old_answers
from common import KBSTORE, WORK, answerable, database_of, questions, report_hits, say, timed, times_of
from digests import report, run_digests, with_kbstore

from kbstore import KnowledgeBase


@cache
def embedded(site):
    """A copy with all vectors, kept between runs."""
    path = WORK / "db" / f"{site}-embedded.db"
    if not path.exists():
        shutil.copy(database_of(site), path)
    run = timed(*KBSTORE, "embed", "--db", path, watch=True)
    say(f"embed, {site}", f"{run.seconds:.0f} s, {run.megabytes:.0f} MB; {run.output.strip()}")
    return path


def hits(label, method, path_of):
    for kind in ("docs", "code"):
        asked = [question for question in answerable(f"{arguments.set}-{kind}") if question["kind"] in arguments.kinds]
        asked = asked[:: arguments.every]
        replies = method([(path_of(q["site"]), q["query"], {"max_chars": 3000, "semantic": True}) for q in asked])
        report_hits(f"{kind}: {label}", asked, replies)
        say("", ", ".join(f"{median(reply[key] for reply in replies):.0f} {key}" for key in ("ms", "cpu_ms")))


def before():
    hits("--semantic", answers, database_of)


def old():
    hits("--semantic, 0.2.0", old_answers, partial(database_of, is_old=True))


def after():
    """Takes an hour or more, for the deep sites."""
    hits("after embed", answers, embedded)


def speed():
    queries = [question["query"] for question in answerable("dev-docs") if question["site"] == "postgres"]
    with KnowledgeBase(embedded("postgres")) as kb:
        for _ in range(2):
            lexical, hybrid = (median(times_of(partial(kb.ask, semantic=on), queries)) for on in (False, None))
    cold = timed(*KBSTORE, "ask", queries[0], "--db", embedded("postgres"), watch=True)
    say("warm hybrid ask, postgres", f"{hybrid:.1f} ms, lexical {lexical:.1f} ms: {hybrid / lexical:.1f}x")
    say("cold hybrid ask, postgres", f"{cold.seconds:.1f} s, {cold.megabytes:.0f} MB")


def strategy():
    for name in ("evidence", "embedding"):
        outcomes = run_digests(partial(with_kbstore, strategy=name), questions("dev-docs")[:: arguments.every])
        report(name, outcomes)
        report(f"{name}, sentences", [each for each in outcomes if each.question["kind"] == "question"])


PARTS = {part.__name__: part for part in (before, old, after, speed, strategy)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
parser.add_argument("--set", default="tune", choices=["dev", "tune", "report"])
parser.add_argument("--kinds", nargs="+", default=["question", "pasted", "keywords", "symbol"])
parser.add_argument("--every", type=int, default=1, metavar="N", help="ask only every Nth question")
arguments = parser.parse_args()
for part in arguments.parts:
    PARTS[part]()
