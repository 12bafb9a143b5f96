"""Store a text of the user's own, as a file in a source that holds such texts."""

from contextlib import suppress
from datetime import datetime, timedelta

from kbstore.core.config import check_names
from kbstore.core.specs import TEXTS
from kbstore.core.text import as_file, storable
from kbstore.core.values import timestamp
from kbstore.errors import ContentError, UsageError
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import file_format
from kbstore.extract.reading import read_file
from kbstore.extract.secrets.masking import in_address
from kbstore.ingest.snapshot.exclusions import reason_to_skip_file
from kbstore.reports import TextReport
from kbstore.store import files, sources, versions
from kbstore.store.database import Database
from kbstore.store.documents import add_documents
from kbstore.store.files import StoredFile
from kbstore.store.versions import LATEST

# A text under such a name is a note on that file, or was taken from it.
_NOT_FOR_TEXTS = ("pdf.reader", "office", "doc_and_xls", "mail", "man.reader")


def add_text(database: Database, text: str, location: str, name: str) -> TextReport:
    check_names(name, None)
    if not (isinstance(text, str) and text.strip()):
        raise UsageError("the text is empty, or is not a string")
    if not (isinstance(location, str) and location.strip() and location.isprintable()):
        raise UsageError("the location must be printable text, such as notes/deploy.md")
    found = file_format(location)
    data = as_file(storable(text))
    kind = found.name if found.name and found.reader not in _NOT_FOR_TEXTS else "markdown"
    if reason := reason_to_skip_file(location, len(data), kind):
        raise ContentError(f"{in_address(location)} is not stored: {reason}")
    document = read_file(Body(data, kind), location)
    with database.write(create=True) as connection:
        source = sources.source_by_id(connection, sources.ensure_source(connection, name, TEXTS.kind, TEXTS.origin))
        if source.kind != TEXTS.kind:
            raise UsageError(f"{name} is a snapshot, and its next refresh would drop the text; give another name")
        document_id = add_documents(connection, [document])[document.digest]
        version = versions.default_version(connection, source.id)
        old = files.file_at(connection, version.id, location) if version else None
        new = {location: StoredFile(document_id, document.digest, _time_after(old))}
        if version is None:
            files.save_snapshot(connection, source.id, LATEST, TEXTS, new)
        # The same text keeps its old time, or it would win over a teammate's edit when files are merged.
        elif old is None or old.document_id != document_id:
            files.put_files(connection, version.id, new)
    return TextReport(source=name, location=location, masked=document.masked)


def _time_after(old: StoredFile | None) -> str:
    """Return the time now, or just after the replaced text's if that came from a clock that is ahead."""
    now = timestamp()
    if old and old.edited_by >= now:
        with suppress(ValueError, OverflowError):
            return timestamp(datetime.fromisoformat(old.edited_by) + timedelta(milliseconds=1))
    return now
