"""The parts of an office document that hold its text: within limits, and mended where anydoc would lose some."""

import re
from html import unescape
from io import BytesIO
from itertools import count
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from kbstore.core.content import SLIDE_ANCHOR
from kbstore.errors import ContentError
from kbstore.extract.formats.table import MB

LARGEST_UNZIPPED = 20 * MB
MOST_PARTS = 10_000
_TEXT_PART = re.compile(r"(?i)mimetype|(?!.*(?:pivotCache|calcChain|externalLinks)).*\.(?:rels|opf|css|[xv]ml|x?html?)")
_SLIDE_LINKS = re.compile(r".*/slides/_rels/([\w.]+)\.rels")
_LINK_TO_SLIDE = (
    '<Relationship Id="self" Target="{}" '
    'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/slide"/></Relationships>'
)
_ODF_SLIDE = re.compile(rb"<draw:page(?: [^<>]*)?>")
# Comments, and the stand-in for a page's number.
_ODF_ASIDE = re.compile(rb"<(office:annotation|text:page-number)(?: [^<>]*)?(?<!/)>(?:[^<]++|<(?!/?\1[ >]))*+</\1>")
_ODF_TITLE = '<draw:frame presentation:class="title"><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>'
# These say only how Word's text looks, and take more memory to parse than the text does.
_LOOKS = (
    rb"<w:(?:rFonts|sz|szCs|bCs|iCs|lang|color|kern|spacing|ind|jc|shd|noProof|proofErr|cnfStyle|tcW|vAlign"
    rb"|top|left|bottom|right)(?: [^<>]*)?/>"
)
_NUMBER = "(?=[-+0-9]|−)".encode()
# anydoc ignores Word's styles for code within a line, so such text is put between these two noncharacters.
CODE_START, CODE_END = "\ufdee", "\ufdef"
_CODE_STYLE = rb'<w:rStyle w:val="(?:VerbatimChar|SourceText|HTMLCode|(?:Inline)?Code(?:Char)?)"/>'
# What stands between one of the properties of a piece of Word's text, and that text.
_UP_TO_TEXT = rb"(?:<w:[^<>]*/>){0,9}</w:rPr><w:t(?: [^<>]*)?>"
_MENDS = (
    # Some programs put a space before the end of a tag, which the patterns below do not expect.
    (rb"(<w:[^<>]*) />", rb"\1/>"),
    (_LOOKS, b""),
    # A sheet may have far more cells that are only formatted than cells that hold something.
    (rb'<c r="[^<>]*/>', b""),
    # Text that Word hides is dropped.
    (rb'(<w:vanish(?: w:val="(?:1|true)")?/>' + _UP_TO_TEXT + rb")[^<]+", rb"\1"),
    (rb"(%b%b)([^<]+)" % (_CODE_STYLE, _UP_TO_TEXT), rf"\1{CODE_START}\2{CODE_END}".encode()),
    (rb"<w:noBreakHyphen/>", b"<w:t>-</w:t>"),
    (rb'<w:name w:val="(?i:code|code block)"/>', b'<w:name w:val="Source Code"/>'),
    # A raised number gets a `^`, or 10⁶ would read as 106. The three patterns are for Word, PowerPoint and EPUB.
    (rb'<w:vertAlign w:val="superscript"/>' + _UP_TO_TEXT + _NUMBER, rb"\g<0>^"),
    (rb'<a:rPr [^<>]*?baseline="[1-9][^<>]*>(?:<(?!a:[rt][ >P])[^<>]*>){0,30}<a:t>' + _NUMBER, rb"\g<0>^"),
    (rb"<sup(?: [^<>]*)?>" + _NUMBER, rb"\g<0>^"),
    # A row that a filter hid when the workbook was saved is still part of the table.
    (rb'(<row(?= )[^<>]*?) hidden="(?:1|true)"', rb"\1"),
)


