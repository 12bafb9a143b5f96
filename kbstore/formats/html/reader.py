"""Read HTML: its main content as Markdown, and what it says of itself and of other pages."""

from kbstore.errors import ContentError
from kbstore.formats.html import content, links, markdown
from kbstore.formats.reader import Body, Parsed
from kbstore.formats.table import FORMATS, page_format
from kbstore.plain import decode_page, one_line, storable
from kbstore.values import PageFacts, pack_links


def read(body: Body) -> Parsed:
    if body.url is None:
        body.refuse_binary()
    url, reading = body.url or "http://localhost/", body.reading
    html = markdown.without_reserved(decode_page(body.data, body.content_type, body.url))
    tree = content.parse(html)
    base = links.base_of(tree, url)
    meta = links.meta_tags(tree)
    found = links.page_links(tree, url, base, with_context=reading.link_context, obey_nofollow=reading.obey_robots)
    hints = links.map_hints(tree, base)
    scripted = content.has_scripts(tree)
    title = tree.css_first("title:not(svg *)")
    has_password_field = "password" in html and bool(tree.css_first("input[type=password]"))
    title_text = one_line(title.text(), 300) if title else ""
    roots = content.main_content(tree, html, reading.selector)
    is_blank = not roots and len(tree.body.text(strip=True) if tree.body else "") < 300
    converted = markdown.to_content(roots, title_text, base if base != url else None)
    redirect = links.refresh_target(meta.get("refresh", ""), base)
    facts = PageFacts(
        packed_links=pack_links(found),
        description=one_line(f"{meta.get('description', '')} {meta.get('keywords', '')}", 500),
        map_hints=hints,
        robots=f"{meta.get('robots', '')}, {meta.get('kbstore', '')}",
        left_out=None if roots or not reading.selector else "unselected",
        asks_for_password=has_password_field and len(converted.text) < 1000,
        redirect=redirect if redirect != url else None,
        is_shell=scripted
        and (bool(roots) or is_blank)
        and content.is_placeholder(tree, converted.text, rendered=reading.rendered),
    )
    return Parsed(converted, facts)


def read_preview(data: bytes, content_type: str) -> str:
    """The title, description and keywords in the start of a page."""
    if page_format("", content_type) != FORMATS["html"]:
        raise ContentError("not an HTML page")
    tree = content.parse(storable(decode_page(data, content_type)))
    meta = links.meta_tags(tree)
    title = tree.css_first("title")
    return one_line(f"{title.text() if title else ''} {meta.get('description', '')} {meta.get('keywords', '')}", 600)
