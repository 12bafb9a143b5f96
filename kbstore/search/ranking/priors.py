"""Priors: features that say what sort of text a candidate is. A penalty is dropped if the query asks for that sort."""

import re
from functools import lru_cache

import numpy as np

from kbstore.core.chunk_ids import position_of
from kbstore.core.values import HEADING_SEPARATOR, StoredChunk, navigation_share
from kbstore.extract.status import statuses_in
from kbstore.extract.terms import stems
from kbstore.search.ranking.candidates import CandidateBatch
from kbstore.search.ranking.index import Candidate
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.relevance import Column

CHANGELOG = re.compile(
    r"release[ _-]?notes|change[ _-]?logs?\b|what[’']?s[ _-]?new|\brelease[ _-]v?\d"
    r"|\b(?:release|change|version) history|更新日志|发行说明"
    r"|^(?:changes|news|history)(?: >|$)|(?:^|/)(?:changes|news|releases|relnotes)(?:[./]|$)"
    r"|(?:^|/)history\.(?:md|rst|txt)$",
    re.IGNORECASE,
)


@lru_cache(maxsize=10_000)
def _names_changes(title: str) -> bool:
    return bool(CHANGELOG.search(title[:80]))


def is_changelog(heading: str) -> bool:
    """Whether the document's title, or that of its main section, names a changelog."""
    return any(map(_names_changes, heading.split(HEADING_SEPARATOR, 2)[:2]))


TESTS = re.compile(
    r"(?:^|/)(?:tests?|__tests__|specs?|testdata|benches|benchmarks?)/"
    r"|(?:^|/)(?:test_[^/]*|conftest\.py|tests?\.\w+)$|[._-](?:tests?|spec)\.\w+$|Tests?\.\w+$"
)
# Pages that repeat others: source listings, indexes and whole books for printing.
_REPEATS = re.compile(
    r"://.*(?:/_modules/|/_sources/|\.rs\.html|_source\.html|/src-html/|/print\.html"
    r"|/genindex|-members\.html|/class-use/|/index-files/|/index-all\.html)"
)
_IMPORT = re.compile(r"^(?:import\b|from \S+ import|(?:pub )?use \w|#include|.{0,200}\brequire\()", re.MULTILINE)
_ASKS_FOR_CHANGES = re.compile(
    r"\bwhat(?:[’']s| has| have| is| was)? (?:changed|new)\b|\b(?:changes?|new features?) (?:in|since|between)\b.*\d"
    r"|\b(?:which|what) (?:version|release)\b|\bwhen was\b",
    re.IGNORECASE,
)
_ASKS_FOR_TESTS = re.compile(
    r"\btests? (?:for|of|that|cover)|\b(?:tested|which tests?|unit tests?)\b|^test_?[A-Z_]", re.I
)
# As in "ADR 12" and "pep-0563".
_NUMBERED = re.compile(r"\b(?:adr|rf[cd]|[a-z]{1,2}[ei]p|decision|proposal)[ #_-]*0*(\d{1,6})\b")
# Two chunks whose vectors have a higher cosine than this are near-duplicates.
_SAME = 0.93
# A title of fewer words, such as "Parental leave policy", is also how people ask for the current rule.
_SHORTEST_TITLE = 4
_HEADING_START, _TEXT_START = 12, 100


@lru_cache(maxsize=10_000)
def classify_location(location: str) -> tuple[bool, bool, bool]:
    """Say whether a location is that of a changelog, of tests, and of a page that repeats others."""
    return bool(CHANGELOG.search(location)), bool(TESTS.search(location)), bool(_REPEATS.search(location))


def priors(batch: CandidateBatch, query: Query) -> dict[str, Column]:
    chunks = batch.chunks
    is_code = np.array([chunk.kind == "code" for chunk in chunks])
    is_data = np.array([each.location.endswith((".csv", ".tsv")) for each in batch.candidates])
    in_changelog, in_tests, is_repeat = np.array([classify_location(each.location) for each in batch.candidates]).T
    in_changelog |= [is_changelog(chunk.heading) for chunk in chunks]
    # Pasted text says "test" and "changelog" without asking for them.
    asked = query.text.partition("\n")[0]
    wants_changes = CHANGELOG.search(asked) or _ASKS_FOR_CHANGES.search(asked)
    return {
        "changelog": (in_changelog & ~is_code) * (-1.0 if wants_changes else 1.0),
        "tests": (in_tests & (is_code | is_data)) * (-0.5 if _ASKS_FOR_TESTS.search(asked) else 1.0),
        "imports": np.array(list(map(_import_share, chunks))) * ("import" not in query.telling_stems),
        "not_a_definition": ~is_code * float(query.wants_definition),
        "repeating_page": is_repeat * 1.0,
        "links": np.array([navigation_share(chunk) / 100 for chunk in chunks]) ** 2,
        "listing": np.array([sum(map(len, chunk.text.split("```")[1::2])) for chunk in chunks]) / batch.lengths,
        "short": np.exp(-batch.lengths / 120),
        "boilerplate": np.log(np.maximum(1, np.count_nonzero(batch.cosines > _SAME, axis=1))) / 2,
        "opening": 3 / (3 + position_of(batch.ids)),
        "opens_section": np.array([query.form != "sentence" and _opens_section(chunk) for chunk in chunks]) * 1.0,
    }


def is_not_current(batch: CandidateBatch, query: Query) -> Column:
    """Mark the chunks of drafts and of superseded documents, unless the query asks for that sort or that document."""
    if not any(each.status for each in batch.candidates):
        return np.zeros(batch.size)
    asked = query.text.partition("\n")[0]
    wanted, numbers = statuses_in(asked), set(_NUMBERED.findall(asked.lower()))
    titles = {each.title for each in batch.candidates if each.status}
    typed = _words(asked)
    named = {title for title in titles if len(typed) >= _SHORTEST_TITLE and _words(title) == typed}
    # A title that a current document has too does not say which of them is meant.
    named -= {each.title for each in batch.candidates if not each.status}

    def is_asked_for(each: Candidate) -> bool:
        own = f"{each.title[:20]} {' '.join(each.location.split('/')[-2:])}".lower()
        is_numbered = any(re.search(rf"(?<![\d.])0*{number}(?!\.?\d)", own) for number in numbers)
        return is_numbered or each.status in wanted or each.title in named

    marked = [bool(each.status) and not is_asked_for(each) for each in batch.candidates]
    # Where nothing is current, there is nothing to rank below.
    return np.zeros(batch.size) if all(marked) else np.array(marked, float)


def _words(text: str) -> set[str]:
    return {stem for stem in stems(text) if not stem.isdigit()}


def _opens_section(chunk: StoredChunk) -> bool:
    """Whether the chunk starts its section. Keywords usually ask for that part, while a sentence may want a detail."""
    own = chunk.heading.rpartition(HEADING_SEPARATOR)[2][:_HEADING_START]
    return bool(own) and own in chunk.text[:_TEXT_START].replace("`", "").replace("*", "")


def _import_share(chunk: StoredChunk) -> float:
    if chunk.kind != "code" or chunk.heading:
        return 0.0
    return min(1.0, 3 * len(_IMPORT.findall(chunk.text)) / (1 + chunk.text.count("\n")))
