"""Estimate the chance that each unit is the one that answers. `scripts/benchmark fit excerpts` writes the weights."""

import re
from collections.abc import Sequence

import numpy as np

from kbstore.search.excerpts.quoted import QuotedText
from kbstore.search.excerpts.units import Role
from kbstore.search.ranking.candidates import same_words
from kbstore.search.ranking.lexicon import Numbers, encode
from kbstore.search.ranking.relevance import Column, likeness, word_pairs
from kbstore.search.ranking.scorer import Ranking
from kbstore.search.ranking.weights import WEIGHTS

_ROLES: tuple[Role, ...] = ("label", "heading", "row", "statement", "comment")
_ASKS_FOR_VALUE = re.compile(r"\b(?:default|limit|max|min|how (?:many|much|long|often|large|big)|timeout|size)", re.I)
_VALUE = re.compile(r"\d|[Dd]efault")


def chances(texts: Sequence[QuotedText], ranking: Ranking) -> Column:
    """A chance for each unit of each text, in order. They sum to 1."""
    weights = WEIGHTS["excerpts"][mode_of(ranking)]
    scores = np.sum([weights[name] * column for name, column in features(texts, ranking).items()], axis=0)
    odds: Column = np.exp(scores - scores.max()) * [each.role != "frame" for text in texts for each in text.units]
    return odds / max(float(odds.sum()), 1e-30)


def mode_of(ranking: Ranking) -> str:
    """Keywords point at one sentence far more surely than a question in plain words does."""
    if len(ranking.wordings) > 1:
        return "with_wordings"
    return "sentence" if ranking.wordings[0].query.form == "sentence" else "keywords"


def features(texts: Sequence[QuotedText], ranking: Ranking) -> dict[str, Column]:
    units = [each for text in texts for each in text.units]
    strings = [text.text[each.start : each.end] for text in texts for each in text.units]
    sizes = np.array([len(text.units) for text in texts])
    owners, firsts = np.repeat(np.arange(len(texts)), sizes), np.cumsum(sizes) - sizes
    positions = np.arange(len(units)) - firsts[owners]
    scores = {hit.chunk.id: hit.score for hit in ranking.hits}
    chunk_ids = [text.chunk_at(each.start).id for text in texts for each in text.units]
    own_scores = np.array([text.quote.hit.score for text in texts])
    is_start = np.array([text.quote.is_at_start for text in texts])[owners]
    is_exact = np.array([text.quote.hit.is_exact for text in texts])[owners]
    is_prose = np.array([text.quote.hit.chunk.kind == "doc" for text in texts])[owners]
    is_ranked = np.array([each in scores for each in chunk_ids])
    wants_value = bool(_ASKS_FOR_VALUE.search(ranking.wordings[0].query.text))
    return {
        "passage": own_scores[owners] - own_scores.max(),
        "chunk": np.array([scores.get(each, 0.0) for each in chunk_ids]) * is_ranked - own_scores[owners] * is_ranked,
        "unranked_chunk": 1.0 - is_ranked,
        "passage_length": np.log(sizes)[owners],
        "length": np.log([len(each) + 10 for each in strings]),
        "opens_section": is_start / (1 + positions / 2),
        "opens_description": np.array([False, *(each.role in ("label", "heading") for each in units[:-1])], float),
        "opens_entry": is_exact * is_start / (1 + positions / 4),
        "value": np.array([wants_value and bool(_VALUE.search(each)) for each in strings], float),
        "example": np.array([each.role == "statement" for each in units], float) * is_prose,
        "inline_code": np.array(["`" in each for each in strings], float),
        **{role: np.array([each.role == role for each in units], float) for role in _ROLES},
        **_matches(strings, texts, ranking, owners, firsts),
    }


def _matches(
    strings: list[str], texts: Sequence[QuotedText], ranking: Ranking, owners: Numbers, firsts: Numbers
) -> dict[str, Column]:
    """How well each unit, and the text around it, matches the question and the other wordings."""
    count = len(strings)
    headings = [text.quote.hit.chunk.heading for text in texts]
    distinct, words, starts = encode([*strings, *headings], ranking.wordings[0].query.language)
    text_of_word = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    blocks = np.array([each.block for text in texts for each in text.units])
    opens_block = np.append(True, (blocks[1:] != blocks[:-1]) | (owners[1:] != owners[:-1]))
    block_of, has_previous = np.cumsum(opens_block) - 1, np.append(False, owners[1:] == owners[:-1])
    informative = distinct.lengths[words]
    found = []
    for matches in ranking.wordings:
        same = same_words(distinct, matches.terms)
        alike = likeness(distinct, matches.words, same)
        held, near = (np.maximum.reduceat(each.take(words, axis=0), starts[:-1]) for each in (same, alike))
        in_heading, held, near = held[count:][owners], held[:count], near[:count]
        shares = matches.weights / matches.weights.sum()
        # A term that many of these units hold does little to choose between them.
        telling = shares * np.log1p(count / (1 + held.sum(axis=0))) / np.log1p(count)
        similar = near @ shares
        asked = np.add.reduceat(informative * alike.max(axis=1)[words], starts[:-1])
        meaning = np.add.reduceat(
            informative * (distinct.directions[:, : len(matches.vector)] @ matches.vector)[words], starts[:-1]
        )
        total = np.add.reduceat(informative, starts[:-1]) + 1e-9
        found.append(
            {
                "telling_words": held @ telling,
                "similar_words": similar,
                "beyond_heading": (near * (1 - in_heading)) @ shares,
                "behind_best": similar - np.maximum.reduceat(similar, firsts)[owners],
                "block": np.maximum.reduceat(near, np.flatnonzero(opens_block))[block_of] @ shares,
                "previous": np.roll(similar, 1) * has_previous,
                "next": np.roll(similar * has_previous, -1),
                "density": (asked / (total + 10))[:count],
                "meaning": (meaning / total)[:count],
                "word_pairs": word_pairs(distinct, words, text_of_word, len(starts) - 1, matches)[:count],
            }
        )
    question, *others = found
    if not others:
        return question
    shares = np.array(ranking.shares[1:]) / max(sum(ranking.shares[1:]), 1e-9)
    # The less the other wordings are trusted, the more the question stands in for them.
    trust = min(1.0, 2 * sum(ranking.shares[1:]))
    guessed = {
        name: trust * (shares @ [each[name] for each in others]) + (1 - trust) * question[name] for name in question
    }
    return question | {f"wordings_{name}": column for name, column in guessed.items()}
