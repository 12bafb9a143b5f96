"""A snapshot's `include` and `exclude`."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pathspec import GitIgnoreSpec

from kbstore.errors import UsageError
from kbstore.ingest.snapshot.exclusions import is_clutter
from kbstore.ingest.snapshot.ignores import GLOB_BACKEND
from kbstore.ingest.snapshot.trees import Entry, Skipped


def is_zip(path: str) -> bool:
    return path.lower().endswith(".zip")


class PathFilter:
    """Chooses paths by .gitignore patterns. An empty `include` includes everything."""

    def __init__(self, include: Sequence[str], exclude: Sequence[str]) -> None:
        try:
            self._include = GitIgnoreSpec.from_lines(include, backend=GLOB_BACKEND) if include else None
            self._exclude = GitIgnoreSpec.from_lines(exclude, backend=GLOB_BACKEND)
            self._clutter = GitIgnoreSpec.from_lines(filter(is_clutter, include), backend=GLOB_BACKEND)
        except (ValueError, TypeError, re.error) as error:
            raise UsageError(f"a pattern to include or exclude is wrong: {error}") from None
        self.has_include = bool(include)
        self._names = {pattern.rpartition("/")[2] for pattern in include}

    def is_wanted(self, path: str) -> bool:
        return (self._include is None or self._include.match_file(path)) and not self._exclude.match_file(path)

    def may_hold_wanted(self, path: str) -> bool:
        """A zip is like a folder: `include` may choose files inside it."""
        return self.is_wanted(path) or (is_zip(path) and not self._exclude.match_file(path))

    def names(self, path: str) -> bool:
        """Tell whether `include` asks for this file or its kind. `*.map` and `vendor/` do, and `lib/` does not."""
        return path.rpartition("/")[2] in self._names or self._clutter.match_file(path)

    def apply(self, entries: Iterable[Entry | Skipped]) -> Iterator[Entry | Skipped]:
        return (entry for entry in entries if self.is_wanted(entry.path))
