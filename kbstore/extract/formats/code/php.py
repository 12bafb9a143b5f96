"""The definitions of PHP."""

from kbstore.extract.formats.code.syntax_tree import Grammar
from kbstore.extract.formats.reader import Body, Parsed

_GRAMMAR = Grammar(
    leaves="function_definition method_declaration",
    containers="class_declaration interface_declaration trait_declaration enum_declaration",
    groups="namespace_definition if_statement else_clause compound_statement",
)


def read(body: Body) -> Parsed:
    return _GRAMMAR.read(body, "php", "language_php")
