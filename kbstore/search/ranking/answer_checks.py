"""Checks that the best hits match the question itself before it counts as answered. Other wordings are only guesses."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from kbstore.extract.terms import stems
from kbstore.search.ranking.query import Term, as_typed, capitals_mark_names, names_in
from kbstore.search.ranking.retrieval import Matches
from kbstore.search.ranking.scorer import Hit, Ranking
from kbstore.search.ranking.weights import rarity_levels

# About this many hits fill 3,000 characters.
TOP_HITS = 3
# A hit with this cosine from a sentence model counts as a match, even if it shares no word with the question.
CLOSE_MEANING = 0.5
# On the tuning questions, every right answer had this much of `close_together` and `meaning` in sum.
_LEAST_OWN_MATCH = 0.5
# One hit had this share of the repeated words for eight in ten right answers, and for no question without an answer.
_LEAST_REPEATED = 0.85
# A name that is this common is the manual's own subject, which its passages need not repeat.
_SUBJECT_SHARE, _SUBJECT_CHUNKS = 0.02, 8
# If a question has more words than this beside its names, even its answer will lack some of them.
_FEW_WORDS = 2
# A word with this share of a question's weight is its subject.
_MAIN_SHARE = 0.3
# Such a name is often made of common words, as in Next.js, so its terms alone do not show that it is missing.
_DOTTED_PRODUCT = re.compile(r"\b[A-Z]\w+\.(?:js|io|NET)\b")
_WITHIN_SENTENCE = re.compile(r"(?<=[a-z] )\w+")


def matches_own_words(ranking: Ranking, *, is_strict: bool = True) -> bool:
    """Whether the best hits match the question in its own words, and not only the other wordings."""
    best = ranking.hits[:TOP_HITS]
    match = sum(max(hit.own_features[name] for hit in best) for name in ("close_together", "meaning"))
    is_close = any(hit.features.get("sentence_model", 0) >= CLOSE_MEANING for hit in best)
    is_matched = match >= _LEAST_OWN_MATCH or is_close
    return len(ranking.wordings) == 1 or (is_matched and (not is_strict or _holds_repeated_words(ranking)))


def _holds_repeated_words(ranking: Ranking) -> bool:
    """Words of the question that another wording repeats are what the caller is after, so one hit must hold them."""
    question, *others = ranking.wordings
    guessed = {term.stem for each in others for term in each.terms}
    repeated = [term for term in question.terms if term.weight >= 1 and term.stem in guessed]

    def held_by(hit: Hit) -> float:
        in_location = stems(hit.location, question.query.language)
        return question.share_of([t for t in repeated if question.holds(hit.chunk.id, t) or t.stem in in_location])

    return max(map(held_by, ranking.hits[:TOP_HITS])) >= _LEAST_REPEATED * question.share_of(repeated)


def uncovered_names(ranking: Ranking, sources: Iterable[str] = ()) -> list[str]:
    """List the question's names that the best hits say nothing about. The names of `sources` need no mention."""
    question, best = ranking.wordings[0], ranking.hits[:TOP_HITS]
    query = question.query
    # Most names in a traceback or a ticket are the user's own.
    if query.form == "pasted":
        return []
    if query.form == "name":
        return [] if _is_described(question, ranking.hits) else [query.subject]
    implied = set(stems(" ".join([*sources, best[0].title, best[0].location]), query.language))
    names = _rare_names(ranking)
    words = [term for term in question.terms if term.weight >= 1 and term not in names]
    # A hit that has a name and little else of the question only mentions it.
    held = [question.share_of([word for word in words if question.holds(hit.chunk.id, word)]) for hit in best]
    relevant = [hit for hit, share in zip(best, held, strict=True) if share >= held[0] / 2]
    uncovered = []
    for term, name in names.items():
        if any(question.holds(hit.chunk.id, term) and not _only_lists(hit, name) for hit in relevant):
            apart = [word for word in words if not question.holds_both(term, word)]
            if apart and len(words) <= _FEW_WORDS and question.share_of(apart) >= question.share_of(words) / 2:
                uncovered.append(f"{name} with {as_typed(query.subject).get(apart[-1].word, apart[-1].word)}")
        elif term.stem not in implied and not _is_incidental(question, term, name):
            uncovered.append(name)
    texts = " ".join([*sources, *(f"{hit.title} {hit.location} {hit.chunk.text}" for hit in best)]).lower()
    products = {name.partition(".")[0]: name for name in _DOTTED_PRODUCT.findall(query.subject)}
    return [each for each in uncovered if each not in products] + [
        each for each in products.values() if each.lower() not in texts
    ]