def text_parts(data: bytes) -> dict[str, bytes]:
    """Pictures and embedded files are never unzipped."""
    try:
        with ZipFile(BytesIO(data)) as archive:
            return _unzip(archive)
    except ContentError:
        raise
    except Exception as error:
        # zipfile has no one type for a damaged file.
        raise ContentError(f"it cannot be read: {str(error) or type(error).__name__}") from None


def _unzip(archive: ZipFile) -> dict[str, bytes]:
    entries = [entry for entry in archive.infolist() if _TEXT_PART.fullmatch(entry.filename)]
    if len(entries) > MOST_PARTS:
        raise ContentError(f"it has over {MOST_PARTS:,} parts")
    if sum(entry.file_size for entry in entries) > LARGEST_UNZIPPED:
        raise ContentError(f"its text is larger than {LARGEST_UNZIPPED // MB} MB when unzipped")
    parts = {}
    for entry in entries:
        # With any other method, zipfile unpacks more than it is asked for.
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ContentError("it is compressed in a way that office programs do not use")
        with archive.open(entry) as stream:
            parts[entry.filename] = part = stream.read(entry.file_size)
        if entry.filename.endswith(".xml") and b"<!ENTITY" in part.replace(b"\0", b""):
            raise ContentError("its XML declares a document type with entities, which office programs never do")
    return parts


def mended_rtf(data: bytes) -> bytes:
    """Drop what was deleted while changes were tracked, and mark raised numbers."""
    if b"\\deleted" in data:
        data = re.sub(rb"\{(?=[^{}]*?\\deleted(?![a-z0]))[^{}]*+(?<!\\)\}", b"", data)
    return re.sub(rb"\\super\b(?:\\[a-z]++-?\d*+|\s){0,30}+" + _NUMBER, rb"\g<0>^", data)


def mended_zip(parts: dict[str, bytes]) -> bytes:
    copy = BytesIO()
    with ZipFile(copy, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, _mended(name, part))
    return copy.getvalue()


def _mended(name: str, part: bytes) -> bytes:
    if slide := _SLIDE_LINKS.fullmatch(name):
        # anydoc shows where a slide starts only if a link leads to it.
        return part.replace(b"</Relationships>", _LINK_TO_SLIDE.format(slide[1]).encode())
    if name == "content.xml":
        return _mended_open_document(part)
    for pattern, replacement in _MENDS:
        part = re.sub(pattern, replacement, part)
    return part


def _mended_open_document(content: bytes) -> bytes:
    content = _ODF_ASIDE.sub(b"", content)
    raised = _styles_with(content, b'style:text-position="(?:super|[1-9])')
    spans = rb'<text:span text:style-name="([^"<]*)">' + _NUMBER
    content = re.sub(spans, lambda span: span[0] + b"^" * (span[1] in raised), content)
    # A slide starts with its first title, and anydoc makes an anchor of a title's text.
    numbers = count(1)
    return _ODF_SLIDE.sub(lambda tag: tag[0] + _ODF_TITLE.format(f"{SLIDE_ANCHOR}{next(numbers)}").encode(), content)


def _styles_with(content: bytes, setting: bytes) -> set[bytes]:
    return set(re.findall(rb'<style:style style:name="([^"<]*)"[^<>]*>\s*<[^<>]*' + setting, content))


def sheet_names(parts: dict[str, bytes]) -> dict[str, bool]:
    """The name of each sheet, and whether it is visible."""
    content = parts.get("content.xml", b"")
    hiding = [b'"%b"' % style for style in _styles_with(content, b'table:display="false"')][:100]
    tags = re.findall(rb"<(?:\w+:)?sheet [^<>]*", parts.get("xl/workbook.xml", b""))
    names = {}
    for tag in tags or re.findall(rb"<table:table [^<>]*", content):
        if name := re.search(rb'[ :]name="([^"]*)"', tag):
            is_hidden = any(sign in tag for sign in (b'state="hidden"', b'state="veryHidden"', *hiding))
            names[" ".join(unescape(name[1].decode(errors="replace")).split())] = not is_hidden
    return names
