"""Find a page's main content, and strip the furniture from it."""

import re
from itertools import accumulate

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from kbstore.errors import ContentError, UsageError

DEEPEST_NESTING = 1000
TOO_DEEP = f"the markup is nested over {DEEPEST_NESTING:,} levels deep"

_BLOCK_TAG = re.compile(r"<(/?)(?:div|section|article|blockquote|ul|ol|dl|table|span|b)[\s>]", re.IGNORECASE)
_ATTRIBUTE_VALUE = re.compile(r"""="[^"]*"|='[^']*'|=[\w-]+""")
_NEVER_TEXT = ["script", "style", "noscript", "template", "svg", "iframe", "select", "input", "canvas"]
# Each selector costs a walk of the tree, so it is used only if its key occurs in some attribute.
_FURNITURE = {
    "": "nav, dialog, button",
    "navigation": "[role=navigation]",
    "banner": "[role=banner]",
    "contentinfo": "[role=contentinfo]",
    "search": "[role=search]",
    "dialog": "[role=dialog]",
    "headerlink": "a.headerlink",
    "hash-link": "a.hash-link",
    "navheader": ".navheader, .navfooter",
    "lineno": ".linenos, .lineno",
    "chroma": ".chroma .ln, .chroma .lnt",
    "gutter": "td.gutter, td.rouge-gutter",
    "mw-": ".mw-editsection, .mwe-math-mathml-inline, .mwe-math-mathml-display",
    "katex": ".katex-html, .katex annotation",
    "viewcode-link": ".viewcode-link",
    "srclink": "a.srclink",
    "sr-only": ".sr-only",
    "skip-link": ".skip-link",
}
_LIKELY_FURNITURE = {
    "": "aside, header, footer",
    **{
        name: f"div.{name}, div#{name}, ul.{name}, ul#{name}, td.{name}, td#{name}"
        for name in ("nav", "navbar", "navigation", "menu", "sidebar", "footer", "breadcrumb", "breadcrumbs")
    },
}
_CONTENT_CLASS = re.compile(r"(?:^| )(?:section|content|footnote|note|admonition|callout|warning|tip)s?(?: |$)")
_MOUNT_POINTS = "#root, #app, #__next, #__nuxt, #___gatsby, #swagger-ui, app-root, redoc, [ng-app], [data-reactroot]"
_PLACEHOLDER = re.compile(r"\W*(?:loading|please wait)\b.{0,40}|.{0,80}enable javascript.{0,80}|\W*", re.I | re.DOTALL)


def parse(html: str) -> LexborHTMLParser:
    # The parser's time is quadratic in depth, so a large page is measured first.
    if len(html) > 100_000:
        depths = accumulate(-1 if closing else 1 for closing in _BLOCK_TAG.findall(html))
        if max(depths, default=0) > 10 * DEEPEST_NESTING:
            raise ContentError(TOO_DEEP)
    return LexborHTMLParser(html)


def check_selector(selector: str) -> None:
    try:
        LexborHTMLParser("").css(selector)
    except SelectolaxError:
        raise UsageError(f"{selector!r} is not a valid CSS selector") from None


def has_scripts(tree: LexborHTMLParser) -> bool:
    return any("json" not in (script.attrs.get("type") or "") for script in tree.tags("script"))


def is_placeholder(tree: LexborHTMLParser, text: str, *, rendered: bool) -> bool:
    """Whether `text`, the page's content, is only what stands there until scripts have run."""
    if len(text) > 300:
        return False
    if rendered:
        return bool(_PLACEHOLDER.fullmatch(text.strip())) and bool(text.strip() or not tree.css_first("img, video"))
    below_headings = re.sub(r"(?m)^#.*", "", text).strip()
    if _PLACEHOLDER.fullmatch(below_headings):
        return True
    return any(_PLACEHOLDER.fullmatch(mount.text()) for mount in tree.css(_MOUNT_POINTS))


