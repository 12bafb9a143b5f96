"""Tell a manual page, which may be gzipped, from the other files whose names end in a number."""

import re
import zlib

from kbstore.errors import ContentError
from kbstore.extract.formats.man.page import Page
from kbstore.extract.formats.reader import Body, Parsed
from kbstore.extract.formats.table import FORMATS, MB

_TITLE_OR_HEADING = re.compile(r"^\.[ \t]*(?:TH|Dt|SH|Sh)[ \t]", re.MULTILINE)
_ONLY_POINTS = re.compile(r"""(?:[.']\\".*\n)*+\.so .*\s*""")


def read(body: Body) -> Parsed:
    is_gzipped = body.data.startswith(b"\x1f\x8b")
    text = body._replace(data=_unzipped(body.data) if is_gzipped else body.data, format="").text()
    if _TITLE_OR_HEADING.search(text):
        return Parsed(Page(text).write())
    if _ONLY_POINTS.fullmatch(text):
        raise ContentError("another name for a manual page")
    if is_gzipped:
        raise ContentError("binary")
    return FORMATS[""].read(body._replace(format=""))


def _unzipped(data: bytes) -> bytes:
    largest, inflater = FORMATS["man"].largest, zlib.decompressobj(wbits=31)
    try:
        unzipped = inflater.decompress(data, largest + 1)
    except zlib.error as error:
        raise ContentError(f"it cannot be unzipped: {error}") from None
    if len(unzipped) > largest:
        raise ContentError(f"larger than {largest // MB} MB when unzipped")
    if not inflater.eof:
        raise ContentError("it cannot be unzipped: it is cut short")
    return unzipped
