"""The one road from bytes to a document: read, mask secrets, analyse. Worker processes run it."""

from kbstore.core.content import Content
from kbstore.core.urls import REDACTED, absolute
from kbstore.core.values import Document, Link, Page, PageFacts, pack_links
from kbstore.errors import ContentError
from kbstore.extract import secrets
from kbstore.extract.chunker import analyse
from kbstore.extract.formats.pages import parse_page
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import FORMATS
from kbstore.extract.secrets.credential_files import is_credentials_file
from kbstore.extract.secrets.finder import secret_values
from kbstore.extract.secrets.masking import masked, without

# Kept with each page and file. What an older reader made is read again, whatever its ETag or fingerprint says.
READERS = {name: f"{name} {row.version}.{secrets.VERSION}" for name, row in FORMATS.items()}


def read_page(body: Body, robots_header: str = "") -> Page:
    return as_page(body.url or "", *parse_page(body, robots_header), READERS[body.format])


def read_file(body: Body, path: str = "") -> Document:
    content = FORMATS[body.format].read(body).content
    if is_credentials_file(path, content.text):
        raise ContentError("secret")
    return as_document(content)[0]


def as_page(url: str, content: Content, facts: PageFacts, reader: str = "") -> Page:
    document, struck = as_document(content)
    page = Page(url, document, reader, **vars(facts))
    # A menu's links are not part of the text.
    for text in filter(None, (page.description, page.packed_links)):
        struck += secret_values(text)
    if struck:
        strike = without(struck)
        page.description = strike(page.description)
        # A link is followed without its secret, as it is without a session id.
        links = (Link(absolute(strike(url)) or "", strike(text), strike(context)) for url, text, context in page.links)
        page.packed_links = pack_links([link for link in links if link.url and REDACTED not in link.url])
    return page


def as_document(content: Content) -> tuple[Document, list[str]]:
    """Also gives the secrets that were masked."""
    content, struck = masked(content)
    document = analyse(content)
    document.masked = len(struck)
    return document, struck
