"""Read HTML: its main content as Markdown, and what it says of itself and of other pages."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from kbstore.core.content import Content
from kbstore.core.steps import Steps
from kbstore.core.text import decode_page, one_line, storable, visible
from kbstore.core.urls import folder_of, resolve
from kbstore.core.values import Link, PageFacts, pack_links
from kbstore.errors import ContentError
from kbstore.extract.formats.html import api_viewers, content, conversion, generators, links, markers, shells
from kbstore.extract.formats.reader import Body, Parsed
from kbstore.extract.formats.table import FORMATS, page_format


def read(body: Body) -> Steps[Parsed]:
    if body.url is None:
        body.refuse_binary()
    url, reading = body.url or "http://localhost/", body.reading
    html = markers.without_reserved(decode_page(body.data, body.content_type, body.url))
    tree = content.parse(html)
    yield
    base = links.base_of(tree, url)
    found = links.page_links(tree, url, base, obey_nofollow=reading.obey_robots)
    routes = links.route_links(tree, url, base) if reading.rendered else []
    found = list({link.url: link for link in (*routes, *found)}.values()) if routes else found
    scripts = tree.tags("script")
    facts = _declared_facts(tree, scripts, url, base)
    viewer = api_viewers.find(tree, scripts, base)
    facts.packed_links = pack_links([*found, *(Link(target, "OpenAPI") for target in viewer.urls)])
    has_password_field = "password" in html and bool(tree.css_first("input[type=password]"))
    title = _title(tree)
    yield
    root, is_marked = content.main_content(tree, reading.selector)
    if root:
        converted = yield from conversion.convert(root, title, base if base != url else None, is_marked=is_marked)
    else:
        converted, facts.left_out = Content("doc", "", title), "unselected"
    if "#" in url or any(link.url.startswith(f"{url}#") for link in routes):
        # The fragment is the router's, so an anchor would lead nowhere.
        converted.outline = [mark._replace(anchor="") for mark in converted.outline]
    # A viewer's own text, where it has any, leaves out what is folded.
    if viewer.content and not reading.selector and (len(converted.text) < 300 or "__redoc_state" in html):
        return Parsed(viewer.content, facts)
    if _only_points_to(facts.canonical, converted, base) and facts.canonical != url:
        facts.redirect = facts.redirect or facts.canonical
    facts.asks_for_password = has_password_field and len(converted.text) < 1000
    if root or _is_blank(tree):
        facts.is_shell = shells.is_shell(html, converted, len(found), rendered=reading.rendered)
    # A page that only draws one file needs no browser. A file outside its folder may be outside the crawl's scope.
    if facts.is_shell and len(viewer.urls) == 1 and viewer.urls[0].startswith(folder_of(url)):
        facts.redirect = facts.redirect or viewer.urls[0]
    return Parsed(converted, facts)


def _only_points_to(target: str | None, text: Content, base: str) -> bool:
    """Whether the whole text is one link to the target, as on a page that redirects by script."""
    if len(text.links) != 1 or resolve(base, text.links[0].address) != target:
        return False
    return not (text.text[: text.links[0].start] + text.text[text.links[0].end :]).strip()


def _title(tree: LexborHTMLParser) -> str:
    title = tree.css_first("title:not(svg title)")
    return one_line(visible(title.text()), 300) if title else ""


def _is_blank(tree: LexborHTMLParser) -> bool:
    tree.strip_tags(["script", "style", "noscript", "svg"])
    return len(tree.body.text(strip=True) if tree.body else "") < shells.LONGEST_PLACEHOLDER


def _declared_facts(tree: LexborHTMLParser, scripts: list[LexborNode], url: str, base: str) -> PageFacts:
    meta = links.meta_tags(tree)
    redirect = links.refresh_target(meta.get("refresh", ""), base)
    canonical, alternates = links.other_addresses(tree, base)
    language = tree.root and (tree.root.attrs.get("lang") or tree.root.attrs.get("xml:lang"))
    return PageFacts(
        description=one_line(f"{meta.get('description', '')} {meta.get('keywords', '')}", 500),
        map_hints=links.map_hints(tree, scripts, base, meta.get("generator", "")),
        robots=f"{meta.get('robots', '')}, {meta.get('kbstore', '')}",
        redirect=redirect if redirect != url else None,
        language=links.language_tag(language or meta.get("content-language")),
        version=one_line(next(filter(None, map(meta.get, generators.VERSION_NAMES)), ""), 100),
        canonical=canonical,
        alternates=alternates,
    )


def read_preview(data: bytes, content_type: str) -> str:
    """The title, description and keywords in the start of a page."""
    if page_format("", content_type) != FORMATS["html"]:
        raise ContentError("not an HTML page")
    tree = content.parse(storable(decode_page(data, content_type)))
    meta = links.meta_tags(tree)
    title = tree.css_first("title")
    return one_line(f"{title.text() if title else ''} {meta.get('description', '')} {meta.get('keywords', '')}", 600)
