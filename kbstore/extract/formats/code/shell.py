"""The definitions of shell scripts."""

from kbstore.extract.formats.code.syntax_tree import Grammar
from kbstore.extract.formats.reader import Body, Parsed

_GRAMMAR = Grammar(leaves="function_definition", groups="if_statement elif_clause else_clause compound_statement")


def read(body: Body) -> Parsed:
    return _GRAMMAR.read(body, "bash")
