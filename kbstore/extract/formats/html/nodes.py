"""Find and change nodes cheaply. Each selector costs a walk of the tree, so only those that can match are run."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain, islice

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


class Rule:
    """CSS selectors, and a pattern for the names of classes and of blocks' ids, spelled as `lower-case-words`."""

    def __init__(self, names: str, tags: str) -> None:
        self.is_name = re.compile(names, re.VERBOSE).fullmatch
        self.tags = f":is({','.join(tags.split())})" if tags else ""


_Choice = tuple[Rule, str]


@lru_cache(maxsize=4096)
def name_in_words(name: str) -> str:
    return _WORD_EDGE.sub("-", name).lower()


def _keys_of(start_tag: str) -> list[str]:
    attributes = dict(_ATTRIBUTE.findall(start_tag))
    classes = filter(_PLAIN_NAME.fullmatch, attributes.get("class", "").split())
    names = [*attributes, *(f"{name}={attributes[name]}" for name in ("role", "type", "rel") if name in attributes)]
    names += (f"style*={word}" for word in _STYLE_WORD.findall(attributes.get("style", "")))
    return [start_tag.partition(" ")[0], *(f".{name}" for name in classes), *(f"[{name}" for name in names)]


class Rules:
    """All the rules that surveys serve. A site's pages share their tags and names, so each is matched once."""

    def __init__(self) -> None:
        self._by_key: dict[str, list[_Choice]] = {}
        self._by_sign: dict[str, list[Rule]] = {".": [], "#": []}
        self.for_key = lru_cache(maxsize=8192)(self._for_key)
        self.for_tag = lru_cache(maxsize=8192)(self._for_tag)

    def add(self, selectors: str = "", names: str = "", *, tags: str = "", ids: bool = False) -> Rule:
        new = Rule(names, tags)
        for selector in filter(None, map(str.strip, selectors.split(","))):
            key = next(match[0] for pattern in _SELECTOR_KEYS if (match := pattern.search(selector)))
            self._by_key.setdefault(key, []).append((new, selector))
        for sign in (".#" if ids else ".") if names else "":
            self._by_sign[sign].append(new)
        self.for_key.cache_clear()
        self.for_tag.cache_clear()
        return new

    def _for_key(self, key: str) -> list[_Choice]:
        name = name_in_words(key[1:])
        named = (each for each in self._by_sign.get(key[:1], ()) if each.is_name(name))
        return self._by_key.get(key, []) + [(each, key.replace(":", "\\:") + each.tags) for each in named]

    def _for_tag(self, start_tag: str) -> list[_Choice]:
        return [choice for key in _keys_of(start_tag) for choice in self.for_key(key)]


_RULES = Rules()
rule = _RULES.add


class Survey:
    """Which tags, classes, roles and attributes occur beneath a root."""

    def __init__(self, root: LexborNode) -> None:
        self.root = root
        self._start_tags = "".join(set(_START_TAG.findall(root.html or "")))
        shared = set(_UNSHARED_VALUE.sub("", self._start_tags).split("<"))
        ids = [f"#{name}" for name in _BLOCK_ID.findall(self._start_tags)]
        self._selectors: dict[Rule, list[str]] = {}
        for matching, selector in set(chain(*map(_RULES.for_tag, shared), *map(_RULES.for_key, ids))):
            self._selectors.setdefault(matching, []).append(selector)

    @cached_property
    def controlled_ids(self) -> set[str]:
        return set(re.findall(r' aria-controls="([^"]*)"', self._start_tags))

    def selectors(self, wanted: Rule) -> list[str]:
        return self._selectors.get(wanted, [])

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
    def upward(parent: LexborNode | None) -> Iterator[LexborNode]:
        while parent and parent.is_element_node:
            yield parent
            parent = parent.parent

    return islice(upward(node.parent), most)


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
