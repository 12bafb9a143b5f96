"""Fit the ranker's weights.json and word_frequencies.txt to the tuning questions. Each part uses those before it."""

import argparse
import json
import random
import re
from collections import defaultdict
from statistics import mean
from types import SimpleNamespace
from typing import get_args
from unittest.mock import patch

import numpy as np
from common import (
    TUNING,
    database_of,
    first_calls,
    holds_evidence,
    letters_of,
    questions,
    say,
    wordings_in,
    wordings_of,
)
from regression import Example, fit, yes_or_no
from word_counts import level_of, subject_of, table

from kbstore import KnowledgeBase
from kbstore.core.chunk_ids import document_of, first_chunk
from kbstore.core.config import EXCERPT_CHARS, MAX_RESULTS, SCORE_RATIO
from kbstore.models.embedders import load_embedder
from kbstore.search.ask import quotes_for
from kbstore.search.excerpts.chances import features, mode_of
from kbstore.search.excerpts.quoted import QuotedText
from kbstore.search.ranking.index import MemoryIndex
from kbstore.search.ranking.query import Form, Query
from kbstore.search.ranking.scorer import rank
from kbstore.search.ranking.verdict import WORTH_READING, confidence_of, signals, topicality
from kbstore.search.ranking.weights import FILE, WEIGHTS, WORD_FREQUENCIES_FILE
from kbstore.search.searcher import Searcher, select_sources
from kbstore.search.semantic import SemanticRanker

FORMS = get_args(Form)
# The questions hardly exercise these features, or misjudge them, so they are held near what is wanted of them.
PRIORS = {
    "name": 6,
    "name_spelled": 2.5,
    "name_owner": 6,
    "name_listed": 2.5,
    "literal": 2.5,
    "repeating_page": -3.5,
    "path_spelled": 14,
    "not_a_definition": -4,
    "short": -3,
    "phrase": 2.5,
    "links": -7,
    "imports": -3,
    "tests": -4,
}
# The share of a site's own questions that may get `not_found`, and of `answered` plain-word ones that must be right.
FALSE_ALARMS, PRECISION = 0.04, 0.85
# More signals than these did not improve the model on held-out sites.
ANSWER_SIGNALS = (
    "constant is_name is_keywords is_pasted is_entry other_wordings lead spread missing most_word_pairs".split()
)
# `confidence_of` applies these itself.
RULES = ("is_entry", "is_unseen_member")
ASKED = [q for group in TUNING for kind in ("docs", "code") for q in questions(f"{group}-{kind}")]
ANSWERABLE = [question for question in ASKED if question.get("evidence")]
SITES = list(dict.fromkeys(question["site"] for question in ASKED))


def by_site(asked):
    for site in dict.fromkeys(question["site"] for question in asked):
        with KnowledgeBase(database_of(site)) as kb, kb.database.read() as connection:
            searcher = Searcher(kb.database, connection, select_sources(connection, None))
            yield searcher, [question for question in asked if question["site"] == site]


def labels(question, hits):
    return np.array([holds_evidence(question, [hit.chunk.text]) for hit in hits])


def is_form(ranking):
    return np.array([ranking.wordings[0].query.form == form for form in FORMS])


def scorer():
    """Fit one weight for each feature, and a correction for each form of query, which has a higher penalty."""
    WEIGHTS["scorer"] = defaultdict(lambda: dict.fromkeys(FORMS, 0))
    sites = []
    for searcher, asked in by_site(ANSWERABLE):
        sites.append([])
        for question in asked:
            if (ranking := rank(searcher, Query(question["query"]))).hits:
                rows = np.array([list(hit.features.values()) for hit in ranking.hits])
                sites[-1].append(Example(np.kron([1, *is_form(ranking)], rows), labels(question, ranking.hits)))
    names = list(WEIGHTS["scorer"])
    prior = np.array([PRIORS.get(name, 0) for name in names] + [0] * len(names) * len(FORMS))
    penalties = np.array([5 if name in PRIORS else 0.15 for name in names] + [1.5] * len(names) * len(FORMS))
    held_out = []
    for fold in range(3):
        weights = fit([each for at, site in enumerate(sites) if at % 3 != fold for each in site], prior, penalties)
        examples = (each for site in sites[fold::3] for each in site)
        held_out += [each.is_right[np.argsort(-each.rows @ weights)[:3]].any() for each in examples]
    say("in the best three, on held-out sites", f"{np.mean(held_out):.3f}")
    shared, *corrections = fit([each for site in sites for each in site], prior, penalties).reshape(-1, len(names))
    by_name = (shared + corrections).T.round(2).tolist()
    WEIGHTS["scorer"] = {name: dict(zip(FORMS, row, strict=True)) for name, row in zip(names, by_name, strict=True)}


