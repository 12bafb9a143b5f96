"""The definitions of Go."""

from tree_sitter import Node

from kbstore.extract.formats.code.syntax_tree import Grammar, field, plain_name, source_of
from kbstore.extract.formats.reader import Body, Parsed


def _name(node: Node) -> str:
    owner = source_of(field(node, "receiver")).partition("[")[0].strip("()").rpartition(" ")[2].lstrip("*")
    return f"{owner}.{plain_name(node)}" if owner else plain_name(node)


_GRAMMAR = Grammar(
    leaves="function_declaration method_declaration type_spec type_alias",
    wrappers="type_declaration",
    groups="type_declaration",
    name=_name,
)


def read(body: Body) -> Parsed:
    return _GRAMMAR.read(body, "go")
