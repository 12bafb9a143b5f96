"""Add the values of the constants that an excerpt of code uses."""

import re
from collections.abc import Sequence

from kbstore.core.chunk_ids import document_of
from kbstore.core.values import GAP, HEADING_SEPARATOR
from kbstore.extract.terms import parts
from kbstore.search.excerpts.choice import Excerpt
from kbstore.search.quotes import Quote
from kbstore.search.ranking.scorer import Hit
from kbstore.search.searcher import Searcher
from kbstore.store import index

# The groups are any owner, as in `limits.MAX_RETRIES`, and the name.
# As `MAX_RETRIES`, `TIMEOUT`, and Go's or Java's `defaultTimeout`. Shorter capitals are mostly acronyms.
_CONSTANT = re.compile(
    r"(?<![\w\"'$-])(?:(\w+)\.)?(_?[A-Z][A-Z\d]*(?:_[A-Z\d]+)+|[A-Z]{5,}|(?:[dD]efault|[mM]ax|[mM]in)[A-Z]\w+"
    r"|[a-z]\w+(?:Limit|Timeout|Size|Ms))\b(?![(\"'])"
)
_OWN_OBJECT = ("self", "cls", "this")
# A value is not whole if its line ends in an operator, or the next starts with one.
_GOES_ON = re.compile(r"(?:\\|=>|[-+*|&?]|^`[^`]*)$")
_RESUMES = re.compile(r"\n[ \t]+[-+|&?.]")
_BRANCH = re.compile(r"\}? ?(?:if|else|elif|try|except|catch|case|for|while)\b")
_MOST_CONSTANTS = 8
_MOST_CHUNKS = 30
_LONGEST_VALUE = 200


def _assignments(name: str, text: str) -> list[re.Match[str]]:
    """The statements that set or change the name. A value is on one line, or in brackets that close soon."""
    assigned = rf"(?:[\w<>\[\]&*]+ +){{0,8}}{name}(?: *:[^=\n]+| +[\w.]+)? *(?P<change>[-+*/|&]?)=(?![=>])\s*"
    value = r"(?:[^\n]*[(\[{]\n(?:[ \t][^\n]*\n)*?[ \t]*[)\]}])?[^\n]*"
    return list(re.finditer(rf"(?m)^(?P<indent>[ \t]*+)(?:{assigned}|# *define +{name} +)(?P<value>{value})", text))


def _is_plain_value(name: str, assignment: re.Match[str]) -> bool:
    """Whether the statement shows all of a fixed value."""
    value, text = assignment["value"], assignment.string
    is_whole = (
        len(value) <= _LONGEST_VALUE and not _GOES_ON.search(value) and not _RESUMES.match(text, assignment.end())
    )
    is_balanced = sum(map(value.count, "([{")) <= sum(map(value.count, ")]}")) and value.count('"""') % 2 == 0
    # A camel-case name with a computed value is a local variable.
    is_computed = not name.isupper() and re.search(r"[a-z]\w*[(.,;]|,$", value.replace("time.", ""))
    return is_whole and is_balanced and not (is_computed or assignment["change"])


def _is_conditional(searcher: Searcher, chunk_id: int, assignment: re.Match[str]) -> bool:
    if not assignment["indent"]:
        return False
    # A constant often opens a chunk, so the line that encloses it may be in the one before.
    before = index.load_chunks(searcher.connection, [chunk_id - 1]).values()
    above = "".join(chunk.text for chunk in before) + assignment.string[: assignment.start()]
    outer = [line for line in above.split("\n") if line.strip() and not line.startswith(assignment["indent"])]
    return bool(outer and _BRANCH.match(outer[-1].strip()))


def _is_in_reach(name: str, owner: str, assignment: re.Match[str], hit: Hit, user: Quote) -> bool:
    """Whether `owner.name`, or with no owner the bare name, can mean this assignment where `user` stands."""
    steps, users_steps = (each.chunk.heading.split(HEADING_SEPARATOR) for each in (hit, user.hit))
    scope = steps[:-1] if name in steps[-1].split(", ") or not steps[-1] else steps
    if not assignment["indent"]:
        scope = []
    if owner and owner not in _OWN_OBJECT:
        return owner in (scope[-1:] or re.findall(r"\w+", hit.location))
    if not scope:
        return not owner
    return hit.location == user.hit.location and users_steps[: len(scope)] == scope


def _look_up(searcher: Searcher, owner: str, name: str, user: Quote) -> Excerpt | None:
    """The only value that its own file gives the name, or if that gives none, the only one in its source."""
    ids = searcher.admitted(searcher.find("text", [[["".join(parts(name))]]])[0], ["code"])
    own = document_of(user.hit.chunk.id)
    for group in (
        [each for each in ids if document_of(each) == own],
        [each for each in ids if document_of(each) != own],
    ):
        by_value: dict[str, Excerpt] = {}
        for chunk, location, *_ in searcher.load(group[:_MOST_CHUNKS]):
            place = searcher.places([chunk.id])[document_of(chunk.id)]
            for assignment in _assignments(name, chunk.text) if place.source == user.place.source else ():
                if not _is_in_reach(name, owner, assignment, Hit(chunk, location, 0.0), user):
                    continue
                if not _is_plain_value(name, assignment) or _is_conditional(searcher, chunk.id, assignment):
                    return None
                line = chunk.start_line + chunk.text.count("\n", 0, assignment.start())
                quote = Quote(Hit(chunk._replace(heading=name), location, user.hit.score), place, [chunk])
                text = assignment[0].strip()
                by_value.setdefault(
                    assignment["value"].strip(" ;"), Excerpt(quote, text, line, line + text.count("\n"))
                )
        if by_value:
            return next(iter(by_value.values())) if len(by_value) == 1 else None
    return None


def with_constants(searcher: Searcher, excerpts: Sequence[Excerpt], max_chars: int) -> list[Excerpt]:
    """A value from the same file goes above its excerpt. One from another file follows it, with its own citation."""
    shown = "\n".join(excerpt.text for excerpt in excerpts)
    room, tried, completed = max_chars - len(shown), set[str](), []
    for excerpt in excerpts:
        elsewhere = []
        used = _CONSTANT.findall(excerpt.text) if excerpt.quote.hit.chunk.kind == "code" else []
        for owner, name in used:
            if name in tried or len(tried) >= _MOST_CONSTANTS or _assignments(name, shown):
                continue
            tried.add(name)
            found = _look_up(searcher, owner, name, excerpt.quote)
            if found is None or (size := len(found.text) + len(GAP) + 2) > room:
                continue
            room -= size
            if found.quote.place == excerpt.quote.place:
                rest = excerpt.text.removeprefix(f"{GAP}\n")
                excerpt = excerpt._replace(text=f"{found.text}\n{GAP}\n{rest}")
            else:
                elsewhere.append(found)
        completed += [excerpt, *elsewhere]
    return completed
