"""Whether the calls that fit an old signature still fit a new one."""

import re
from collections.abc import Iterator

from kbstore.extract.api.symbols import Parameter

_REST = ("*", "**")
# A default that is a name may stand for the same value under another name.
_LITERAL = re.compile(r"[^\w.]|\d|(?:None|True|False|null|true|false)$")


def breaks(old: list[list[Parameter]], new: list[list[Parameter]]) -> list[str]:
    """Each old overload is held against the new one that suits it best."""
    reasons: dict[str, None] = {}
    for before in old:
        found = [list(_breaks(before, after)) for after in new]
        # An optional parameter may have become two overloads, one with it and one without.
        is_split = len(found) > 1 and any(all(each.default is not None for each in after) for after in new)
        best = min(found, key=len, default=[])
        reasons |= dict.fromkeys(each for each in best if not (is_split and each.endswith("now required")))
    return sorted(reasons, key=lambda reason: not reason.startswith(("lost", "needs")))


def _breaks(old: list[Parameter], new: list[Parameter]) -> Iterator[str]:
    # A function that handed all of its arguments on said nothing of them.
    if old and all(each.name in _REST for each in old) and len(new) >= len(old):
        return
    named, was = {each.name: each for each in new}, {each.name for each in old}
    positional = [each for each in new if each.by_position and each.name not in _REST]
    matched, has_shifted = set(), False
    for at, before in enumerate(old):
        name, after = before.name, named.get(before.name)
        is_by_place = name not in _REST and not before.by_keyword
        if is_by_place and not after and at < len(positional) and positional[at].name not in was:
            # A parameter that no call can name may be renamed.
            after = positional[at]
        if after is None:
            if name in _REST:
                yield f"takes no further {'arguments' if name == '*' else 'keywords'}"
            elif not (is_by_place and "*" in named):
                yield f"lost `{name}`"
            continue
        matched.add(after.name)
        if before.by_position and not after.by_position:
            yield f"`{name}` is now keyword-only"
        elif before.by_keyword and not after.by_keyword:
            yield f"`{name}` is now positional-only"
        elif before.by_position and name not in _REST and positional.index(after) != at and not has_shifted:
            has_shifted = True
            yield f"`{name}` has another position"
        if before.default is not None and after.default is None:
            yield f"`{name}` is now required"
        elif before.default != after.default and all(_LITERAL.match(each.default or "") for each in (before, after)):
            yield f"`{name}` has another default"
    yield from (f"needs `{each.name}`" for each in new if each.default is None and each.name not in matched)
