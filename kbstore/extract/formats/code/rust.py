"""The definitions of Rust."""

from kbstore.extract.formats.code.syntax_tree import Grammar, field, source_of
from kbstore.extract.formats.reader import Body, Parsed

_GRAMMAR = Grammar(
    leaves="function_item macro_definition type_item enum_item struct_item union_item",
    containers="impl_item trait_item mod_item",
    preambles="line_comment block_comment attribute_item",
    name=lambda node: source_of(field(node, "name", "type")).partition("<")[0],
)


def read(body: Body) -> Parsed:
    return _GRAMMAR.read(body, "rust")
