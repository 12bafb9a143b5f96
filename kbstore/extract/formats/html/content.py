"""Parse a page, and find its main content."""

import re
from html import escape
from itertools import accumulate

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from kbstore.errors import ContentError, UsageError
from kbstore.extract.formats.html import generators
from kbstore.extract.formats.html.nodes import HEADINGS, element, next_element, outermost, remove

DEEPEST_NESTING = 1000
TOO_DEEP = f"the markup is nested over {DEEPEST_NESTING:,} levels deep"

_BLOCK_TAG = re.compile(r"<(/?)(?:div|section|article|blockquote|ul|ol|dl|table|span|b)[\s>]", re.IGNORECASE)
_STRETCH = 12_000
_SHADOW_ROOT = re.compile(r"<template(?=[^<>]*\sshadowroot)|(<template\b)|(</template\s*>)", re.IGNORECASE)
# React sends a part that comes late as a hidden element, with a call that names it and its place.
_STREAM_CALL = re.compile(r"""\$R([CRS])\(["']([\w:-]+)["'],\s*["']([\w:-]+)""")
_MOST_STREAMED = 1000
_TEXT_BLOCKS = {*HEADINGS, "p", "pre", "code", "table", "ul", "ol", "dl", "blockquote", "a", "img", "math"}


def parse(html: str) -> LexborHTMLParser:
    _refuse_deep(html)
    has_shadows = "shadowroot" in html
    tree = LexborHTMLParser(_with_shadows_open(html) if has_shadows else html)
    if has_shadows:
        _fill_slots(tree)
    if "srcdoc" in html:
        _place_inline_frames(tree)
    if "$R" in html:
        _place_streamed_parts(tree, html)
    return tree


def _refuse_deep(html: str) -> None:
    """The parser's time is quadratic in depth, so a large page is measured first."""
    if len(html) > 100_000 and _may_be_deep(html):
        depths = accumulate(-1 if closing else 1 for closing in _BLOCK_TAG.findall(html))
        if max(depths, default=0) > 10 * DEEPEST_NESTING:
            raise ContentError(TOO_DEEP)


def _may_be_deep(html: str) -> bool:
    stretches = (html[start : start + _STRETCH] for start in range(0, len(html), _STRETCH))
    return max(accumulate(part.count("<") - 2 * part.count("</") for part in stretches)) > 5 * DEEPEST_NESTING


def _with_shadows_open(html: str) -> str:
    """The parser keeps a template's content out of the tree, so a declared shadow root gets another tag."""
    are_shadows: list[bool] = []

    def renamed(tag: re.Match[str]) -> str:
        if tag[2]:
            return "</shadow-root>" if are_shadows and are_shadows.pop() else tag[0]
        are_shadows.append(not tag[1])
        return tag[1] or "<shadow-root"

    return _SHADOW_ROOT.sub(renamed, html)


def _fill_slots(tree: LexborHTMLParser) -> None:
    for shadow in reversed(tree.css("shadow-root")):
        slots = {slot.attrs.get("name") or "": slot for slot in reversed(shadow.css("slot"))}
        filled = {}
        for child in list(shadow.parent.iter(include_text=True)) if shadow.parent else ():
            name = (child.attrs.get("slot") or "") if child.is_element_node else ""
            if name in slots and child.mem_id != shadow.mem_id:
                slots[name].insert_before(child)
                if child.is_element_node or child.text().strip():
                    filled[name] = slots[name]
                remove([child])
        remove(filled.values())
        for slot in shadow.css("slot"):
            slot.unwrap(delete_empty=True)


def _place_inline_frames(tree: LexborHTMLParser) -> None:
    """A frame with an address is a page of its own. One that carries its document is part of this page."""
    for frame in tree.css("iframe[srcdoc]"):
        source = frame.attrs.get("srcdoc") or ""
        _refuse_deep(source)
        if body := LexborHTMLParser(source).body:
            # Its own main content is not the page's.
            body.unwrap_tags(["main"])
            frame.replace_with(element(frame, "div", body))


def _place_streamed_parts(tree: LexborHTMLParser, html: str) -> None:
    calls = _STREAM_CALL.findall(html)
    if len(calls) > _MOST_STREAMED:
        raise ContentError(f"the page is streamed in over {_MOST_STREAMED:,} parts")
    for kind, first, second in calls:
        place_id, part_id = (second, first) if kind == "S" else (first, second)
        place, part = tree.css_first(f'template[id="{place_id}"]'), tree.css_first(f'[id="{part_id}"]')
        if place and part and not part.css_first(f'[id="{place_id}"]'):
            remove(_fallback_after(place) if kind != "S" else ())
            for child in list(part.iter(include_text=True)):
                place.insert_before(child)
            remove([place, part])


def _fallback_after(place: LexborNode) -> list[LexborNode]:
    """What stands in for a late part, up to the comment that closes it."""
    fallback: list[LexborNode] = []
    depth = 0
    node = place.next
    while node:
        if node.is_comment_node:
            depth += (node.html or "").startswith("<!--$") - (node.html == "<!--/$-->")
            if depth < 0:
                return fallback
        fallback.append(node)
        node = node.next
    return []


def check_selector(selector: str) -> None:
    try:
        LexborHTMLParser("").css(selector)
    except SelectolaxError:
        raise UsageError(f"{selector!r} is not a valid CSS selector") from None


def main_content(tree: LexborHTMLParser, selector: str | None) -> tuple[LexborNode | None, bool]:
    """One node that holds it all, and whether the page or the selector marked it. None if nothing is selected."""
    if selector:
        roots = outermost(tree.css(selector))
        return (_gathered(roots) if roots else None), True
    roots = [node for node in outermost(tree.css(f"main, [role=main], {generators.COVERS}")) if node.first_child]
    if not roots:
        return tree.body or _gathered([]), False
    if not (roots[0].css_first("h1") or roots[0].css_first("h2:first-child")):
        roots = outermost([*_title_blocks(tree), *roots])
    return (roots[0] if len(roots) == 1 else _gathered(roots)), True


def _gathered(roots: list[LexborNode]) -> LexborNode | None:
    """Put the roots under one node. Each loses its tag and classes, so that it cannot be taken for boilerplate."""
    parts = (
        f"<div>{root.html}</div>"
        if root.tag in _TEXT_BLOCKS
        else f'<div id="{escape(root.id or "")}">{root.inner_html}</div>'
        for root in roots
    )
    return LexborHTMLParser(f"<body>{''.join(parts)}").body


def _title_blocks(tree: LexborHTMLParser) -> list[LexborNode]:
    """A heading that stands before the main content with its lead, unless it is the site's name, a link home."""
    heading = tree.css_first("h1")
    if heading is None or heading.css_first("a") or (heading.parent and heading.parent.tag == "a"):
        return []
    lead = next_element(heading)
    return [heading, lead] if lead and lead.tag == "p" else [heading]
