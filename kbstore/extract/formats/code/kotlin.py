"""The definitions of Kotlin."""

from tree_sitter import Node

from kbstore.extract.formats.code.syntax_tree import Grammar, field, source_of
from kbstore.extract.formats.reader import Body, Parsed

_UNNAMED = {"companion_object": "Companion", "secondary_constructor": "constructor"}


def _name(node: Node) -> str:
    return source_of(field(node, "name", "type")) or _UNNAMED.get(node.type, "")


_GRAMMAR = Grammar(
    leaves="function_declaration secondary_constructor type_alias",
    containers="class_declaration object_declaration companion_object",
    preambles="line_comment block_comment",
    name=_name,
    body=lambda node: next((child for child in node.named_children if child.type.endswith("class_body")), None),
)


def read(body: Body) -> Parsed:
    return _GRAMMAR.read(body, "kotlin")
