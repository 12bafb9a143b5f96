"""A response body to a page."""

from typing import NamedTuple

from kbstore.errors import ContentError
from kbstore.models import Page, pack_links
from kbstore.text.plain import decode_page, one_line, storable, unix_lines

_FORMATS = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/markdown": "markdown",
    "text/x-markdown": "markdown",
    "text/plain": "text",
    "text/x-rst": "text",
    "application/pdf": "pdf",
}
_FORMATS_BY_SUFFIX = {"html": "html", "htm": "html", "md": "markdown", "txt": "text", "rst": "text", "pdf": "pdf"}


class Reading(NamedTuple):
    """How to read pages."""

    selector: str | None = None
    link_context: bool = False
    obey_robots: bool = True
    rendered: bool = False


def body_format(url: str, content_type: str) -> str | None:
    """None for a type that kbstore does not read."""
    media_type = content_type.partition(";")[0].strip().lower()
    by_suffix = _FORMATS_BY_SUFFIX.get(url.partition("?")[0].rpartition(".")[2].lower())
    if media_type in ("", "application/octet-stream") or (media_type, by_suffix) == ("text/plain", "markdown"):
        return by_suffix or (None if media_type else "html")
    return _FORMATS.get(media_type)


def read_page(url: str, body: bytes, content_type: str, robots_header: str, reading: Reading) -> Page:
    # Readers are imported on use: the crawler's own process needs none of them, and most sites only one.
    kind = body_format(url, content_type)
    robots = robots_header
    if kind == "pdf":
        from kbstore.text.pdf import read_pdf

        page = Page(url, read_pdf(body))
    elif kind == "html":
        page, robots_meta = read_html(url, decode_page(body, content_type, url), reading)
        robots = f"{robots_meta}, {robots}"
    else:
        from kbstore.text.markdown import markdown_links, read_markdown
        from kbstore.text.rst import read_rst

        text = storable(unix_lines(decode_page(body, content_type, url)))
        if kind == "markdown" or text.startswith("# "):
            page = Page(url, read_markdown(text), pack_links(markdown_links(text, url)))
        else:
            page = Page(url, read_rst(text))
    rules = _robots_rules(robots) if reading.obey_robots else set()
    if rules & {"noindex", "none"}:
        page.left_out = "noindex"
    if rules & {"nofollow", "none"}:
        page.packed_links = "[]"
    return page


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


def read_html(url: str, html: str, reading: Reading) -> tuple[Page, str]:
    """The page, and the content of its robots meta tags."""
    from kbstore.text import html_content, html_links, html_markdown

    html = html_markdown.without_reserved(html)
    tree = html_content.parse(html)
    base = html_links.base_of(tree, url)
    meta = html_links.meta_tags(tree)
    links = html_links.page_links(tree, url, base, with_context=reading.link_context, obey_nofollow=reading.obey_robots)
    hints = html_links.map_hints(tree, base)
    scripted = html_content.has_scripts(tree)
    title = tree.css_first("title:not(svg *)")
    has_password_field = "password" in html and bool(tree.css_first("input[type=password]"))
    title_text = one_line(title.text(), 300) if title else ""
    roots = html_content.main_content(tree, html, reading.selector)
    is_blank = not roots and len(tree.body.text(strip=True) if tree.body else "") < 300
    document = html_markdown.to_document(roots, title_text)
    redirect = html_links.refresh_target(meta.get("refresh", ""), base)
    page = Page(
        url,
        document,
        pack_links(links),
        description=one_line(f"{meta.get('description', '')} {meta.get('keywords', '')}", 500),
        map_hints=hints,
        left_out=None if roots or not reading.selector else "unselected",
        asks_for_password=has_password_field and len(document.text) < 1000,
        redirect=redirect if redirect != url else None,
        is_shell=scripted
        and (bool(roots) or is_blank)
        and html_content.is_placeholder(tree, document.text, rendered=reading.rendered),
    )
    return page, f"{meta.get('robots', '')}, {meta.get('kbstore', '')}"


def read_preview(body: bytes, content_type: str) -> str:
    """The title, description and keywords in the start of a page."""
    from kbstore.text import html_content, html_links

    if body_format("", content_type) != "html":
        raise ContentError("not an HTML page")
    tree = html_content.parse(storable(decode_page(body, content_type)))
    meta = html_links.meta_tags(tree)
    title = tree.css_first("title")
    return one_line(f"{title.text() if title else ''} {meta.get('description', '')} {meta.get('keywords', '')}", 600)
