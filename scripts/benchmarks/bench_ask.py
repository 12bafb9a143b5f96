"""`ask` beside release 0.2.0 and bm25s: hits, other wordings, the verdict, speed and snapshots."""

import argparse
import random
import sysconfig
from pathlib import Path
from statistics import mean, median

from answering import METHODS, answers
from common import (
    KBSTORE,
    answerable,
    database_of,
    first_calls,
    last_release,
    new_database,
    questions,
    report_hits,
    say,
    timed,
    wordings_in,
    wordings_of,
)
from people import ndcg, people_database, people_questions

SMALL = {"max_chars": 3000}


def asked_of(kind):
    return answerable(f"{arguments.set}-{kind}")


def hits():
    for kind in ("docs", "code"):
        for label, (method, is_old) in METHODS.items():
            requests = [(database_of(q["site"], is_old=is_old), q["query"], SMALL) for q in asked_of(kind)]
            report_hits(f"{kind}: {label}", asked_of(kind), method(requests))


def excerpts():
    """With the sentence model, as by default where it is installed, only the questions in plain words can differ."""
    for kind in ("docs", "code"):
        plain = [question for question in asked_of(kind) if question["kind"] == "question"]
        for label, asked, semantic in (("no model", asked_of(kind), False), ("the model", plain, None)):
            options = SMALL | {"excerpts": True, "semantic": semantic}
            replies = answers([(database_of(q["site"]), q["query"], options) for q in asked])
            report_hits(f"{kind}: excerpts, {label}", asked, replies)


def wordings():
    """Wrong ones are those of another question about the same site."""
    given, chooser = wordings_of(arguments.set), random.Random(1)

    def of_another(question):
        return chooser.choice(
            [w for w in given.values() if w["site"] == question["site"] and w["id"] != question["id"]]
        )

    for kind in ("docs", "code"):
        asked = [question for question in asked_of(kind) if question["id"] in given and question["kind"] == "question"]
        for keys, is_wrong in (("keywords expected", False), ("plain", False), ("keywords expected", True)):
            rows = [of_another(question) if is_wrong else given[question["id"]] for question in asked]
            options = [SMALL | {"also": [row[key] for key in keys.split()]} for row in rows]
            requests = [(database_of(q["site"]), q["query"], each) for q, each in zip(asked, options, strict=True)]
            for label in sorted(METHODS.keys() - {"0.2.0"}):
                report_hits(f"{kind}, {'wrong ' * is_wrong}{keys}: {label}", asked, METHODS[label][0](requests))


def verdict():
    def share(verdict, replies):
        return f"{mean(reply['verdict'] == verdict for reply in replies):.2f}"

    for kind in ("docs", "code"):
        asked, chooser = asked_of(kind), random.Random(1)
        own = answers([(database_of(q["site"]), q["query"], SMALL) for q in asked])
        others = [chooser.choice([other for other in asked if other["site"] != q["site"]]) for q in asked]
        foreign = answers([(database_of(q["site"]), o["query"], SMALL) for q, o in zip(asked, others, strict=True)])
        say(
            f"{kind}: not_found", f"{share('not_found', foreign)} of other sites', {share('not_found', own)} of its own"
        )
        near = [question for question in questions(f"{arguments.set}-{kind}") if question["kind"] == "nearmiss"]
        if near := answers([(database_of(q["site"]), q["query"], SMALL) for q in near]):
            say(f"{kind}: answered", f"{share('answered', near)} of the near misses")
        plain = [
            (question, reply) for question, reply in zip(asked, own, strict=True) if question["kind"] == "question"
        ]
        say(f"{kind}: answered", f"{share('answered', [reply for _, reply in plain])} of the plain-word questions")
        if sure := [(question, reply) for question, reply in plain if reply["verdict"] == "answered"]:
            report_hits(f"{kind}: of those", *zip(*sure, strict=True))


def people():
    if not arguments.people:
        return say("people", "left out: give --people FOLDER")
    asked, wide = people_questions(arguments.people), {"score_ratio": 0, "max_results": 50, "max_chars": 10**6}
    asked.sort(key=lambda question: question["site"])
    for label, (method, is_old) in METHODS.items():
        replies = method([(people_database(q["site"], is_old=is_old), q["query"], wide) for q in asked])
        gains = {question["kind"]: [] for question in asked}
        for question, reply in zip(asked, replies, strict=True):
            gains[question["kind"]].append(ndcg(question, [passage["location"] for passage in reply["passages"]]))
        each = ", ".join(f"{name} {mean(values):.3f}" for name, values in gains.items())
        say(f"people: {label}", f"nDCG@10 {mean(map(mean, gains.values())):.3f} ({each})")
    return None


def warm():
    """Warmed by other questions, so that no timed one has been asked before."""
    warming = [(q["query"], {}) for q in answerable("wider-docs") + answerable("fresh-docs")]
    alone = [(q["query"], {}) for q in answerable("dev-docs") + answerable("tune-docs")]
    worded = [(q["call"]["query"], {"also": wordings_in(q)}) for q in first_calls("tune")]
    for site, how, asked in (
        ("postgres", "alone", alone),
        ("postgres", "with wordings", worded),
        ("wx", "alone", alone),
    ):
        times = {}
        for label, (method, is_old) in METHODS.items():
            replies = method([(database_of(site, is_old=is_old), *each) for each in warming + asked])
            times[label] = median(reply["ms"] for reply in replies[len(warming) :])
        say(f"warm, {site}, {how}", ", ".join(f"{name} {ms:.2f} ms" for name, ms in times.items()))


def cold():
    for site in ("scrapy", "wx"):
        commands = (
            [*KBSTORE, "ask", "Request", "--db", database_of(site)],
            [*last_release(), "-m", "kbstore", "ask", "Request", "--db", database_of(site, is_old=True)],
            [*KBSTORE, "ask", "How do I read a file line by line?", "--db", database_of(site)],
        )
        runs = ([timed(*command).seconds for command in commands] for _ in range(9))
        name, old, plain = (1000 * median(each) for each in zip(*runs, strict=True))
        say(f"cold, {site}", f"a name {name:.0f} ms (0.2.0: {old:.0f} ms); plain words, with the model {plain:.0f} ms")


def snapshot():
    command = [*KBSTORE, "snapshot", sysconfig.get_path("stdlib"), "--db", new_database("stdlib")]
    first, again = timed(*command, watch=True), timed(*command)
    say(
        "snapshot of the standard library",
        f"{first.seconds:.1f} s, {first.megabytes:.0f} MB; {first.output.splitlines()[0]}",
    )
    say("again, unchanged", f"{again.seconds:.1f} s: {again.seconds / first.seconds:.2f} of it")


PARTS = {part.__name__: part for part in (hits, excerpts, wordings, verdict, people, warm, cold, snapshot)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
parser.add_argument("--set", default="tune", choices=["tune", "report"], help="`report` is for final figures alone")
parser.add_argument("--people", type=Path, metavar="FOLDER", help="question sets that people wrote: see people.py")
parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=list(METHODS))
arguments = parser.parse_args()
METHODS = {label: METHODS[label] for label in arguments.methods}
for part in arguments.parts:
    PARTS[part]()
