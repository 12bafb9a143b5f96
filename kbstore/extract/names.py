"""Names of functions, classes and settings: the one that a query asks for, and those that a heading defines."""

import re
from functools import lru_cache

from kbstore.core.values import HEADING_SEPARATOR, StoredChunk

# It joins the names that one statement binds, and those of the constants that share a chunk.
NAME_SEPARATOR = ", "
_NAME_LIST = re.compile(rf"[\w.$]+(?:{NAME_SEPARATOR}[\w.$]+)+")
_LONGEST_QUERY = 300
_GENERICS = r"(?:<(?:[^<>]|<[^<>]*+>)*+>)?+"
_NAME = rf"`?(?P<name>\w++{_GENERICS}(?:(?:\.|::|#)\w++{_GENERICS})*!?(?:\([\w\s,.:&*<>\[\]]*\))?)`?"
_KINDS = "function|method|class|type|struct|constant|macro"
_NAMED = rf"(?:the )?(?:(?:{_KINDS}) )?{_NAME}"
_END = r"(?: in [\w .-]+)?[?.]?"
# These are slow to compile and a bare name needs none of them, so they are compiled on first use.
_DEFINITION_SOUGHT = [
    f"(?i){pattern}{_END}"
    for pattern in (
        rf"where(?: is| are|'s)? {_NAMED} (?:\w+ ){{0,2}}(?:defined|declared|implemented)",
        rf"(?:which|what) (?:file|module) (?:defines|declares|implements) {_NAMED}",
        rf"(?:(?:find|show|show me|where is) )?(?:the )?(?:definition|implementation|source|source code) of {_NAMED}",
        rf"(?:what(?: is|'s) )?(?:the )?value of (?=(?:the )?(?:constant )?\S*(?-i:[A-Z_])){_NAMED}",
    )
]
_MEANING_SOUGHT = (
    rf"(?i)(?:what(?: is|'s| does)|where is|how does|how (?:do I|to) use|explain) {_NAMED}"
    rf"(?: (?:{_KINDS}))?(?: (?:do|mean|work|for))?{_END}"
)
_IDENTIFIER = re.compile(r"[_.:#(]|[a-z][A-Z]")
_DECLARATION = re.compile(
    r"[\w.:-]+(?= ?[(=<])|[\w.:-]+(?= (?:Class|Struct|Namespace|Directive)(?: Template)?(?: Reference)?$)|[\w.:-]+$"
    r"|^[\w.:-]+(?= [—–] )"
)
_CLASS_ENTRY = re.compile(r"(?:class|exception|interface) (?:\w+\.)*(\w+)(?:[(<]|$)")
_DESCRIPTION = re.compile(r"(?:Detailed )?Description")
_NOT_A_LETTER = re.compile(r"[\W_]+")


def name_sought(text: str) -> tuple[str, bool]:
    """The one name that a query is about, if any, and whether it asks for the source code that defines it."""
    if len(text) > _LONGEST_QUERY:
        return "", False
    if found := re.fullmatch(_NAME, text):
        return _bare(found["name"]), False
    if found := next(filter(None, (re.fullmatch(pattern, text) for pattern in _DEFINITION_SOUGHT)), None):
        return _bare(found["name"]), True
    found = re.fullmatch(_MEANING_SOUGHT, text)
    return _bare(found["name"]) if found and _IDENTIFIER.search(found["name"]) else "", False


def _bare(name: str) -> str:
    """Remove type parameters and arguments, which each manual writes in its own way."""
    return re.sub(f"{_GENERICS}!?", "", name).partition("(")[0].replace("#", ".")


def squeezed(name: str) -> str:
    """Keep only letters and digits, so that `maybeDeferred`, `maybe_deferred` and `maybe deferred` are equal."""
    return _NOT_A_LETTER.sub("", name).lower()


def listed_names(title: str) -> list[str]:
    return title.split(NAME_SEPARATOR) if _NAME_LIST.fullmatch(title) else [title]


def own_heading(heading: str, title: str) -> str:
    """The last heading of a path. A section called "Description" takes the heading above it."""
    *above, own = title, *heading.split(HEADING_SEPARATOR)
    return above[-1] if _DESCRIPTION.fullmatch(own) else own


def declaring_class(chunk: StoredChunk) -> str:
    """The class whose member a section is, if the heading above it declares one."""
    above = chunk.heading.rpartition(HEADING_SEPARATOR)[0].rpartition(HEADING_SEPARATOR)[2]
    found = re.fullmatch(r"(\w+)", above) if chunk.kind == "code" else _CLASS_ENTRY.match(above)
    return found[1] if found else ""


@lru_cache(maxsize=10_000)
def defined_names(heading: str, title: str, is_code: bool) -> list[str]:
    """The ways to name what a section defines, squeezed: `a.b.c` gives c, bc and abc."""
    own = own_heading(heading, title)
    declared = None if is_code else _DECLARATION.search(own[:_LONGEST_QUERY])
    path = heading.replace(HEADING_SEPARATOR, ".") if is_code else declared[0] if declared else ""
    pieces = re.split(r"[.:]+", path.replace(".prototype.", ".") if is_code else path)
    return [squeezed("".join(pieces[at:])) for at in range(len(pieces))] + [squeezed(own)]
