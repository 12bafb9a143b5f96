"""Turn a page or file into a document: parse it, mask its secrets and cut it into chunks. Workers run this."""

from dataclasses import replace

from kbstore.core.content import Content
from kbstore.core.steps import Steps, at_once
from kbstore.core.text import one_line
from kbstore.core.urls import REDACTED, absolute, resolve
from kbstore.core.values import Document, Link, Page, PageFacts, pack_links
from kbstore.errors import ContentError
from kbstore.extract import secrets
from kbstore.extract.chunker import analyse
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import FORMATS
from kbstore.extract.secrets.credential_files import is_credentials_file
from kbstore.extract.secrets.finder import secret_values
from kbstore.extract.secrets.masking import masked, without

# Kept with each page and file. What an older reader made is read again, whatever its ETag or fingerprint says.
READERS = {name: f"{name} {row.version}.{secrets.VERSION}" for name, row in FORMATS.items()}


def read_page(body: Body, robots_header: str = "") -> Page:
    return at_once(read_page_in_steps(body, robots_header))


def read_page_in_steps(body: Body, robots_header: str) -> Steps[Page]:
    # Servers send Markdown as plain text.
    is_markdown = body.format == "text" and body.data.removeprefix(b"\xef\xbb\xbf").startswith(b"# ")
    content, facts, unread = yield from FORMATS["markdown" if is_markdown else body.format].read_in_steps(body)
    yield
    facts = facts or PageFacts(packed_links=pack_links(content_links(content, body.url or "")))
    rules = _robots_rules(f"{facts.robots}, {robots_header}") if body.reading.obey_robots else set()
    if rules & {"noindex", "none"}:
        facts.left_out = "noindex"
    if rules & {"nofollow", "none"}:
        facts.packed_links = "[]"
    page = as_page(body.url or "", content, facts, READERS[body.format])
    page.document.unread = unread
    return page


def read_file(body: Body, path: str = "") -> Document:
    content, _, unread = FORMATS[body.format].read(body)
    if is_credentials_file(path, content.text):
        raise ContentError("secret")
    return replace(as_document(content)[0], unread=unread)


def as_page(url: str, content: Content, facts: PageFacts, reader: str = "") -> Page:
    document, found = as_document(content)
    page = Page(url, document, reader, **vars(facts))
    # The description and the links of menus are not part of the text, so they are searched for secrets separately.
    for text in filter(None, (page.description, page.packed_links)):
        found += secret_values(text)
    if found:
        mask = without(found)
        page.description = mask(page.description)
        # A link is followed without its secret, as it is without a session id.
        links = (Link(absolute(mask(url)) or "", mask(text), mask(context)) for url, text, context in page.links)
        page.packed_links = pack_links([link for link in links if link.url and REDACTED not in link.url])
    return page


def as_document(content: Content) -> tuple[Document, list[str]]:
    """The document, and the secrets that were masked in it."""
    content, found = masked(content)
    document = analyse(content)
    document.masked = len(found)
    return document, found


def content_links(content: Content, base: str) -> list[Link]:
    """Each link, with the rest of its line as context."""
    links = []
    for start, end, address in content.links:
        if address and (url := resolve(base, address)):
            # Markdown's own text holds the address too.
            label = content.text[start:end].removeprefix("[").partition("](")[0].replace("`", "")
            links.append(Link(url, one_line(label, 200), content.text[end : end + 300].partition("\n")[0].strip(": ")))
    return list(dict.fromkeys(links))


def _robots_rules(value: str) -> set[str]:
    """The rules for all crawlers or for kbstore. In a header, `name:` addresses the rules after it to one crawler."""
    rules = set()
    applies = True
    for rule in value.lower().split(","):
        agent, colon, rest = rule.partition(":")
        if colon and not agent.strip().startswith(("max-", "unavailable_after")):
            applies, rule = agent.strip() == "kbstore", rest
        if applies:
            rules.update(rule.split())
    return rules