def _rare_names(ranking: Ranking) -> dict[Term, str]:
    """Find the question's terms that are names and are rare in the index, and give the spelling of each."""
    question = ranking.wordings[0]
    typed = names_in(question.query.subject, question.query.language)
    common = max(_SUBJECT_CHUNKS, _SUBJECT_SHARE * ranking.size.chunks)
    names = {}
    for term, count in zip(question.terms, question.frequencies, strict=True):
        if count < common and (name := typed.get(term.word) or _proper_name(question, term, ranking.hits)):
            names[term] = name
        elif not count and term.weight >= 1 and term.stem not in rarity_levels():
            # A word that is neither here nor in other manuals is a name, whatever its case.
            names[term] = as_typed(question.query.subject).get(term.word, term.word)
    return names


def _is_incidental(question: Matches, term: Term, name: str) -> bool:
    """Whether a name that occurs in the index is only an example or a passing acronym, as in "download a PDF"."""
    is_aside = name.isupper() and not term.is_symbol and question.share_of([term]) < _MAIN_SHARE
    is_example = re.search(rf"\b(?:like|such as|e\.g\.) {re.escape(name)}", question.query.subject, re.IGNORECASE)
    return bool(question.frequencies[question.terms.index(term)] and (is_aside or is_example))


def _is_described(question: Matches, hits: Sequence[Hit]) -> bool:
    """Whether the hits describe the name, for a question that consists of one name."""
    best, query = hits[0], question.query
    if query.owner and not best.own_features["name_owner"]:
        # The hit is another class's member, or a mention. That is enough only if the class asked for is unknown.
        is_known = any(hit.own_features["name_owner"] for hit in hits)
        if is_known or (question.class_hierarchy and best.own_features["name_spelled"]):
            return False
    if any(hit.own_features["name_spelled"] or hit.own_features["path_spelled"] for hit in hits[:TOP_HITS]):
        return True
    terms = [term for term in question.terms if term.word == query.last_name]
    return all(question.holds(best.chunk.id, term) for term in terms) and not _only_lists(best, query.steps[-1])


def _only_lists(hit: Hit, name: str) -> bool:
    """Whether the name occurs only in table rows that say nothing beyond what the other rows say."""
    spelled = re.compile(rf"\b{re.escape(name)}\b", re.IGNORECASE)
    lines = hit.chunk.text.splitlines()
    own = [line for line in lines if spelled.search(line)]
    if not own or not all(line.startswith("|") for line in own):
        return False
    elsewhere = Counter(word for line in lines if line not in own for word in set(re.findall(r"\w+", line)))
    return all(elsewhere[word] > len(lines) / 2 for line in own for word in re.findall(r"\w+", spelled.sub("", line)))


def _proper_name(question: Matches, term: Term, hits: Sequence[Hit]) -> str:
    """Return the term as the hits spell it, if they capitalise it even within a sentence: `django` gives Django."""
    spelling = ""
    for hit in hits if term.weight >= 1 and capitals_mark_names(question.query.language) else ():
        if question.holds(hit.chunk.id, term):
            spellings = [word for word in _WITHIN_SENTENCE.findall(hit.chunk.text) if word.lower() == term.word]
            if term.word in spellings:
                return ""
            spelling = next(iter(spellings), spelling)
    return spelling
