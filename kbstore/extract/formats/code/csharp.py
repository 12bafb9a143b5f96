"""The definitions of C#."""

from tree_sitter import Node

from kbstore.extract.formats.code.syntax_tree import Grammar, field, plain_name, source_of
from kbstore.extract.formats.reader import Body, Parsed


def _name(node: Node) -> str:
    if node.type == "operator_declaration":
        return f"operator {source_of(field(node, 'operator'))}"
    return "this[]" if node.type == "indexer_declaration" else plain_name(node)


_GRAMMAR = Grammar(
    leaves="""method_declaration constructor_declaration destructor_declaration property_declaration event_declaration
        operator_declaration indexer_declaration delegate_declaration enum_declaration local_function_statement""",
    containers="class_declaration struct_declaration interface_declaration record_declaration",
    namespaces="namespace_declaration",
    wrappers="global_statement",
    groups="file_scoped_namespace_declaration preproc_if preproc_else preproc_elif",
    name=_name,
)


def read(body: Body) -> Parsed:
    return _GRAMMAR.read(body, "c_sharp")
