"""Chooses the language in which a question is read. A few keywords do not show theirs, so the index is asked."""

import math
from collections.abc import Mapping

import numpy as np

from kbstore.core.chunk_ids import document_of
from kbstore.extract.languages import ENGLISH, known_languages, languages_of, usual_languages
from kbstore.extract.terms import language_term, roots, stop_words, words
from kbstore.search.ranking.index import Ids, Index

_MOST_WORDS, _LONGEST_TEXT = 24, 1000


def chunks_by_language(index: Index) -> dict[str, Ids]:
    """The ids of the chunks in each language other than English."""
    lists = index.find("text", [[[language_term(name)]] for name in known_languages()])
    return {name: ids for name, ids in zip(known_languages(), lists, strict=True) if len(ids)}


def query_language(index: Index, text: str, chunks: Mapping[str, Ids]) -> str:
    """The language whose searched chunks hold most of the text's words, and among equals hold them most often."""
    searched = {name: ids for name, ids in chunks.items() if _is_searched(index, ids).any()}
    if not searched:
        return ENGLISH
    text, foreign = text[:_LONGEST_TEXT], np.concatenate(list(searched.values()))

    def fit(language: str) -> tuple[int, float, int]:
        pairs = list(zip(words(text), roots(text, language), strict=True))[:_MOST_WORDS]
        lookups = [[[word], [root]] for word, root in pairs if word not in stop_words(language)]
        own = searched.get(language, foreign)
        lists = (ids[np.isin(ids, own, invert=language == ENGLISH)] for ids in index.find("text", lookups))
        counts = [np.count_nonzero(_is_searched(index, ids)) for ids in lists]
        size = index.size.chunks - len(foreign) if language == ENGLISH else len(own)
        return -counts.count(0), sum(map(math.log1p, counts)) + math.log1p(size) * (len(pairs) - len(counts)), size

    return max([ENGLISH, *searched], key=fit)


def language_on_site(text: str, first_page: str) -> str:
    """A digest has no index yet, so a question that does not show its language is taken to be in the site's."""
    return [ENGLISH, *usual_languages(first_page), *languages_of(text, least_signs=2)][-1]


def _is_searched(index: Index, chunk_ids: Ids) -> Ids:
    documents = document_of(chunk_ids)
    return (index.admits(documents, "doc") | index.admits(documents, "code")).astype(np.int64)
