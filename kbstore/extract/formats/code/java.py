"""The definitions of Java."""

from kbstore.extract.formats.code.syntax_tree import Grammar
from kbstore.extract.formats.reader import Body, Parsed

_GRAMMAR = Grammar(
    leaves="method_declaration constructor_declaration",
    containers="""class_declaration interface_declaration enum_declaration record_declaration
        annotation_type_declaration""",
    groups="enum_body_declarations",
    preambles="line_comment block_comment",
)


def read(body: Body) -> Parsed:
    return _GRAMMAR.read(body, "java")
