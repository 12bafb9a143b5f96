"""`ask` and `digest` on German, French and Russian manuals."""

import argparse

from answering import answers
from common import LANGUAGES, database_of, holds_evidence, questions, say
from digests import measures, run_digests, with_kbstore


def asked_in(language):
    return [each for each in questions(f"{arguments.set}-languages") if each["site"].endswith(f"-{language}")]


def replies_to(asked, **options):
    return answers([(database_of(q["site"]), q["query"], {"max_chars": 3000} | options) for q in asked])


def is_hit(question, reply):
    return holds_evidence(question, [passage["text"] for passage in reply["passages"]])


def count(flags):
    flags = list(flags)
    return f"{sum(flags)} of {len(flags)}"


def ask():
    """The sentence model is used as it is by default, if it is installed."""
    for language in LANGUAGES:
        asked = asked_in(language)
        rows = list(zip(asked, replies_to(asked, semantic=None), strict=True))
        for kind in ("inflected", "question"):
            own = [(question, reply) for question, reply in rows if question["kind"] == kind]
            excerpts = replies_to([question for question, _ in own], excerpts=True)
            shown = count(is_hit(question, reply) for (question, _), reply in zip(own, excerpts, strict=True))
            say(f"{language}: {kind}", f"hit {count(is_hit(*row) for row in own)}, in excerpts {shown}")
        false = count(reply["verdict"] == "not_found" for question, reply in rows if question["evidence"])
        right = count(reply["verdict"] == "not_found" for question, reply in rows if question["kind"] == "offtopic")
        say(f"{language}: not_found", f"{false} answerable, {right} off the subject")
        sure = [(question, reply) for question, reply in rows if reply["verdict"] == "answered"]
        absent = sum(not question["evidence"] for question, _ in sure)
        say(f"{language}: answered", f"{count(not is_hit(*row) for row in sure)} wrong, {absent} with no answer")


def digest():
    """Each manual is small, so a digest may read only a few of its pages."""
    for language in LANGUAGES:
        asked = [each for each in asked_in(language) if each["kind"] != "offtopic"][:: arguments.every]
        outcomes = run_digests(lambda url, question: with_kbstore(url, question, max_pages=6), asked)
        say(f"{language}: digest", measures(outcomes))


PARTS = {part.__name__: part for part in (ask, digest)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
parser.add_argument("--set", default="tune", choices=["tune", "aside"], help="`aside` is for final figures alone")
parser.add_argument("--every", type=int, default=1, help="digest only one question in so many")
arguments = parser.parse_args()
for part in arguments.parts:
    PARTS[part]()
