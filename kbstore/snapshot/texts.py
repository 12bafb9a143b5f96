"""Store a text of the user's own, as a file in a source that holds such texts."""

from kbstore.config import check_names
from kbstore.errors import ContentError, UsageError
from kbstore.formats.reader import Body
from kbstore.formats.table import file_format
from kbstore.plain import as_file, storable
from kbstore.reading import read_file
from kbstore.reports import TextReport
from kbstore.snapshot.exclusions import file_refusal
from kbstore.specs import TEXTS
from kbstore.store import files, sources, versions
from kbstore.store.database import Database
from kbstore.store.documents import add_documents
from kbstore.store.files import StoredFile
from kbstore.store.versions import LATEST


def add_text(database: Database, text: str, location: str, name: str) -> TextReport:
    check_names(name, None)
    if not (isinstance(text, str) and text.strip()):
        raise UsageError("the text is empty, or is not a string")
    if not (isinstance(location, str) and location.strip() and location.isprintable()):
        raise UsageError("the location must be printable text, such as notes/deploy.md")
    found = file_format(location)
    data = as_file(storable(text))
    kind = found.name if found.name and found.name not in ("pdf", "docx") else "markdown"
    if reason := file_refusal(location, len(data), kind):
        raise ContentError(f"{location} is not stored: {reason}")
    document = read_file(Body(data, kind), location)
    with database.write(create=True) as connection:
        source = sources.source_by_id(connection, sources.ensure_source(connection, name, TEXTS.kind, TEXTS.origin))
        if source.kind != TEXTS.kind:
            raise UsageError(f"{name} is a snapshot, and its next refresh would drop the text; give another name")
        file = StoredFile(add_documents(connection, [document])[document.digest], document.digest)
        if version := versions.default_version(connection, source.id):
            files.put_file(connection, version.id, location, file)
        else:
            files.save_snapshot(connection, source.id, LATEST, TEXTS, {location: file})
    return TextReport(source=name, location=location, masked=document.masked)