def sentence_model():
    """Fit the weight of a sentence model's cosine. This needs the extra `semantic`, and takes minutes."""
    WEIGHTS["sentence_model"] = dict.fromkeys(FORMS, 1e-6)
    ranker, examples = SemanticRanker(load_embedder(None)), []
    for searcher, asked in by_site([question for question in ANSWERABLE if question["id"][-1] in "147"]):
        for question in asked:
            ranking = ranker(searcher, Query(question["query"]), [], kinds=["code", "doc"], count=20)
            hits = [hit for hit in ranking.hits if hit.parts["sentence_model"]]
            rows = [
                [hit.score, *(1e6 * hit.parts["sentence_model"] * np.array([1, *is_form(ranking)]))] for hit in hits
            ]
            examples.append(Example(np.array(rows), labels(question, hits)))
    of_score, shared, *corrections = fit(examples, np.zeros(2 + len(FORMS)), np.array([0.1, 0.1, *[5] * len(FORMS)]))
    weights = (max(0, round(float((shared + each) / of_score), 2)) for each in corrections)
    WEIGHTS["sentence_model"] = dict(zip(FORMS, weights, strict=True))


def few_pages(searcher, hits, chooser):
    """Index a few of the documents that a question finds, as a digest or a small folder would hold them."""
    index = MemoryIndex()
    found = {document_of(hit.chunk.id): hit for hit in hits}
    for document, hit in list(found.items())[: chooser.choice([1, 2, 4, 8])]:
        candidates = searcher.load(range(first_chunk(document), first_chunk(document) + 300))
        index.add(hit.location, hit.chunk.kind, [candidate.chunk for candidate in candidates])
    return index


def verdict_cases():
    """Ask each question alone, with its wordings, and on a few pages. Do the same with another site's question."""
    chooser, wordings = random.Random(1), wordings_of("tune")
    for searcher, asked in by_site(ASKED):
        subject = subject_of(asked[0]["site"])
        others = [question for question in ANSWERABLE if not question["site"].startswith(subject)]
        for at, own in enumerate(asked):
            hits = rank(searcher, Query(own["query"])).hits
            is_few = at % 3 == 0 and hits and own.get("evidence")
            for index in [searcher, few_pages(searcher, hits, chooser)] if is_few else [searcher]:
                for question in (own, chooser.choice(others)):
                    given = wordings.get(question["id"], {}) if index is searcher else {}
                    for keys in [[], chooser.choice([["plain"], ["keywords", "expected"]])][: 1 + bool(given)]:
                        ranking = rank(index, Query(question["query"]), [Query(given[key]) for key in keys])
                        if ranking.hits:
                            is_own = question is own and own["kind"] != "offtopic"
                            is_usual = index is searcher and not keys
                            yield case(question, ranking, is_own, own["site"]) | {"is_usual": is_usual}


def unseen_signals(ranking, *sites):
    """Compute the signals with word frequencies that leave out these sites, just as they leave out a user's."""
    others = [site for site in SITES if subject_of(site) not in map(subject_of, sites)]
    levels = {term.stem: level_of(term.stem, others) for matches in ranking.wordings for term in matches.terms}
    with patch("kbstore.search.ranking.weights.rarity_levels", lambda: levels):
        return signals(ranking)


def case(question, ranking, is_own, site):
    ends = np.cumsum([len(hit.chunk.text) for hit in ranking.hits])
    shown = [
        hit.chunk.text[: max(0, 3000 - end + len(hit.chunk.text))] for hit, end in zip(ranking.hits, ends, strict=True)
    ]
    is_answerable = is_own and bool(question.get("evidence"))
    return {
        "signals": unseen_signals(ranking, site, question["site"]),
        "on": site,
        "kind": question["kind"],
        "is_own": is_own,
        "is_answerable": is_answerable,
        "is_hit": is_answerable and holds_evidence(question, shown[:10]),
    }


