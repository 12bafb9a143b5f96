"""What the best hits must have of the question itself to answer it. Other wordings are only guesses."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from kbstore.extract.terms import stems
from kbstore.search.ranking.query import Term, names_in
from kbstore.search.ranking.retrieval import Matches
from kbstore.search.ranking.scorer import Hit, Ranking
from kbstore.search.ranking.weights import levels

# About as many hits as fill 3,000 characters.
SHOWN = 3
# A sentence model that is this sure has seen something that words cannot show.
CLOSE_MEANING = 0.5
# On the tuning questions, every right answer had this much of `close_together` and `meaning` in sum.
_LEAST_OWN_MATCH = 0.5
# A name that is this common is the manual's own subject, which its passages need not repeat.
_SUBJECT_SHARE, _SUBJECT_CHUNKS = 0.02, 8
# A question with more words than this, beside its names, has some that even its answer lacks.
_FEW_WORDS = 2
# The share of a question's weight that makes a word its subject.
_MAIN_SHARE = 0.3
_WITHIN_SENTENCE = re.compile(r"(?<=[a-z] )\w+")


def has_own_evidence(ranking: Ranking) -> bool:
    """Whether the best hits match the question in its own words, and not only the other wordings."""
    best = ranking.hits[:SHOWN]
    match = sum(max(hit.own_features[name] for hit in best) for name in ("close_together", "meaning"))
    is_close = any(hit.features.get("sentence_model", 0) >= CLOSE_MEANING for hit in best)
    return len(ranking.wordings) == 1 or match >= _LEAST_OWN_MATCH or is_close


def uncovered_names(ranking: Ranking, sources: Iterable[str] = ()) -> list[str]:
    """The question's names that the best hits say nothing about. Those of the `sources` go without saying."""
    question, best = ranking.wordings[0], ranking.hits[:SHOWN]
    query = question.query
    # Most names in a traceback or a ticket are the user's own.
    if query.form == "pasted":
        return []
    if query.form == "name":
        return [] if _is_described(question, ranking.hits) else [query.subject]
    implied = set(stems(" ".join([*sources, best[0].title, best[0].location])))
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
                uncovered.append(f"{name} with {apart[-1].word}")
        elif term.stem not in implied and not _is_incidental(question, term, name):
            uncovered.append(name)
    return uncovered


def _rare_names(ranking: Ranking) -> dict[Term, str]:
    """With their spellings."""
    question, *others = ranking.wordings
    typed, common = names_in(question.query.subject), max(_SUBJECT_CHUNKS, _SUBJECT_SHARE * ranking.size.chunks)
    repeated = {term.word for each in others for term in each.terms}
    names = {}
    for term, count in zip(question.terms, question.frequencies, strict=True):
        if count < common and (name := typed.get(term.word) or _proper_name(question, term, ranking.hits)):
            names[term] = name
        elif not count and term.weight >= 1 and term.word in repeated and term.stem not in levels():
            # A rare word that no rewording could do without is a name, even in lower case.
            names[term] = term.word
    return names


def _is_incidental(question: Matches, term: Term, name: str) -> bool:
    """An example, or an acronym in a long question, which the manual knows: "download a PDF" is like any download."""
    is_aside = name.isupper() and not term.is_symbol and question.share_of([term]) < _MAIN_SHARE
    is_example = re.search(rf"\b(?:like|such as|e\.g\.) {re.escape(name)}", question.query.subject, re.IGNORECASE)
    return bool(question.frequencies[question.terms.index(term)] and (is_aside or is_example))


def _is_described(question: Matches, hits: Sequence[Hit]) -> bool:
    """For a question that is one name."""
    best, query = hits[0], question.query
    if query.owner and not best.own_features["name_owner"]:
        # It is another class's member, or a mention. That will do only if nothing is known of the class asked for.
        is_known = any(hit.own_features["name_owner"] for hit in hits)
        if is_known or (question.lineage and best.own_features["name_spelled"]):
            return False
    if any(hit.own_features["name_spelled"] or hit.own_features["path_spelled"] for hit in hits[:SHOWN]):
        return True
    terms = [term for term in question.terms if term.word == query.last_name]
    return all(question.holds(best.chunk.id, term) for term in terms) and not _only_lists(best, query.steps[-1])


def _only_lists(hit: Hit, name: str) -> bool:
    """The name stands only in rows of a table that say nothing which the rows around them do not."""
    spelled = re.compile(rf"\b{re.escape(name)}\b", re.IGNORECASE)
    lines = hit.chunk.text.splitlines()
    own = [line for line in lines if spelled.search(line)]
    if not own or not all(line.startswith("|") for line in own):
        return False
    elsewhere = Counter(word for line in lines if line not in own for word in set(re.findall(r"\w+", line)))
    return all(elsewhere[word] > len(lines) / 2 for line in own for word in re.findall(r"\w+", spelled.sub("", line)))


def _proper_name(question: Matches, term: Term, hits: Sequence[Hit]) -> str:
    """People type `django` for what the passages call Django, even in the middle of a sentence."""
    spelling = ""
    for hit in hits if term.weight >= 1 else ():
        if question.holds(hit.chunk.id, term):
            spellings = [word for word in _WITHIN_SENTENCE.findall(hit.chunk.text) if word.lower() == term.word]
            if term.word in spellings:
                return ""
            spelling = next(iter(spellings), spelling)
    return spelling
