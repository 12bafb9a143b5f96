"""Splits a word such as "Kernelmodul" that a question runs together, where the texts have only its parts."""

from kbstore.extract.terms import root, stem
from kbstore.search.ranking.index import Index
from kbstore.search.ranking.query import Query, Term

_COMPOUNDING_LANGUAGES = frozenset("german dutch swedish danish norwegian finnish estonian hungarian".split())
_SHORTEST_PART, _LONGEST_WORD = 4, 40


def split_unknown_compounds(index: Index, query: Query) -> list[Term]:
    """Return the query's terms, with two words in place of each one that no chunk holds but in those two parts."""
    if query.language not in _COMPOUNDING_LANGUAGES or query.form == "pasted":
        return query.terms
    terms = {term.stem: term for term in query.terms}
    lists = index.find("text", [term.lookup for term in query.terms])
    for term, ids in zip(query.terms, lists, strict=True):
        is_unknown = not len(ids) and not term.is_symbol and len(term.word) <= _LONGEST_WORD
        if is_unknown and (parts := _known_parts(index, term, query.language)):
            del terms[term.stem]
            terms |= {part.stem: part for part in parts if part.stem not in terms}
    return list(terms.values())


def _known_parts(index: Index, term: Term, language: str) -> list[Term]:
    """Of the ways to cut the word in two, choose the one whose parts share the most chunks."""

    def as_term(word: str) -> Term:
        its_root = root(word, language)
        return Term(word, its_root, stem(its_root), term.weight)

    best, most = [], 0
    for cut in range(_SHORTEST_PART, len(term.word) - _SHORTEST_PART + 1):
        parts = [as_term(term.word[:cut]), as_term(term.word[cut:])]
        first, second = index.find("text", [part.lookup for part in parts])
        if (shared := len(set(first.tolist()).intersection(second.tolist()))) > most:
            best, most = parts, shared
    return best
