"""A Word document, by way of HTML."""

import re
from io import BytesIO
from zipfile import ZipFile

import mammoth

from kbstore.core.steps import at_once
from kbstore.errors import ContentError
from kbstore.extract.formats.html import content, conversion, markers
from kbstore.extract.formats.reader import Body, Parsed
from kbstore.extract.formats.table import MB

LARGEST_UNZIPPED = 20 * MB
_LOCKED_OR_OLD = b"\xd0\xcf\x11\xe0"
# mammoth takes about a kilobyte for each element and attribute. Most say how the text looks, or when it was edited.
_FORMATTING = re.compile(
    rb"<w:(?:rFonts|sz|szCs|bCs|iCs|lang|color|kern|spacing|ind|jc|shd|noProof|proofErr|cnfStyle|tcW|vAlign"
    rb"|top|left|bottom|right)(?: [^<>]*)?/>"
)
_EDIT_MARKS = re.compile(rb'(<w:(?:p|r|t|tr))(?: (?:w:rsid\w*|w14:\w+|xml:space)="[^"<]*")+')
_EMPTY_PROPERTIES = re.compile(rb"<w:(rPr|pPr|tcPr|tcBorders)(?:/>|></w:\1>)")
_CODE_STYLES = ("Code", "Source Code", "Code Block", "HTML Preformatted", "Preformatted Text")
_STYLES = "\n".join(
    ["p[style-name='Title'] => h1:fresh", "r[style-name='Verbatim Char'] => code"]
    + [f"p[style-name='{name}'] => pre:separator('\\n')" for name in _CODE_STYLES]
)


def read(body: Body) -> Parsed:
    if body.data.startswith(_LOCKED_OR_OLD):
        raise ContentError("the document has a password, or is in Word's old format: save it as plain .docx")
    try:
        html = _as_html(_text_parts(body.data))
    except ContentError:
        raise
    except Exception as error:
        # Neither zipfile nor mammoth has one type for a damaged file.
        raise ContentError(f"the Word document cannot be read: {str(error) or type(error).__name__}") from None
    root, _ = content.main_content(content.parse(markers.without_reserved(html)), None)
    assert root is not None
    return Parsed(at_once(conversion.convert(root, "", None, is_marked=True)))


def _text_parts(data: bytes) -> BytesIO:
    """Copy only the XML parts, within the size limit, so that mammoth cannot unzip anything larger."""
    copy = BytesIO()
    room = LARGEST_UNZIPPED
    with ZipFile(BytesIO(data)) as archive, ZipFile(copy, "w") as kept:
        for name in dict.fromkeys(name for name in archive.namelist() if name.endswith((".xml", ".rels"))):
            with archive.open(name) as stream:
                part = stream.read(room + 1)
            room -= len(part)
            if room < 0:
                raise ContentError(f"its text is larger than {LARGEST_UNZIPPED // MB} MB when unzipped")
            if b"<!DOCTYPE" in part.replace(b"\0", b""):
                raise ContentError("its XML declares a document type, which Word never does")
            kept.writestr(name, _without_formatting(part))
    return copy


def _without_formatting(xml: bytes) -> bytes:
    xml = _EDIT_MARKS.sub(rb"\1", _FORMATTING.sub(b"", xml))
    # Empty properties nest, so they take two passes.
    return _EMPTY_PROPERTIES.sub(b"", _EMPTY_PROPERTIES.sub(b"", xml))


def _as_html(document: BytesIO) -> str:
    # A picture leaves its description, and is never opened.
    pictures = mammoth.images.img_element(lambda _: {})
    result = mammoth.convert_to_html(
        document, style_map=_STYLES, convert_image=pictures, include_embedded_style_map=False
    )
    return str(result.value)
