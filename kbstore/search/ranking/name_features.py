"""The features that say whether a candidate is the reference entry or the definition of a name in the query."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kbstore.core.chunk_ids import document_of
from kbstore.core.values import HEADING_SEPARATOR, StoredChunk
from kbstore.extract.names import declaring_class, defined_names, listed_names, own_heading, squeezed
from kbstore.extract.terms import parts
from kbstore.search.ranking.index import Candidate, Index
from kbstore.search.ranking.query import Query

# The score of an entry that has only the end of the name asked for, such as `name` of `package.module.name`.
EXACT_ENDING = 0.75
_MOST_PIECES = 8
_SIGNATURE_CHARS = 300
# A bare name such as `print` means the function that is in no class or module, before others of that name.
_OWNED_BY_NOTHING = 0.5
_MOST_CLASSES, _MOST_DECLARATIONS = 12, 40
# What follows a class's name in Python, and in languages that write `extends`, `:` or `<`.
_BASES = r"(?:\[[^]\n]*\]|<[^>\n]*>)?(?:\(([^)]*)\)|((?:\s+extends| +:| +<) [^{\n]*))?"
_ENUM = re.compile(r"^[\w \t]*\benum\b.*\{", re.MULTILINE)
_TYPE_ARGUMENTS = re.compile(r"\[[^]]*\]|<\w[^>]*>|\w+=[\w.]+")


def name_features(
    candidates: Sequence[Candidate], query: Query, classes: Sequence[str]
) -> dict[str, NDArray[np.float64]]:
    """`name` says how surely a chunk defines the name. `name_spelled` and `name_owner` choose among those that do."""
    name, spelled, owner = np.zeros((3, len(candidates)))
    asked, steps = _asked_names(query), _steps(query)
    if query.last_name:
        candidates = [_headed_by(steps[-1], each) if each.chunk.kind == "code" else each for each in candidates]
    for at, each in enumerate(candidates if asked else ()):
        defined = defined_names(each.chunk.heading, each.title, each.chunk.kind == "code")
        name[at] = max(asked.get(one, 0.0) for one in defined)
        # API references give each entry its full name as an anchor, however its heading is worded.
        if query.owner and f".{each.chunk.anchor}".endswith(".".join(["", *steps[-2:]])):
            name[at] = spelled[at] = owner[at] = 1
        elif name[at] >= EXACT_ENDING:
            own = own_heading(each.chunk.heading, each.title)
            spelled[at] = steps[-1] in re.split(r"[\s.:(<,=]+", own)
            if query.owner:
                owner[at] = (name[at] == 1 or _belongs_to(each, *steps[-2:])) * (1 + spelled[at]) / 2
            elif each.chunk.anchor == query.subject and own.startswith(f"{query.subject}("):
                owner[at] = _OWNED_BY_NOTHING
    if not owner.any():
        owner[_inherited(candidates, np.flatnonzero(spelled).tolist(), classes)] = 1
    listed = np.array([bool(query.last_name) and _is_listed(steps[-2:], each.chunk.text) for each in candidates])
    return {"name": name, "name_spelled": spelled, "name_owner": owner, "name_listed": listed * (name < EXACT_ENDING)}


def _headed_by(name: str, candidate: Candidate) -> Candidate:
    """Where a chunk of code defines the name among others, give it the heading that the name alone would have."""
    chunk = candidate.chunk
    above, separator, own = chunk.heading.rpartition(HEADING_SEPARATOR)
    if listed := [each for each in listed_names(own) if squeezed(each.rpartition(".")[2]) == squeezed(name)]:
        heading = above + separator + listed[0]
    elif own and name in chunk.text and _declares_member(name, chunk.text):
        heading = chunk.heading + HEADING_SEPARATOR + name
    else:
        return candidate
    return candidate._replace(chunk=chunk._replace(heading=heading))


def _declares_member(name: str, text: str) -> bool:
    """Whether the text holds a small class's method, a class's constant or an enum's member with this name."""
    name, is_constant = re.escape(name), name.isupper()
    forms = [rf"(?:def|fn|fun|function) {name}\b", rf"{name}\([^()\n]*\)[^=;(\n]*\{{"]
    forms += [rf"{name}(?:: [^=\n]+)? *=(?!=)"] * is_constant
    forms += [rf"{name}(?:[,(]| =| \{{|$)"] * bool(_ENUM.search(text))
    return bool(re.search(rf"(?m)^[ \t]+(?:[\w<>\[\]]+ ){{0,5}}(?:{'|'.join(forms)})", text))


