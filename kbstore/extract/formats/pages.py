"""What holds for a page of any format: the links that it leads to, and its rules for robots."""

from kbstore.core.content import Content
from kbstore.core.text import one_line
from kbstore.core.urls import resolve
from kbstore.core.values import Link, PageFacts, pack_links
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import FORMATS


def parse_page(body: Body, robots_header: str = "") -> tuple[Content, PageFacts]:
    # Servers send Markdown as plain text.
    is_markdown = body.format == "text" and body.data.removeprefix(b"\xef\xbb\xbf").startswith(b"# ")
    content, facts = FORMATS["markdown" if is_markdown else body.format].read(body)
    facts = facts or PageFacts(packed_links=pack_links(content_links(content, body.url or "")))
    rules = _robots_rules(f"{facts.robots}, {robots_header}") if body.reading.obey_robots else set()
    if rules & {"noindex", "none"}:
        facts.left_out = "noindex"
    if rules & {"nofollow", "none"}:
        facts.packed_links = "[]"
    return content, facts


def content_links(content: Content, base: str) -> list[Link]:
    """Each link, with the rest of its line as context."""
    links = []
    for start, end, address in content.links:
        if url := resolve(base, address):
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
