"""Fit the weights by which a digest chooses links and judges passages, on simulated digests of the tuning sets."""

import argparse
import asyncio
import json
from typing import NamedTuple

import numpy as np
from common import SITES, TUNING, questions, say
from digests import Outcome, is_reached, is_shown, report, with_wordings
from regression import Example, fit, yes_or_no
from simulation import Simulation, linkers, page_at, path_in

from kbstore.crawl.strategies.estimate import FILE, WEIGHTS

# A round's example has the best links by each model, and a sample that stands for the rest.
BEST, SAMPLE = 40, 40
LAYERS = {
    "coverage": ["best_score", "best_coverage", "best_meaning", "best_heading", "most_meaning", "missing"],
    "consistency": ["lead", "wide_spread", "passages_read", "other_wordings", "best_place_meaning"],
    "saturation": ["page_margin", "page_front"],
}
# `CAUTION` is subtracted from the fitted points, so that a wrong "sufficient" stays rare on other sites too.
# Wordings that agree are seldom wrong, so they win some of it back.
CAUTION, TRUST_IN_WORDINGS = 0.7, 0.3


class Round(NamedTuple):
    outcome: Outcome
    stop_reason: str | None
    signals: dict | None
    answer: Example | None
    path: Example | None


def example(estimate, is_open, is_right, *, has_no_page_row):
    """Build an example from a sample of the open links. Its last column, whose weight is 1, corrects for sampling."""
    is_chosen = is_right & is_open
    for chances in (estimate.answer_chance, estimate.path_chance):
        is_chosen[np.argsort(-chances)[:BEST]] = True
    chosen, rest = np.flatnonzero(is_chosen & is_open), np.flatnonzero(is_open & ~is_chosen)
    sample = np.random.default_rng(0).permutation(rest)[:SAMPLE]
    rows = np.concatenate([chosen, sample])
    offsets = np.repeat([0, np.log(max(1, len(rest) / SAMPLE))], [len(chosen), len(sample)])
    features = [estimate.features[name][rows] for name in WEIGHTS["answer"]]
    table, is_right = (
        np.column_stack([*features, np.zeros((len(rows), len(estimate.crawl_features))), offsets]),
        is_right[rows],
    )
    if has_no_page_row:
        table = np.vstack([table, [*[0] * len(features), *estimate.crawl_features.values(), 0]])
        is_right = np.append(is_right, not is_right.any())
    return Example(table.astype(np.float32), is_right)


def link_examples(run, question, paths):
    """Label the links that hold the answer and, unless one is in the top three, those fewest clicks from it."""
    is_open, (estimate, *_) = run.strategy.frontier()
    paths += [path_in(run.site, url) for url in run.strategy.table.urls[len(paths) :]]
    targets = set(question.get("pages", ()))
    is_right = np.array([path in targets for path in paths], bool) & is_open
    answer = example(estimate, is_open, is_right, has_no_page_row=True)
    for _ in range(0 if is_right[np.argsort(-estimate.answer_chance)[:3]].any() else 3):
        targets = {linker for path in targets for linker in linkers(run.site).get(path, ())}
        if (is_right := np.array([path in targets for path in paths], bool) & is_open).any():
            return answer, example(estimate, is_open, is_right, has_no_page_row=False) if is_right.sum() < 100 else None
    return answer, None


async def simulate(question, has_maps):
    run, rounds, paths, reached, seen = Simulation(question, has_maps=has_maps), [], [], False, 0
    async for assessment, stop_reason in run.rounds():
        reached, seen = reached or is_reached(question, dict(list(run.pages.items())[seen:])), len(run.pages)
        texts = [page_at(run.site, url).document.chunks[at].text for url, at, _ in assessment.shown]
        outcome = Outcome(question, assessment.is_sufficient, reached, is_shown(question, texts), run.requests)
        _, (estimate, *parts) = run.strategy.frontier()
        signals = estimate.signals if texts and not parts else None
        examples = (None, None) if reached else link_examples(run, question, paths)
        rounds.append(Round(outcome, stop_reason, signals, *examples))
        if assessment.confidence > 0.93:
            break
    return rounds


def reworded(group):
    """Give questions with their wordings, and as keywords alone, which end in "sufficient" most often."""
    worded = with_wordings(group)
    return worded + [each | {"query": each["also"][0], "also": []} for each in worded]


def asked():
    """Pair each question with whether its site shows its maps. Half do not, since those need the most steering."""
    every = [each for name in (*TUNING, "home", "deep") for each in questions(f"{name}-docs")]
    every += [each for name in ("tune", "home", "deep") for each in reworded(name)]
    every = sorted((each for each in every if each["kind"] != "offtopic"), key=lambda each: each["site"])
    flat = [each for each in every if not SITES[each["site"]].is_deep][arguments.first :: arguments.every]
    chosen = flat + [each for each in every if SITES[each["site"]].is_deep]
    return [(each, bool(at % 2)) for at, each in enumerate(chosen)]


def fit_links(runs):
    names, of_crawl = list(WEIGHTS["answer"]), list(WEIGHTS["no_known_page"])
    fitted = {}
    for model in ("path", "answer"):
        own = [[each for round_ in rounds if (each := getattr(round_, model))] for rounds in runs]
        examples = [each._replace(weight=len(some) ** -0.5) for some in own for each in some]
        prior = [*(WEIGHTS[model][name] for name in names), *WEIGHTS["no_known_page"].values(), 1]
        weights = fit(examples, prior, np.array([1.0] * len(names) + [0.05] * len(of_crawl) + [1e9])).round(2).tolist()
        fitted[model] = dict(zip(names, weights, strict=False))
    return fitted | {"no_known_page": dict(zip(of_crawl, weights[len(names) :], strict=False))}


def fit_layers(runs):
    """Each layer's constant gives it an equal share of the points at the signals' means."""
    names = [name for layer in LAYERS.values() for name in layer]
    own = [[each for each in rounds if each.signals] for rounds in runs]
    rows = [
        ([each.signals[name] for name in names], each.outcome.shown, 1 / len(some)) for some in own for each in some
    ]
    means = np.mean([values for values, _, _ in rows], axis=0)
    examples = [yes_or_no([1, *(values - means)], *rest) for values, *rest in rows]
    constant, *weights = fit(examples, np.zeros(len(names) + 1), np.full(len(names) + 1, 0.1)).round(2).tolist()
    fitted = dict(zip(names, zip(weights, means.tolist(), strict=True), strict=True))
    share = (constant - CAUTION) / len(LAYERS)
    bonus = {"other_wordings": TRUST_IN_WORDINGS}
    return {
        layer: {"constant": round(share - sum(fitted[name][0] * fitted[name][1] for name in own), 2)}
        | {name: round(fitted[name][0] + bonus.get(name, 0), 2) for name in own}
        for layer, own in LAYERS.items()
    }


def main():
    runs = [asyncio.run(simulate(*each)) for each in asked()]
    endings = [next((each for each in rounds if each.stop_reason), rounds[-1]).outcome for rounds in runs]
    report("with the weights as they were", endings)
    layers = fit_layers(runs)
    fitted = fit_links(runs) | {"layers": layers}
    FILE.write_text(json.dumps(fitted, indent=1) + "\n")
    say("wrote", FILE)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--every", type=int, default=1, help="on flat sites, ask only every Nth question")
parser.add_argument("--first", type=int, default=0, help="the number of the first one")
if __name__ == "__main__":
    arguments = parser.parse_args()
    main()