def main_content(tree: LexborHTMLParser, html: str, selector: str | None) -> list[LexborNode]:
    """Changes the tree."""
    tree.strip_tags(_NEVER_TEXT)
    if selector:
        roots = _outermost(tree.css(selector))
    else:
        roots = [node for node in _outermost(tree.css("main, [role=main]")) if node.first_child]
        if roots and not roots[0].css_first("h1, h2:first-child"):
            roots = _outermost([*_title_blocks(tree), *roots])
    is_marked = bool(roots or selector)
    if not is_marked and tree.body:
        roots = [tree.body]
    values = " ".join(set(_ATTRIBUTE_VALUE.findall(html)))
    for root in roots:
        _remove([node for node in _select(root, values, _FURNITURE) if not _holds_content(node)])
        _remove([node for node in _select(root, values, _LIKELY_FURNITURE) if _is_furniture(node, is_marked)])
        if "line-numbers" in values:
            _remove([node for node in root.css(".line-numbers") if "".join(node.text().split()).isdigit()])
        _unwrap_layout_tables(tree, root)
    return roots


def _title_blocks(tree: LexborHTMLParser) -> list[LexborNode]:
    """A heading that stands before the main content with its lead, unless it is the site's name, a link home."""
    heading = tree.css_first("h1")
    if heading is None or heading.css_first("a") or (heading.parent and heading.parent.tag == "a"):
        return []
    lead = next_element(heading)
    return [heading, lead] if lead and lead.tag == "p" else [heading]


def next_element(node: LexborNode, direction: str = "next") -> LexborNode | None:
    other: LexborNode | None = getattr(node, direction)
    while other and not other.is_element_node:
        other = getattr(other, direction)
    return other


def _select(root: LexborNode, attribute_values: str, selectors: dict[str, str]) -> list[LexborNode]:
    query = ", ".join(selector for key, selector in selectors.items() if key in attribute_values)
    return [node for node in root.css(query) if node.mem_id != root.mem_id]


def _outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    chosen: dict[int, LexborNode] = {}
    for node in nodes:
        ancestor: LexborNode | None = node
        while ancestor and ancestor.mem_id not in chosen:
            ancestor = ancestor.parent
        if ancestor is None:
            chosen[node.mem_id] = node
    return list(chosen.values())


def _remove(nodes: list[LexborNode]) -> None:
    for node in _outermost(nodes):
        node.decompose()


def _holds_content(node: LexborNode) -> bool:
    if node.tag == "button":
        # A tab's name, a question that unfolds, or a word in a sentence; but not "Copy".
        in_text = node.parent is not None and node.parent.tag in ("p", "li", "td", "dt", "h2", "h3", "h4")
        return in_text or node.attrs.get("role") == "tab" or "?" in node.text() or len(node.text().split()) > 3
    # A `<nav>` that was never closed swallows the page.
    return node.tag == "nav" and bool(node.css_first("h1 ~ p, article"))


def _is_in_article(node: LexborNode) -> bool:
    ancestor = node.parent
    while ancestor and ancestor.tag not in ("article", "section", "blockquote", "figure"):
        ancestor = ancestor.parent
    return ancestor is not None


def _is_furniture(node: LexborNode, inside_main: bool) -> bool:
    if node.css_first("h1, pre, article") or _CONTENT_CLASS.search(node.attrs.get("class") or ""):
        return False
    links = node.css("a[href]")
    length = len(node.text(strip=True))
    linked = sum(len(link.text(strip=True)) for link in links)
    if inside_main or _is_in_article(node):
        return linked > 0.7 * length and len(links) > 1 and node.tag != "header"
    return linked > 0.4 * length or length - linked < 300 or node.tag == "footer"


def _unwrap_layout_tables(tree: LexborHTMLParser, root: LexborNode) -> None:
    """A Markdown cell is one line, which would flatten the headings and code that these tables only position."""
    for table in root.css("table"):
        if not table.css_first("td h1, td h2, td h3, td pre, td.code") or table.css_first("th:not(.filename)"):
            continue
        if table.parent and table.parent.tag in ("code", "pre"):
            table.replace_with(table.text())
            continue
        for group in list(table.iter()):
            for row in list(group.iter()) if group.tag in ("tbody", "thead", "tfoot") else ():
                for cell in list(row.iter()):
                    cell.insert_after(tree.create_node("p"))
                    cell.unwrap(delete_empty=True)
                row.unwrap(delete_empty=True)
            group.unwrap(delete_empty=True)
        table.unwrap()
