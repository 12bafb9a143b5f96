"""The outline of source that tree-sitter parses. `languages.py` names each language's nodes."""

from collections.abc import Callable, Iterator

from tree_sitter import Node

from kbstore.core.content import Mark
from kbstore.extract.formats.code.python import SMALL_CLASS

_DEEPEST = 20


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
    always. `wrappers` hold one definition and belong to its chunk; `groups` hold many and add nothing to their names.
    `preambles` belong to the definition below them. `name` gives "" for a node that defines nothing after all.
    `hidden_group` finds a group that has no node type of its own.
    """

    def __init__(
        self,
        *,
        leaves: str,
        containers: str = "",
        namespaces: str = "",
        wrappers: str = "",
        groups: str = "",
        preambles: str = "comment",
        name: Callable[[Node], str] = plain_name,
        body: Callable[[Node], Node | None] = lambda node: field(node, "body"),
        hidden_group: Callable[[Node], Node | None] = lambda _: None,
    ) -> None:
        self._namespaces = set(namespaces.split())
        self._containers = set(containers.split()) | self._namespaces
        self._definitions = set(leaves.split()) | self._containers
        self._wrappers, self._preambles = set(wrappers.split()), set(preambles.split())
        self._groups = {*groups.split(), "ERROR"}
        self._name, self._body, self._hidden_group = name, body, hidden_group

    def outline(self, parent: Node, data: bytes, level: int = 1, depth: int = 0) -> Iterator[Mark]:
        """Mark the start and the end of each definition under `parent`, with offsets in bytes."""
        preamble: int | None = None
        for node in self._members(parent) if depth < _DEEPEST else ():
            line_start = data.rfind(b"\n", max(0, node.start_byte - 200), node.start_byte) + 1
            starts_line = (line_start > 0 or node.start_byte <= 200) and not data[line_start : node.start_byte].strip()
            if node.type in self._preambles:
                preamble = line_start if preamble is None and starts_line else preamble
                continue
            if starts_line and (definition := self._definition(node, depth)):
                yield Mark(line_start if preamble is None else preamble, level, self._name(definition))
                is_cut = definition.type in (self._containers if is_large(node) else self._namespaces)
                if is_cut and (body := self._body(definition)):
                    # Without the last mark, the closing brace stays with the last member.
                    yield from list(self.outline(body, data, level + 1, depth + 1))[:-1]
                yield Mark(data.find(b"\n", node.end_byte - 1) + 1 or len(data), level)
            elif group := node if node.type in self._groups else self._hidden_group(node):
                yield from self.outline(group, data, level, depth + 1)
            preamble = None

    def _members(self, body: Node) -> list[Node]:
        """If no brace opens a body, as in Ruby, the parser puts the comments on its first member before the body."""
        comments: list[Node] = []
        if body.child_count and body.children[0].is_named:
            before = body.prev_sibling
            while before and before.type in self._preambles and len(comments) < 200:
                comments.insert(0, before)
                before = before.prev_sibling
        return comments + body.named_children

    def _definition(self, node: Node, depth: int) -> Node | None:
        if node.type in self._definitions:
            return node if self._name(node) else None
        if node.type in self._wrappers and depth < _DEEPEST:
            inner = [found for child in node.named_children if (found := self._definition(child, depth + 1))]
            return inner[0] if len(inner) == 1 else None
        return None