def _inherited(candidates: Sequence[Candidate], entries: list[int], classes: Sequence[str]) -> list[int]:
    """Keep the entries that belong to the nearest base class that has any."""
    of_bases = ([at for at in entries if declaring_class(candidates[at].chunk) == base] for base in classes)
    return next(filter(None, of_bases), [])


def _is_listed(steps: Sequence[str], text: str) -> bool:
    """Whether a line starts with the name, as a table's row, an option in a list or an assignment does."""
    return bool(re.search(rf"^[^\w\n]{{0,8}}_*{_spelling(steps)}(?! [a-z])", text, re.MULTILINE))


def is_mentioned(query: Query, chunk: StoredChunk) -> bool:
    """Whether the text names the member together with its owner, or lists it under the owner's heading."""
    steps = _steps(query)[-2:]
    if steps[0] in re.findall(r"\w+", chunk.heading) and _is_listed(steps[1:], chunk.text):
        return True
    return bool(re.search(_spelling(steps), chunk.text, re.IGNORECASE))


def _steps(query: Query) -> list[str]:
    return re.split(r"[.:]+", query.subject)


def _spelling(steps: Sequence[str]) -> str:
    return r"(?:\.|::|#|->)".join(map(re.escape, steps)) + r"\b"


def _asked_names(query: Query) -> dict[str, float]:
    """Score the names that the query may ask for. A run of its words scores by its share of the query."""
    pieces = [] if query.is_sentence else [squeezed(piece) for piece in re.split(r"[\s.:]+", query.subject)]
    if not pieces or len(pieces) > _MOST_PIECES:
        return {}
    whole = "".join(pieces)
    runs = ("".join(pieces[start:end]) for start in range(len(pieces)) for end in range(start + 1, len(pieces) + 1))
    # "is operator" asks about a keyword, and not for the module `operator`.
    asked = {run: (len(run) / len(whole)) ** 3 / 2 for run in runs if run and not query.keywords}
    if query.last_name:
        asked |= {"".join(pieces[start:]): EXACT_ENDING for start in range(len(pieces))}
    return asked | {whole: 1.0, "": 0.0}


def _belongs_to(candidate: Candidate, owner: str, name: str) -> float:
    """Say how surely an entry is a member of `owner`: by the class that declares it, or else by its page's name.

    Headings and signatures count for less, since they may name the owner in passing, as in `impl Owner for X`.
    """
    if declarer := declaring_class(candidate.chunk):
        return declarer == owner
    if owner in re.findall(r"\w+", f"{candidate.title} {candidate.location.rpartition('/')[2]}"):
        return 1
    above, signature = candidate.chunk.heading.rpartition(HEADING_SEPARATOR)[0], candidate.chunk.text[:_SIGNATURE_CHARS]
    return 0.6 * (owner in re.findall(r"\w+", above) or f"{owner}::{name}" in signature)


def class_hierarchy(index: Index, name: str) -> list[str]:
    """List a class and then its bases, nearest first. The list is empty if no searched code declares the class."""
    if (bases := _bases(index, name)) is None:
        return []
    found = [name]
    while bases and len(found) < _MOST_CLASSES:
        if (base := bases.pop(0)) not in found:
            found.append(base)
            bases += _bases(index, base) or []
    return found


def _bases(index: Index, name: str) -> list[str] | None:
    if not (pieces := parts(name)):
        return None
    [ids] = index.find("text", [[["class", "".join(pieces)], ["class", *pieces]]])
    ids = ids[index.admits(document_of(ids), "code")]
    if len(ids) > _MOST_DECLARATIONS:
        ids = np.intersect1d(ids, index.find("heading", [[["".join(pieces)], pieces]])[0])[:_MOST_DECLARATIONS]
    declaration = re.compile(rf"^[\w \t]*\bclass {re.escape(name)}\b{_BASES}", re.MULTILINE)
    lists = ["".join(found) for each in index.load(ids.tolist()) for found in declaration.findall(each.chunk.text)]
    return re.findall(r"\b_?[A-Z]\w*\b(?!\.|::)", _TYPE_ARGUMENTS.sub("", " ".join(lists))) if lists else None
