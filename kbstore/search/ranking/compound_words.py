"""Matches a word that no chunk holds by its parts, as "Kernelmodul", or as a part, as "Urlaub" of "Urlaubstage"."""

import numpy as np

from kbstore.core.chunk_ids import document_of
from kbstore.extract.terms import language_term, root, roots, stem, words
from kbstore.search.ranking.index import Ids, Index
from kbstore.search.ranking.query import Query, Term

_COMPOUNDING_LANGUAGES = frozenset("german dutch swedish danish norwegian finnish estonian hungarian".split())
_SHORTEST_PART, _LONGEST_WORD = 4, 40
# Longer words are taken from this many chunks. Finding those may read all text in the language, once for each word.
_MOST_CHUNKS, _MOST_UNKNOWN_WORDS = 30, 6


def terms_with_compounds(index: Index, query: Query) -> list[Term]:
    """Return the query's terms. One that no chunk holds also matches longer words, or else is split in two."""
    if query.language not in _COMPOUNDING_LANGUAGES or query.form == "pasted":
        return query.terms
    terms = {term.stem: term for term in query.terms}
    plain = [term for term in query.telling_terms if not term.is_symbol and len(term.word) <= _LONGEST_WORD]
    lists = index.find("text", [term.lookup for term in plain])
    unknown = [term for term, ids in zip(plain, lists, strict=True) if not len(searched(index, ids))]
    for term in unknown[:_MOST_UNKNOWN_WORDS]:
        if longer := _longer_words(index, term, query.language):
            terms[term.stem] = term._replace(variants=(*term.variants, *longer))
        elif parts := _known_parts(index, term, query.language):
            del terms[term.stem]
            terms |= {part.stem: part for part in parts if part.stem not in terms}
    return list(terms.values())


def searched(index: Index, chunk_ids: Ids) -> Ids:
    """Keep the chunks that are selected for the search."""
    documents = document_of(chunk_ids)
    return chunk_ids[index.admits(documents, "doc") | index.admits(documents, "code")]


def _longer_words(index: Index, term: Term, language: str) -> list[str]:
    """Give the compounds that start or end with the term, and its other forms, each with its root."""
    if len(term.root) < _SHORTEST_PART:
        return []
    chunk_ids = searched(index, index.find("text", [[[language_term(language)]]])[0])
    if 2 * len(chunk_ids) > index.size.chunks:
        # The rest are probably in this language too, but do not show it, as a bare table does not.
        chunk_ids = np.array(index.chunk_ids(["doc", "code"]), np.int64)
    found = index.load(index.containing(term.root, chunk_ids, _MOST_CHUNKS))
    text = " ".join(f"{each.chunk.heading} {each.chunk.text}" for each in found)
    longer = set()
    for word, its_root in set(zip(words(text), roots(text, language), strict=True)):
        has_part = word.startswith(term.root) or word.endswith(term.word) or its_root.endswith(term.root)
        if its_root == term.root or (has_part and len(word) >= len(term.root) + _SHORTEST_PART):
            longer |= {word, its_root}
    return sorted(longer)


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
