"""Chooses the language in which a question is read: by its stop words, and where those do not tell, by the index."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from kbstore.extract.languages import ALSO_ENGLISH, ENGLISH, known_languages, languages_of, shares_script
from kbstore.extract.terms import fold, language_term, raw_words, stop_words, tokens
from kbstore.search.ranking.compound_words import searched, terms_with_compounds
from kbstore.search.ranking.index import Ids, Index
from kbstore.search.ranking.query import QUESTION_MARKS, Query

_LONGEST_TEXT, _LONGEST_PAGE = 300, 5000
# A file with at most this share of chunks in other languages is an English one that quotes them here and there.
_STRAY_SHARE = 0.01


def chunks_by_language(index: Index) -> dict[str, Ids]:
    """The ids of the chunks in each language other than English."""
    lists = index.find("text", [[[language_term(name)]] for name in known_languages()])
    return {name: ids for name, ids in zip(known_languages(), lists, strict=True) if len(ids)}


def query_language(index: Index, text: str, chunks: Mapping[str, Ids]) -> str:
    """Choose among English and the languages of the searched chunks."""
    text = text[:_LONGEST_TEXT]
    chunks = {name: ids for name, ids in chunks.items() if shares_script(text, name) and len(searched(index, ids))}
    likely = _by_stop_words(text, [ENGLISH, *chunks])
    if len(likely) == 1:
        return likely[0]
    foreign = np.concatenate(list(chunks.values()))
    if ENGLISH in likely and _is_plainly_english(index, text, foreign):
        return ENGLISH

    def fit(language: str) -> tuple[int, float, int]:
        """Prefer the language whose chunks lack the fewest terms, then hold them most often, then are the most."""
        terms = [term for term in terms_with_compounds(index, Query(text, language)) if term.weight > 0.5]
        own, lists = chunks.get(language, foreign), index.find("text", [term.lookup for term in terms])
        counts = [len(searched(index, ids[np.isin(ids, own, invert=language == ENGLISH)])) for ids in lists]
        size = index.size.chunks - len(foreign) if language == ENGLISH else len(own)
        return -counts.count(0), sum(map(math.log1p, counts)) / max(1, len(counts)), size

    return max(likely, key=fit)


def _by_stop_words(text: str, languages: Iterable[str]) -> list[str]:
    """Keep the languages that have the most stop words in a text. Among keywords, a single one may be a keyword too."""
    typed = {token for raw in raw_words(text) for token in tokens(raw)}
    # Single letters are also variables, and words in capitals are acronyms.
    plain = {fold(word) for word in typed if not (word.isascii() and (len(word) == 1 or word.isupper()))} - ALSO_ENGLISH
    counts = {name: len(plain & stop_words(name)) for name in languages}
    most = max(counts.values())
    is_decisive = most > 1 or text.rstrip().endswith(QUESTION_MARKS)
    return [name for name, count in counts.items() if count == most or not is_decisive]


def _is_plainly_english(index: Index, text: str, foreign: Ids) -> bool:
    """Whether the file is almost all English, and its English chunks hold every term. That is quick to check."""
    if len(foreign) > _STRAY_SHARE * index.size.chunks:
        return False
    lists = index.find("text", [term.lookup for term in Query(text).telling_terms])
    return not any(len(ids) <= len(foreign) and np.isin(ids, foreign).all() for ids in lists)


def language_on_site(text: str, first_page: str) -> str:
    """A digest has no index yet, so a question that does not show its language is taken to be in the site's."""
    page = first_page[:_LONGEST_PAGE]
    # A menu of translations, or a list of authors, gives an English page the letters of other languages.
    of_site = [name for name in languages_of(page, least_signs=3) if name in _by_stop_words(page, [ENGLISH, name])]
    names = languages_of(text, of_site, least_signs=2)[::-1]
    return _by_stop_words(text, [*(name for name in names if shares_script(text, name)), ENGLISH])[0]
