"""Add the values of the constants that an excerpt of code uses."""

import re
from collections.abc import Sequence

from kbstore.core.chunk_ids import document_of
from kbstore.core.values import GAP
from kbstore.extract.terms import parts
from kbstore.search.excerpts.choice import Excerpt
from kbstore.search.quotes import Quote
from kbstore.search.ranking.scorer import Hit
from kbstore.search.searcher import Searcher

# As `MAX_RETRIES`, `TIMEOUT`, and Go's or Java's `defaultTimeout`. Shorter capitals are mostly acronyms.
_CONSTANT = re.compile(
    r"(?<![\w\"'$-])(?:_?[A-Z][A-Z\d]*(?:_[A-Z\d]+)+|[A-Z]{5,}|(?:[dD]efault|[mM]ax|[mM]in)[A-Z]\w+"
    r"|[a-z]\w+(?:Limit|Timeout|Size|Ms))\b(?![(\"'])"
)
_MOST_CONSTANTS = 8
_MOST_CHUNKS = 30
_LONGEST_VALUE = 200


def _definition(name: str, text: str) -> re.Match[str] | None:
    """A statement that gives the name a value: on one line, or in brackets that close soon."""
    assigned = rf"(?:[\w<>\[\]&*]+ +)*{name}(?: *:[^=\n]+| +[\w.]+)? *=(?!=)\s*"
    value = r"(?:[^\n]*[(\[{]\n(?:[ \t][^\n]*\n)*?[ \t]*[)\]}])?[^\n]*"
    found = re.search(rf"(?m)^[ \t]*(?:{assigned}|# *define +{name} +)({value})", text)
    # A camel-case name with a computed value is a local variable.
    is_constant = found and (name.isupper() or not re.search(r"[a-z]\w*[(.,;]|,$", found[1].replace("time.", "")))
    return found if found and is_constant and len(found[1]) <= _LONGEST_VALUE else None


def _look_up(searcher: Searcher, name: str, user: Quote) -> Excerpt | None:
    """Its definition in the same file, or else the only value that its source gives the name."""
    ids = searcher.admitted(searcher.find("text", [[["".join(parts(name))]]])[0], ["code"])
    own = document_of(user.hit.chunk.id)
    for group in (
        [each for each in ids if document_of(each) == own],
        [each for each in ids if document_of(each) != own],
    ):
        found: dict[str, Excerpt] = {}
        for chunk, location, _ in searcher.load(group[:_MOST_CHUNKS]):
            place = searcher.places([chunk.id])[document_of(chunk.id)]
            if place.source == user.place.source and (definition := _definition(name, chunk.text)):
                line = chunk.start_line + chunk.text.count("\n", 0, definition.start())
                quote = Quote(Hit(chunk._replace(heading=name), location, user.hit.score), place, [chunk])
                text = definition[0].strip()
                found.setdefault(definition[1].strip(" ;"), Excerpt(quote, text, line, line + text.count("\n")))
        if found:
            return next(iter(found.values())) if len(found) == 1 else None
    return None


def with_constants(searcher: Searcher, excerpts: Sequence[Excerpt], max_chars: int) -> list[Excerpt]:
    """A value from the same file goes above its excerpt. One from another file follows it, with its own citation."""
    shown = "\n".join(excerpt.text for excerpt in excerpts)
    room, tried, completed = max_chars - len(shown), set[str](), []
    for excerpt in excerpts:
        elsewhere = []
        for name in dict.fromkeys(_CONSTANT.findall(excerpt.text)) if excerpt.quote.hit.chunk.kind == "code" else ():
            if name in tried or len(tried) >= _MOST_CONSTANTS or _definition(name, shown):
                continue
            tried.add(name)
            found = _look_up(searcher, name, excerpt.quote)
            if found is None or (size := len(found.text) + len(GAP) + 2) > room:
                continue
            room -= size
            if found.quote.place == excerpt.quote.place:
                excerpt = excerpt._replace(text=f"{found.text}\n{GAP}\n{excerpt.text.removeprefix(GAP + chr(10))}")
            else:
                elsewhere.append(found)
        completed += [excerpt, *elsewhere]
    return completed
