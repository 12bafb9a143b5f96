"""Chooses the language in which a question is read. A few keywords do not show theirs, so the index is asked."""

import math
from collections.abc import Mapping

import numpy as np

from kbstore.core.chunk_ids import document_of
from kbstore.extract.languages import ENGLISH, known_languages, languages_of, shares_script
from kbstore.extract.terms import language_term
from kbstore.search.ranking.compound_words import split_unknown_compounds
from kbstore.search.ranking.index import Ids, Index
from kbstore.search.ranking.query import Query

_LONGEST_TEXT, _LONGEST_PAGE = 300, 5000
_STRAY_SHARE = 0.01


def chunks_by_language(index: Index) -> dict[str, Ids]:
    """The ids of the chunks in each language other than English."""
    lists = index.find("text", [[[language_term(name)]] for name in known_languages()])
    return {name: ids for name, ids in zip(known_languages(), lists, strict=True) if len(ids)}


def query_language(index: Index, text: str, chunks: Mapping[str, Ids]) -> str:
    """The language whose searched chunks lack the fewest of the text's terms, and then hold them most often."""
    text = text[:_LONGEST_TEXT]
    if not chunks or _is_plainly_english(index, text, np.concatenate(list(chunks.values()))):
        return ENGLISH
    searched = {name: ids for name, ids in chunks.items() if shares_script(text, name) and _count_searched(index, ids)}
    if not searched:
        return ENGLISH
    foreign = np.concatenate(list(searched.values()))

    def fit(language: str) -> tuple[int, float, int]:
        terms = [term for term in split_unknown_compounds(index, Query(text, language)) if term.weight > 0.5]
        own, lists = searched.get(language, foreign), index.find("text", [term.lookup for term in terms])
        counts = [_count_searched(index, ids[np.isin(ids, own, invert=language == ENGLISH)]) for ids in lists]
        size = index.size.chunks - len(foreign) if language == ENGLISH else len(own)
        return -counts.count(0), sum(map(math.log1p, counts)) / max(1, len(counts)), size

    return max([ENGLISH, *searched], key=fit)


def _is_plainly_english(index: Index, text: str, foreign: Ids) -> bool:
    """Most English manuals quote another language somewhere. This spares their searches the comparison."""
    if len(foreign) > _STRAY_SHARE * index.size.chunks:
        return False
    lists = index.find("text", [term.lookup for term in Query(text).telling_terms])
    return not any(len(ids) <= len(foreign) and np.isin(ids, foreign).all() for ids in lists)


def language_on_site(text: str, first_page: str) -> str:
    """A digest has no index yet, so a question that does not show its language is taken to be in the site's."""
    of_site = [name for name in languages_of(first_page[:_LONGEST_PAGE], least_signs=3) if shares_script(text, name)]
    return [*languages_of(text, of_site, least_signs=2)[::-1], ENGLISH][0]


def _count_searched(index: Index, chunk_ids: Ids) -> int:
    documents = document_of(chunk_ids)
    return int(np.count_nonzero(index.admits(documents, "doc") | index.admits(documents, "code")))
