"""The classes that a class of stored code inherits from."""

import re

import numpy as np

from kbstore.core.chunk_ids import document_of
from kbstore.extract.terms import parts
from kbstore.search.ranking.index import Index

_MOST_CLASSES, _MOST_DECLARATIONS = 12, 40
# What follows a class's name in Python, and in languages that write `extends`, `:` or `<`.
_BASES = r"(?:\[[^]\n]*\]|<[^>\n]*>)?(?:\(([^)]*)\)|((?:\s+extends| +:| +<) [^{\n]*))?"
_TYPE_ARGUMENTS = re.compile(r"\[[^]]*\]|<\w[^>]*>|\w+=[\w.]+")


def lineage(index: Index, name: str) -> list[str]:
    """The class and then its bases, nearest first. Empty if the code that is searched declares no such class."""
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
