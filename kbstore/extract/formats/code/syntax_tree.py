"""The outline of source that tree-sitter parses. `languages.py` names each language's nodes."""

import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from kbstore.core.content import CONSTANT_LEVEL, UNCUT_LEVEL, Mark
from kbstore.extract.formats.code.python import SMALL_CLASS
from kbstore.extract.names import NAME_SEPARATOR

_DEEPEST = 20
_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n")


def source_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def plain_name(node: Node) -> str:
    return source_of(field(node, "name"))


def is_large(node: Node) -> bool:
    return node.end_byte - node.start_byte > SMALL_CLASS


class Grammar:
    """The roles of a language's node types. Each role is given as a string of type names with spaces between them.

    `leaves` are definitions that stay whole. `containers` are cut at their members if they are large, and `namespaces`
    always. `values` are constants, unless they are large or `is_function` says otherwise. `members`, such as an enum's,
    get no chunk of their own. `wrappers` hold definitions and belong to the first; `groups` hold many and add nothing
    to their names. `preambles` belong to the definition below them. `name` gives "" for a node that defines nothing
    after all. `hidden_group` finds a group that has no node type of its own.
    """

    def __init__(
        self,
        *,
        leaves: str,
        containers: str = "",
        namespaces: str = "",
        values: str = "",
        members: str = "",
        wrappers: str = "",
        groups: str = "",
        preambles: str = "comment",
        name: Callable[[Node], str] = plain_name,
        body: Callable[[Node], Node | None] = lambda node: field(node, "body"),
        is_function: Callable[[Node], bool] = lambda _: False,
        hidden_group: Callable[[Node], Node | None] = lambda _: None,
    ) -> None:
        self._namespaces = set(namespaces.split())
        self._containers = set(containers.split()) | self._namespaces
        self._values, self._uncut = set(values.split()), set(members.split())
        self._definitions = set(leaves.split()) | self._containers | self._values | self._uncut
        self._wrappers, self._preambles = set(wrappers.split()), set(preambles.split())
        self._groups = {*groups.split(), "ERROR"}
        self._name, self._body, self._is_function, self._hidden_group = name, body, is_function, hidden_group

    def outline(
        self, parent: Node, data: bytes, level: int = 1, depth: int = 0, opening: int | None = None
    ) -> Iterator[Mark]:
        """Mark the start and the end of each definition under `parent`, with offsets in bytes.

        The first starts at `opening`, if that is given.
        """
        # Where the comments above a node start, and where those start that no blank line parts from it.
        preamble: int | None = None
        adjacent: int | None = None
        last_end = 0
        for node in self._members(parent) if depth < _DEEPEST else ():
            line_start = data.rfind(b"\n", max(0, node.start_byte - 200), node.start_byte) + 1
            starts_line = (line_start > 0 or node.start_byte <= 200) and not data[line_start : node.start_byte].strip()
            if adjacent is None or _BLANK_LINE.search(data, last_end - 1, node.start_byte):
                adjacent = line_start if starts_line else None
            preamble, last_end = adjacent if preamble is None else preamble, node.end_byte
            if node.type in self._preambles:
                continue
            if (starts_line or opening is not None) and (found := self._definitions_in(node, depth)):
                own = self._level(node, found[0][0], level)
                start = (preamble if own < CONSTANT_LEVEL else adjacent) if opening is None else opening
                if data.find(b"\n", found[0][0].start_byte, found[-1][0].start_byte) >= 0:
                    yield from self.outline(node, data, level, depth + 1, start)
                else:
                    yield Mark(start or 0, own, NAME_SEPARATOR.join(name for _, name in found))
                    yield from self._inside(node, found[-1][0], data, own, depth)
                    yield Mark(data.find(b"\n", node.end_byte - 1) + 1 or len(data), own)
                opening = None
            elif group := node if node.type in self._groups else self._hidden_group(node):
                yield from self.outline(group, data, level, depth + 1)
            preamble = adjacent = None

    def _level(self, node: Node, definition: Node, level: int) -> int:
        if definition.type in self._uncut:
            return max(level, UNCUT_LEVEL)
        is_constant = definition.type in self._values and not (is_large(node) or self._is_function(definition))
        return max(level, CONSTANT_LEVEL) if is_constant else level

    def _inside(self, node: Node, definition: Node, data: bytes, level: int, depth: int) -> Iterator[Mark]:
        if definition.type in self._containers and (body := self._body(definition)):
            is_cut = is_large(node) or definition.type in self._namespaces
            yield from self.outline(body, data, level + 1 if is_cut else max(level + 1, UNCUT_LEVEL), depth + 1)

    def _members(self, body: Node) -> list[Node]:
        """If no brace opens a body, as in Ruby, the parser puts the comments on its first member before the body."""
        comments: list[Node] = []
        if body.child_count and body.children[0].is_named:
            before = body.prev_sibling
            while before and before.type in self._preambles and len(comments) < 200:
                comments.insert(0, before)
                before = before.prev_sibling
        return comments + body.named_children

    def _definitions_in(self, node: Node, depth: int) -> list[tuple[Node, str]]:
        """The node itself or those that it wraps, each with its name."""
        if node.type in self._definitions:
            return [(node, name)] if (name := self._name(node)) else []
        if node.type in self._wrappers and depth < _DEEPEST:
            return [found for child in node.named_children for found in self._definitions_in(child, depth + 1)]
        return []
