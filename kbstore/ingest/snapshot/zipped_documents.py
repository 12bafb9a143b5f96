"""Read a zip in a folder as if it were a folder, if it holds documents, as a wiki's export does."""

import re
from collections.abc import Iterator
from pathlib import Path

from kbstore.errors import ContentError
from kbstore.ingest.snapshot import archives, trees
from kbstore.ingest.snapshot.path_filter import PathFilter, is_zip
from kbstore.ingest.snapshot.trees import Entry, Skipped

_NOT_THE_TEAMS_OWN = re.compile(
    r"(?:^|/)_*(?:tests?|specs?|test[-_]?(?:data|files|resources)|fixtures?|samples?|examples?|mocks?|data(?:sets?)?"
    r"|third[-_]?party|external|deps|libs?|dist|build|target)_*/",
    re.IGNORECASE,
)


def folder_entries(root: Path, path_filter: PathFilter) -> Iterator[Entry | Skipped]:
    for entry in trees.folder_entries(root, path_filter.may_hold_wanted):
        # A zip with any other reason to be skipped, such as being ignored, stays closed.
        if entry == Skipped(entry.path, "binary") and is_zip(entry.path):
            yield from path_filter.apply(_zip_entries(root, entry.path, path_filter))
        elif path_filter.is_wanted(entry.path):
            yield entry


def _zip_entries(root: Path, path: str, path_filter: PathFilter) -> Iterator[Entry | Skipped]:
    is_asked_for = path_filter.names(path)
    if _NOT_THE_TEAMS_OWN.search(path) and not is_asked_for:
        yield Skipped(path, "zip among tests, data or builds")
        return
    try:
        yield from archives.document_entries(root / path, path, path_filter, is_asked_for=is_asked_for)
    except ContentError as error:
        yield Skipped(path, str(error))
