"""Detect an app shell: a page that has no content until its scripts have run."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from kbstore.core.content import Content
from kbstore.extract.formats.html import generators

_MOUNT_POINTS = "#root, #app, #__next, #__nuxt, #___gatsby, #swagger-ui, app-root, redoc, [ng-app], [data-reactroot]"
_PLACEHOLDER = re.compile(r"\W*(?:loading|please wait)\b.{0,40}|.{0,80}enable javascript.{0,80}|\W*", re.I | re.DOTALL)
_CONTAINERS = "main, article, [role=main], div[id], section[id]"
_MENU_ID = re.compile("nav|search|menu|bar|side|toc", re.IGNORECASE)
_HEADING = re.compile(r"(?m)^#.*")
_DEFINED_ELEMENT = re.compile(r"""customElements\.define\(\s*["'`]([a-z][a-z\d]*-[a-z\d-]+)["'`]""")
LONGEST_PLACEHOLDER = 300


def is_shell(html: str, content: Content, link_count: int, *, rendered: bool) -> bool:
    text = content.text
    if not rendered and "attachShadow" in html and _has_undrawn_element(html):
        return True
    if len(text) > LONGEST_PLACEHOLDER:
        return False
    # Conversion has changed the first tree, so the page is parsed again.
    tree = LexborHTMLParser(html)
    if tree.tags("frame") or all("json" in (script.attrs.get("type") or "") for script in tree.tags("script")):
        return False
    if rendered:
        has_picture = not text.strip() and bool(tree.css_first("img, video, iframe[src]"))
        return bool(_PLACEHOLDER.fullmatch(text.strip())) and not has_picture
    if tree.css_first('a[href^="#/"], a[href^="#!/"]'):
        return True
    if not content.links and any(map(_is_undrawn, tree.css("main *, article *"))):
        return True
    tree.strip_tags(["script", "style", "noscript", "template"])
    if any(_PLACEHOLDER.fullmatch(mount.text()) for mount in tree.css(_MOUNT_POINTS)):
        return True
    prose = _HEADING.sub("", _outside_links(content)).strip()
    if not _PLACEHOLDER.fullmatch(prose):
        return False
    return any(map(str.isalpha, prose)) or not _is_contents_page(tree, content, link_count)


def _is_undrawn(node: LexborNode) -> bool:
    """Whether it is an empty custom element. Icons do not count, since they are always empty."""
    tag = node.tag or ""
    return "-" in tag[1:] and "icon" not in tag and not (node.inner_html or "").strip()


def _has_undrawn_element(html: str) -> bool:
    """Whether the page's own script gives a shadow root to an element of its main content."""
    tree = LexborHTMLParser(html)
    scripts = " ".join(text for script in tree.tags("script") if "attachShadow" in (text := script.text()))
    root = tree.css_first("main, article") or tree.body
    names = set(_DEFINED_ELEMENT.findall(scripts)[:100])
    return root is not None and any(not node.css_first("template") for name in names for node in root.css(name))


def _outside_links(content: Content) -> str:
    edges = [0, *(edge for link in content.links for edge in link[:2]), len(content.text)]
    return "".join(content.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _is_contents_page(tree: LexborHTMLParser, content: Content, link_count: int) -> bool:
    """Its links are its content; or they are in a menu, and it leaves no container that a script could fill."""
    if content.links and _HEADING.sub("", content.text).strip():
        return True
    boilerplate = {each.mem_id for node in tree.css(generators.BOILERPLATE) for each in node.css(_CONTAINERS)}
    containers = (
        each for each in tree.css(_CONTAINERS) if not (each.mem_id in boilerplate or _MENU_ID.search(each.id or ""))
    )
    return link_count > 0 and bool(content.text.strip()) and all(each.text(strip=True) for each in containers)
