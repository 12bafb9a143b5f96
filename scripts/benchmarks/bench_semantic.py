"""Meaning: hits before and after `embed`, the cost of a hybrid `ask`, and the embedding strategy."""

import argparse
import shutil
from functools import cache, partial
from statistics import median

from baselines import BUDGET
from common import KBSTORE, WORK, answerable, database_of, passage_texts, questions, report_hits, say, timed, times_of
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


def hits(label, path_of):
    opened = cache(lambda site: KnowledgeBase(path_of(site)))

    def answer(question):
        return passage_texts(opened(question["site"]).ask(question["query"], max_chars=BUDGET, semantic=True))

    for name in ("dev-docs", "dev-code"):
        report_hits(f"{name}: {label}", answerable(name), answer)


def before():
    hits("--semantic, before embed", database_of)


def after():
    hits("after embed", embedded)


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
        outcomes = run_digests(partial(with_kbstore, strategy=name), questions("dev-docs"))
        report(name, outcomes)
        report(f"{name}, sentences", [each for each in outcomes if each.question["kind"] == "question"])


PARTS = {part.__name__: part for part in (before, after, speed, strategy)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
for part in parser.parse_args().parts:
    PARTS[part]()
