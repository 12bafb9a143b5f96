"""Word, PowerPoint, Excel, OpenDocument, RTF and EPUB. anydoc parses them all, on this machine."""

from codecs import BOM_UTF8

import anydoc

from kbstore.errors import ContentError
from kbstore.extract.formats import office_parts, sheets
from kbstore.extract.formats.office_blocks import document_content, grid_rows, plain_text
from kbstore.extract.formats.reader import Body, Parsed

# Old binary documents start with this, and so do new ones that have a password.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def read(body: Body) -> Parsed:
    """The bytes say which of these formats it is, since names and media types are often wrong."""
    data, sheet_names = _prepared(body.data)
    kind = anydoc.format_from_bytes(data)
    if kind is None and data.startswith(_COMPOUND_FILE):
        raise ContentError("it cannot be read: it has a password, or is damaged")
    if kind is None or kind == "pdf":
        raise ContentError("it cannot be read: it is damaged, or is not the format that its name says")
    document = _parse(data, kind)
    if kind in ("xlsx", "ods"):
        parsed = sheets.parse(_visible_sheets(document, sheet_names))
    else:
        parsed = Parsed(document_content(document, is_slides=kind in ("pptx", "odp", "ppt")))
    if not parsed.content.text.strip():
        raise ContentError("it cannot be read: it holds no text, and pictures are not read")
    return parsed


def _prepared(data: bytes) -> tuple[bytes, dict[str, bool]]:
    if data.startswith(b"PK"):
        parts = office_parts.text_parts(data)
        return office_parts.mended_zip(parts), office_parts.sheet_names(parts)
    data = data.removeprefix(BOM_UTF8)
    return office_parts.mended_rtf(data) if data.startswith(b"{") else data, {}


def _parse(data: bytes, kind: anydoc.Format) -> anydoc.Document:
    try:
        # Unlike `to_markdown`, this function has no way to send a file to a hosted service.
        return anydoc.to_document(data, kind)
    except anydoc.EncryptedError:
        raise ContentError("it has a password: save a copy without one") from None
    except anydoc.ConvertError as error:
        raise ContentError(f"it cannot be read: {error}") from None


def _visible_sheets(document: anydoc.Document, names: dict[str, bool]) -> list[sheets.Sheet]:
    """anydoc puts a heading before each sheet's table, unless there is only one sheet."""
    name = next((name for name, is_visible in names.items() if is_visible), "")
    found = []
    for block in document.blocks:
        if block.table is None:
            name = plain_text([block])
        elif names.get(name, True):
            found.append(sheets.Sheet(name, grid_rows(block.table, plain_text)))
    return found
