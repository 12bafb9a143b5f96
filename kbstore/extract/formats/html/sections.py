"""Mark where sections and API entries start."""

import re
from html import unescape
from typing import NamedTuple
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from kbstore.extract.formats.html import generators
from kbstore.extract.formats.html.markers import PLACE
from kbstore.extract.formats.html.nodes import Rule, Survey, ancestors, attribute, element, next_element, words

SECTION = "s"
_ENTRY_LEVEL = 7
# In a node's own markup, a pattern is quicker than a selector.
_LINK_AWAY = re.compile(r'<a [^>]*?href="(?!#)')
_TARGET = re.compile(r'<(?:[^>]*? id|a(?= )[^>]*? name)="([^"]+)"')
_HEADS = Rule("h1, h2, h3, h4, h5, h6, dt")
_ENTRIES = Rule(generators.ENTRIES)


class Head(NamedTuple):
    # A negative level ends the sections of that level.
    level: int
    anchor: str
    # Other ids by which links reach it.
    aliases: tuple[str, ...]


class Sections:
    def __init__(self) -> None:
        self.found: list[Head] = []

    def _marker(self, level: int, anchor: str = "", *aliases: str) -> str:
        self.found.append(Head(level, anchor, aliases))
        return f"{PLACE}{SECTION}{len(self.found) - 1}{PLACE}"

    def mark_entries(self, survey: Survey) -> None:
        for node in survey.select(_ENTRIES):
            if not (node.first_child and (anchor := _inner_anchor(node))):
                continue
            if node.tag == "table":
                # It becomes a block of code, so its entry needs a line that names it.
                name = node.css_first("a[href^='#']") or node.css_first("td") or node
                node.insert_before(element(node, "p", self._marker(_ENTRY_LEVEL, anchor) + words(name)))
            else:
                node.first_child.insert_before(self._marker(_ENTRY_LEVEL, anchor))
                node.insert_before(element(node, "p", ""))

    def mark_headings(self, survey: Survey) -> None:
        for node in survey.select(_HEADS):
            first = node.first_child
            if first is None:
                continue
            if node.tag != "dt":
                first.insert_before(self._marker(int((node.tag or "h1")[1]), *_anchors(node)))
            elif definition := _definition_of(node):
                level = _ENTRY_LEVEL + sum(above.tag == "dd" for above in ancestors(node))
                first.insert_before(self._marker(level, _inner_anchor(node)))
                if definition.tag == "dd" and next_element(definition) is None and node.parent:
                    node.parent.insert_after(self._marker(-level, ""))


def _definition_of(term: LexborNode) -> LexborNode | None:
    """The element after a `<dt>` that heads an entry; None for a link in a contents list, or a field of an entry."""
    following = next_element(term)
    if following is None or term.id:
        return following
    if term.parent and not generators.FIELD_LISTS.isdisjoint(attribute(term.parent, "class").split()):
        return None
    if _LINK_AWAY.search(term.html or ""):
        return None
    child = following.first_child
    return None if following.tag == "dd" and child and child.tag == "dl" else following


def _inner_anchor(node: LexborNode) -> str:
    if node.id:
        return node.id
    target = _TARGET.search(node.html or "")
    return unescape(target[1]) if target else ""


def _anchors(heading: LexborNode) -> list[str]:
    """The ids on the heading, inside it, just beside it, and on sections that it opens; else what it links to."""
    anchors = (_inner_anchor(heading), *_permalink(heading), *_outer_anchors(heading))
    if found := list(dict.fromkeys(filter(None, anchors))):
        return found
    link = heading.css_first("a[href^='#']")
    return [unquote(attribute(link, "href")[1:])] if link else []


def _permalink(heading: LexborNode) -> list[str]:
    """The target and id of an empty link that shares a wrapper with the heading, and follows it."""
    link = next_element(heading)
    if link is None or link.tag != "a" or next_element(link) or next_element(heading, "prev"):
        return []
    address = attribute(link, "href")
    return [unquote(address[1:]), link.id or ""] if address.startswith("#") and not link.text(strip=True) else []


def _outer_anchors(node: LexborNode) -> list[str]:
    """The ids just before and around a heading, the best to cite first. Those of empty spans come last."""
    found: list[str] = []
    labels: list[str] = []
    while not found and (parent := node.parent) and parent.tag != "body":
        before = node.prev
        while before:
            text = before.text(strip=True)
            # A short link, such as to the source, or a badge may stand before the heading.
            if text and (before.tag not in ("a", "span") or len(text) > 30):
                return found + labels
            if before.tag in ("a", "span") and not text and (name := before.id or attribute(before, "name")):
                (found if before.tag == "a" else labels).append(name)
            before = before.prev
        if parent.id:
            found.append(parent.id)
        node = parent
    return found + labels
