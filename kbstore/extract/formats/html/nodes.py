"""Find and change nodes cheaply. Each selector costs a walk of the tree, so only those that can match are run."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain, count
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_START_TAG = re.compile(r"<[a-z][^>]*")
_UNSHARED_VALUE = re.compile(r' (?:href|title|src|id|name|alt|d)="[^"]*"')
_BLOCK_ID = re.compile(r'<(?:div|ul|ol|td|table|form|p|aside)(?= )[^<]*? id="([A-Za-z][A-Za-z_-]*)"')
_ATTRIBUTE = re.compile(r' ([\w-]+)="([^"]*)"')
_PLAIN_NAME = re.compile(r"[A-Za-z_][\w:-]*", re.ASCII)
_WORD_EDGE = re.compile(r"[-_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_STYLE_WORD = re.compile(r"[a-z-]+")
# A selector is run if the page has its key: the last class that it names, or else its id, an attribute or its tag.
_SELECTOR_KEYS = tuple(
    map(re.compile, (r"\.[\w-]+(?!.*\.)", r"#[\w-]+", r"\[(?:role|type|rel|style\*)=[\w-]+", r"\[[\w-]+", r"\w+$"))
)
_TAG_OF_LAST_STEP = re.compile(r"(?:^| )([a-z][\w-]*)\S*$")


class Rule:
    """A kind of element, which a `Survey` can select. Rules are made once, when their modules are imported.

    It is given by CSS `selectors`, and by `names`, a pattern for classes spelled as `lower-case-words`. With `ids`, the
    pattern is tried on the ids of blocks too. `tags` limits the pattern to those elements.
    """

    def __init__(self, selectors: str = "", names: str = "", *, tags: str = "", ids: bool = False) -> None:
        self.is_name = re.compile(names, re.VERBOSE).fullmatch
        self.tags = tuple(tags.split())
        for selector in filter(None, map(str.strip, selectors.split(","))):
            key = next(match for pattern in _SELECTOR_KEYS if (match := pattern.search(selector)))
            key_tags = tuple(_TAG_OF_LAST_STEP.findall(selector[: key.end()]))
            _SELECTORS_BY_KEY.setdefault(key[0], []).append(_Selector(self, selector, key_tags))
        if names:
            for prefix in ".#" if ids else ".":
                _RULES_BY_PREFIX[prefix].append(self)
        _selectors_for_key.cache_clear()
        _selectors_for_tag.cache_clear()


class _Selector(NamedTuple):
    rule: Rule
    css: str
    # Its key counts only on these tags, or on any if there are none.
    tags: tuple[str, ...]


_SELECTORS_BY_KEY: dict[str, list[_Selector]] = {}
_RULES_BY_PREFIX: dict[str, list[Rule]] = {".": [], "#": []}


@lru_cache(maxsize=4096)
def name_in_words(name: str) -> str:
    return _WORD_EDGE.sub("-", name).lower()


@lru_cache(maxsize=8192)
def _selectors_for_key(key: str) -> list[_Selector]:
    found = list(_SELECTORS_BY_KEY.get(key, ()))
    for rule in _RULES_BY_PREFIX.get(key[:1], ()):
        if rule.is_name(name_in_words(key[1:])):
            only_tags = f":is({','.join(rule.tags)})" if rule.tags else ""
            found.append(_Selector(rule, key.replace(":", "\\:") + only_tags, rule.tags))
    return found


@lru_cache(maxsize=8192)
def _selectors_for_tag(start_tag: str) -> list[_Selector]:
    """The selectors whose keys are in this start tag. A site's pages share most of their start tags."""
    tag = start_tag.partition(" ")[0]
    attributes = dict(_ATTRIBUTE.findall(start_tag))
    classes = filter(_PLAIN_NAME.fullmatch, attributes.get("class", "").split())
    names = [*attributes, *(f"{name}={attributes[name]}" for name in ("role", "type", "rel") if name in attributes)]
    names += (f"style*={word}" for word in _STYLE_WORD.findall(attributes.get("style", "")))
    keys = [tag, *(f".{name}" for name in classes), *(f"[{name}" for name in names)]
    return [each for key in keys for each in _selectors_for_key(key) if not each.tags or tag in each.tags]


class Survey:
    """Selects elements beneath a root. It reads their start tags once, to learn which selectors can match at all."""

    def __init__(self, root: LexborNode) -> None:
        self.root = root
        self._start_tags = "".join(set(_START_TAG.findall(root.html or "")))
        shared = set(_UNSHARED_VALUE.sub("", self._start_tags).split("<"))
        ids = [f"#{name}" for name in _BLOCK_ID.findall(self._start_tags)]
        self._selectors: dict[Rule, list[str]] = {}
        for rule, css, _ in set(chain(*map(_selectors_for_tag, shared), *map(_selectors_for_key, ids))):
            self._selectors.setdefault(rule, []).append(css)

    @cached_property
    def controlled_ids(self) -> set[str]:
        return set(re.findall(r' aria-controls="([^"]*)"', self._start_tags))

    def may_have(self, wanted: Rule) -> bool:
        return wanted in self._selectors

    def select(self, wanted: Rule) -> list[LexborNode]:
        """In the document's order, each node once, and never the root."""
        selectors = self._selectors.get(wanted)
        return self.each_once(self.root.css(", ".join(selectors))) if selectors else []

    def each_once(self, nodes: Iterable[LexborNode | None]) -> list[LexborNode]:
        found = {node.mem_id: node for node in nodes if node}
        found.pop(self.root.mem_id, None)
        return list(found.values())


def attribute(node: LexborNode, name: str) -> str:
    return node.attrs.get(name) or ""


def words(node: LexborNode) -> str:
    return " ".join(node.text().split())


def ancestors(node: LexborNode, most: int | None = None) -> Iterator[LexborNode]:
    for _ in count() if most is None else range(most):
        parent = node.parent
        if parent is None or not parent.is_element_node:
            return
        yield parent
        node = parent


def inside(node: LexborNode, *tags: str, most: int | None = None) -> LexborNode | None:
    return next((ancestor for ancestor in ancestors(node, most) if ancestor.tag in tags), None)


def children(node: LexborNode) -> list[LexborNode]:
    return [child for child in node.iter() if child.is_element_node]


def next_element(node: LexborNode, direction: str = "next") -> LexborNode | None:
    other: LexborNode | None = getattr(node, direction)
    while other and not other.is_element_node:
        other = getattr(other, direction)
    return other


def outermost(nodes: Iterable[LexborNode]) -> list[LexborNode]:
    chosen = {node.mem_id: node for node in nodes}
    if len(chosen) < 2:
        return list(chosen.values())
    return [node for node in chosen.values() if not any(above.mem_id in chosen for above in ancestors(node))]


def remove(nodes: Iterable[LexborNode]) -> None:
    """Unlinked nodes live as long as their tree, so a list may hold a node and its ancestor."""
    for node in list(nodes):
        node.decompose(recursive=False)


def element(beside: LexborNode, tag: str, content: str | LexborNode) -> LexborNode:
    tree: LexborHTMLParser = beside.parser
    node = tree.create_node(tag)
    node.insert_child(content)
    return node


def bold_line(beside: LexborNode, text: str) -> LexborNode:
    return element(beside, "p", element(beside, "b", text))
