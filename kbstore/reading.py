"""The one road from bytes to a document: read, mask secrets, analyse. Worker processes run it."""

from kbstore.analysis.chunker import analyse
from kbstore.formats.pages import parse_page
from kbstore.formats.reader import Body
from kbstore.formats.table import FORMATS
from kbstore.values import Document, Page

# Kept with each page and file. What an older reader made is read again, whatever its ETag or fingerprint says.
READERS = {name: f"{name} {row.version}" for name, row in FORMATS.items()}


def read_page(body: Body, robots_header: str = "") -> Page:
    content, facts = parse_page(body, robots_header)
    return Page(body.url or "", analyse(content), READERS[body.format], **vars(facts))


def read_file(body: Body) -> Document:
    return analyse(FORMATS[body.format].read(body).content)
