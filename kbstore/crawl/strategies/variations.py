"""A query as a cloud of variations."""

from collections.abc import Sequence

from kbstore.search.ranking.query import Query

_FRAMES = ("{}", "How to {}", "{} explained", "Example of {}", "What is {}?", "Reference for {}", "{}: how it works")


def make_variations(query: Query, also: Sequence[str], count: int) -> list[str]:
    """Without an LLM: the other wordings, and the query's keywords in other frames and with one word left out."""
    terms = [term for term in query.terms if term.weight == 1] or query.terms
    is_plain = query.is_sentence and not any(term.is_symbol for term in terms)
    keywords = " ".join(term.word for term in terms) if is_plain else query.text
    shortened = [keywords.replace(term.word, "") for term in terms if len(terms) > 3]
    framed = [frame.format(keywords) for frame in _FRAMES]
    # The kinds take turns, so that a small cloud has some of each.
    by_turn = sorted((at, " ".join(text.split())) for kind in (framed, also, shortened) for at, text in enumerate(kind))
    spare = [frame.format(text) for _, text in by_turn for frame in _FRAMES[1:]]
    return [text for text in dict.fromkeys([*(text for _, text in by_turn), *spare]) if text != query.text][:count]


def split_variations(query: str, variations: list[str]) -> tuple[list[str], list[str]]:
    """Four fifths to work with, led by the query itself, and one fifth held out."""
    held_out = variations[4::5] or variations[-1:]
    return [query, *(text for text in variations if text not in held_out)], held_out
