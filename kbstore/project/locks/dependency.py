"""What a lock file says of one direct dependency."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

_PUBLIC_HOST = re.compile(
    r"(?:pypi(?:\.python)?|files\.pythonhosted|registry\.npmjs)\.org|registry\.(?:npmjs|yarnpkg)\.com"
)


class Dependency(NamedTuple):
    name: str
    # The locked version, or else the range that is allowed.
    wanted: str | None = None
    # The index that it comes from, if that is not the public one.
    index_url: str | None = None
    # The path or URL that it comes from, if it comes from no index.
    address: str | None = None
    # The project asks for it, but its lock file does not hold it.
    is_missing: bool = False
    # It has a marker, or is in a group, that Poetry's lock may leave out.
    is_conditional: bool = False


def other_index(*urls: str | None) -> str | None:
    """Return the first of these addresses that is not the public index's."""
    return next((url for url in urls if url and not _PUBLIC_HOST.fullmatch(urlsplit(url).hostname or "")), None)
