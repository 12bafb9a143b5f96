"""A file named `.doc`. Programs give that name to anything that Word can open."""

import re

from kbstore.extract.formats import mail
from kbstore.extract.formats.reader import Body, Parsed
from kbstore.extract.formats.table import FORMATS

_WORD_OR_RTF = (b"\xd0\xcf\x11\xe0", b"PK\3\4", b"{\\rtf")
_HTML = re.compile(rb"<(?:!doctype html|html|body)\b", re.IGNORECASE)


def read(body: Body) -> Parsed:
    if body.data.startswith(_WORD_OR_RTF):
        return FORMATS["docx"].read(body._replace(format="docx"))
    # Confluence exports MHTML, and Jira exports HTML.
    if mail.is_mime(body.data):
        return mail.read(body)
    name = "html" if _HTML.search(body.data[:2000].replace(b"\0", b"")) else "text"
    return FORMATS[name].read(body._replace(format=name))
