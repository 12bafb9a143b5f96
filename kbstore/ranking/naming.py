"""The features that say whether a candidate is the entry, or the definition, of a name that is asked for."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kbstore.analysis.names import defined_names, own_heading, squeezed
from kbstore.analysis.query import Query
from kbstore.ranking.index import Candidate
from kbstore.values import HEADING_SEPARATOR, StoredChunk

# The end of `package.module.name` is nearly the name that was asked for.
EXACT_ENDING = 0.75
_MOST_PIECES = 8
_SIGNATURE = 300


def naming(candidates: Sequence[Candidate], query: Query) -> dict[str, NDArray[np.float64]]:
    """`name` is how surely a chunk defines the name. The next two choose among those that do."""
    name, spelled, owner = np.zeros((3, len(candidates)))
    asked, steps = _asked_names(query), _steps(query)
    for at, each in enumerate(candidates if asked else ()):
        defined = defined_names(each.chunk.heading, each.title, each.chunk.kind == "code")
        name[at] = max(asked.get(one, 0.0) for one in defined)
        if name[at] >= EXACT_ENDING:
            spelled[at] = steps[-1] in re.split(r"[\s.:(<,=]+", own_heading(each.chunk.heading, each.title))
            if query.owner:
                owner[at] = (name[at] == 1 or _belongs_to(each, *steps[-2:])) * (1 + spelled[at]) / 2
    listed = np.array([bool(query.last_name) and _is_listed(steps[-2:], each.chunk.text) for each in candidates])
    return {"name": name, "name_spelled": spelled, "name_owner": owner, "name_listed": listed * (name < EXACT_ENDING)}


def _is_listed(steps: Sequence[str], text: str) -> bool:
    """An entry with no heading opens a line with its name: a table's row, an option in a list, an assignment."""
    return bool(re.search(rf"^[^\w\n]{{0,8}}_*{_spelling(steps)}(?! [a-z])", text, re.MULTILINE))


def is_mentioned(query: Query, chunk: StoredChunk) -> bool:
    """The member that is asked for stands in the text with its owner, or is listed under the owner's heading."""
    steps = _steps(query)[-2:]
    if steps[0] in re.findall(r"\w+", chunk.heading) and _is_listed(steps[1:], chunk.text):
        return True
    return bool(re.search(_spelling(steps), chunk.text, re.IGNORECASE))


def _steps(query: Query) -> list[str]:
    return re.split(r"[.:]+", query.subject)


def _spelling(steps: Sequence[str]) -> str:
    return r"(?:\.|::|#|->)".join(map(re.escape, steps)) + r"\b"


def _asked_names(query: Query) -> dict[str, float]:
    """A part of the query counts by its share of it."""
    pieces = [] if query.is_sentence else [squeezed(piece) for piece in re.split(r"[\s.:]+", query.subject)]
    if not pieces or len(pieces) > _MOST_PIECES:
        return {}
    whole = "".join(pieces)
    runs = ("".join(pieces[start:end]) for start in range(len(pieces)) for end in range(start + 1, len(pieces) + 1))
    asked = {run: (len(run) / len(whole)) ** 3 / 2 for run in runs if run}
    if query.last_name:
        asked |= {"".join(pieces[start:]): EXACT_ENDING for start in range(len(pieces))}
    return asked | {whole: 1.0, "": 0.0}


def _belongs_to(candidate: Candidate, owner: str, name: str) -> float:
    """By its page's name. A heading or a signature may name the owner only in passing, as in `impl Owner for X`."""
    if owner in re.findall(r"\w+", f"{candidate.title} {candidate.location.rpartition('/')[2]}"):
        return 1
    above, signature = candidate.chunk.heading.rpartition(HEADING_SEPARATOR)[0], candidate.chunk.text[:_SIGNATURE]
    return 0.6 * (owner in re.findall(r"\w+", above) or f"{owner}::{name}" in signature)
