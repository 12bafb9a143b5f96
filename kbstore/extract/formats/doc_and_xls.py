"""A file named `.doc` or `.xls`. Programs give those names to anything that Word or Excel can open."""

import re

from kbstore.extract.formats import mail
from kbstore.extract.formats.reader import Body, Parsed
from kbstore.extract.formats.table import FORMATS

_OFFICE_OR_RTF = (b"\xd0\xcf\x11\xe0", b"PK\3\4", b"{\\rtf")
_HTML = re.compile(rb"<(?:!doctype html|html|body)\b|\A\W*<table\b", re.IGNORECASE)


def read(body: Body) -> Parsed:
    if body.data.startswith(_OFFICE_OR_RTF):
        return FORMATS["docx"].read(body)
    # Confluence exports MHTML, and Jira exports HTML.
    if mail.is_mime(body.data):
        return mail.read(body)
    start = body.data[:2000].replace(b"\0", b"")
    is_delimited = body.format == "xls" and b"<?xml" not in start
    name = "html" if _HTML.search(start) else "csv" if is_delimited else "text"
    return FORMATS[name].read(body._replace(format=name))
