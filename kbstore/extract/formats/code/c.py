"""The definitions of C and C++."""

from tree_sitter import Node

from kbstore.extract.formats.code.syntax_tree import Grammar, field, source_of
from kbstore.extract.formats.reader import Body, Parsed


def _name(node: Node) -> str:
    if node.type.endswith("_specifier") and not field(node, "body"):
        return ""
    named = field(node, "name", "declarator")
    is_function = False
    # The name is buried under pointer, reference and function declarators.
    while named and named.type.endswith("declarator"):
        is_function = is_function or named.type == "function_declarator"
        named = field(named, "declarator") or next(iter(named.named_children), None)
    return source_of(named).partition("<")[0] if is_function or node.type != "declaration" else ""


_GRAMMAR = Grammar(
    leaves="function_definition declaration type_definition preproc_function_def enum_specifier union_specifier",
    containers="class_specifier struct_specifier",
    namespaces="namespace_definition",
    wrappers="template_declaration",
    groups="preproc_if preproc_ifdef preproc_else preproc_elif linkage_specification declaration_list",
    name=_name,
)


def read(body: Body) -> Parsed:
    return _GRAMMAR.read(body, body.format)
