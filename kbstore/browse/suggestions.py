"""The locations that may have been meant by one that is not stored."""

from collections.abc import Sequence
from difflib import get_close_matches

from sqlalchemy import Connection

from kbstore.browse.citations import steps_of
from kbstore.store import catalog
from kbstore.store.catalog import SourceVersion

_MOST_SUGGESTED = 5
_MOST_COMPARED = 2000


def suggestion(connection: Connection, homes: Sequence[SourceVersion], wanted: str) -> str:
    """The end of an error message, with the locations whose last step is most like that of `wanted`."""
    name = _last_step(wanted)
    by_name: dict[str, list[str]] = {}
    for location in _candidates(connection, homes, name):
        by_name.setdefault(_last_step(location), []).append(location)
    near = [each for close in get_close_matches(name, by_name, 3, 0.7) for each in by_name[close]]
    near = get_close_matches(wanted[-200:], near[:500], _MOST_SUGGESTED, 0)
    return f"; did you mean {' or '.join(near)}?" if near else "; `outline` lists the documents"


def _candidates(connection: Connection, homes: Sequence[SourceVersion], name: str) -> list[str]:
    """All of a small source. Of a large one, those with the name or half of it, since a slip leaves one half whole."""
    middle = len(name) // 2
    found = (
        catalog.locations(connection, homes, like=piece, limit=_MOST_COMPARED)
        for piece in (name, name[:middle], name[middle + 1 :], "")
    )
    return list(dict.fromkeys(location for by_home in found for listed in by_home.values() for location in listed))


def _last_step(location: str) -> str:
    name = "".join(steps_of(location)[-1:]).lower()[:100]
    return name.rpartition(".")[0] or name