def logistic(cases, label, names):
    examples = [yes_or_no([each["signals"][name] for name in names], each[label]) for each in cases]
    weights = fit(examples, np.zeros(len(names)), np.full(len(names), 0.05))
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def words():
    WORD_FREQUENCIES_FILE.write_text(table(SITES))


def verdict():
    """The thresholds are set on `tune`, since the older sets avoid their manuals' words on purpose."""
    cases = list(verdict_cases())
    WEIGHTS["on_topic"] = logistic(cases, "is_own", [name for name in cases[0]["signals"] if name not in RULES])
    WEIGHTS["answers"] = logistic([each for each in cases if each["is_own"]], "is_hit", ANSWER_SIGNALS)
    sites = {question["site"] for kind in ("docs", "code") for question in questions(f"tune-{kind}")}
    usual = [each for each in cases if each["is_usual"] and each["on"] in sites]
    usual = [each | {"confidence": confidence_of(each["signals"])} for each in usual]
    usual.sort(key=lambda each: -each["confidence"])
    for each in usual:
        each["topicality"] = topicality(each["signals"]) if each["confidence"] < WORTH_READING else 99
    own = [each["topicality"] for each in usual if each["is_answerable"]]
    least = WEIGHTS["least_on_topic"] = min(0, round(float(np.quantile(own, FALSE_ALARMS, method="lower")), 2))
    say("not_found, other sites' questions", f"{mean(e['topicality'] < least for e in usual if not e['is_own']):.2f}")
    plain = [each for each in usual if each["is_answerable"] and each["kind"] == "question"]
    precisions = np.cumsum([each["is_hit"] for each in plain]) / np.arange(1, len(plain) + 1)
    last = max(np.flatnonzero(precisions >= PRECISION), default=0)
    WEIGHTS["least_answered"] = plain[last]["confidence"]
    say("answered, plain-word questions", f"{(last + 1) / len(plain):.2f}, right for {precisions[last]:.2f}")


def excerpt_example(searcher, question, also):
    """The units that overlap a phrase of the answer are right."""
    ranking = rank(searcher, Query(question["query"]), [Query(each) for each in also])
    request = SimpleNamespace(excerpts=True, max_chars=EXCERPT_CHARS, most_hits=MAX_RESULTS, score_ratio=SCORE_RATIO)
    texts = [text for text in map(QuotedText, quotes_for(searcher, ranking, request)[0]) if text.units]
    if not texts:
        return None
    letters = [letters_of(text.text_of(unit)) for text in texts for unit in text.units]
    ends, is_right = np.cumsum(list(map(len, letters))), np.zeros(len(letters), bool)
    for phrase in map(letters_of, question["evidence"]):
        for found in re.finditer(re.escape(phrase), "".join(letters)):
            is_right[ends.searchsorted(found.start(), "right") : ends.searchsorted(found.end()) + 1] = True
    columns = features(texts, ranking)
    can_be_chosen = np.array([unit.role != "frame" for text in texts for unit in text.units])
    example = Example(np.array(list(columns.values())).T[can_be_chosen], is_right[can_be_chosen])
    return (mode_of(ranking), *columns), example


def excerpts():
    """A model's first calls also count without their wordings, and their keywords as a query of their own."""
    asked = [(question, []) for question in ANSWERABLE]
    for each in (each for each in first_calls("tune") if each["evidence"]):
        asked += [
            (each | {"query": each["call"]["query"]}, wordings_in(each)),
            (each | {"query": each["call"]["keywords"]}, []),
        ]
        asked += [(each, [])] * ("answer" in each)
    by_mode = defaultdict(list)
    for searcher, of_site in by_site([question | {"also": also} for question, also in asked]):
        for key, example in filter(None, (excerpt_example(searcher, each, each["also"]) for each in of_site)):
            by_mode[key].append(example)
    WEIGHTS["excerpts"] = {}
    for (mode, *names), examples in by_mode.items():
        say(f"excerpts, {mode}: among the passages", f"{mean(bool(each.is_right.any()) for each in examples):.3f}")
        weights = fit(examples, np.zeros(len(names)), np.full(len(names), 0.1))
        WEIGHTS["excerpts"][mode] = dict(zip(names, weights.round(2).tolist(), strict=True))


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (scorer, sentence_model, words, verdict, excerpts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=" ".join(PARTS))
    for part in parser.parse_args().parts:
        PARTS[part]()
        FILE.write_text(json.dumps(WEIGHTS, indent=1) + "\n")
