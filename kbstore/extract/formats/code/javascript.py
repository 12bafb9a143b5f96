"""The definitions of JavaScript and TypeScript."""

from tree_sitter import Node

from kbstore.extract.formats.code.syntax_tree import Grammar, field, is_large, source_of
from kbstore.extract.formats.reader import Body, Parsed

_BINDINGS = {"variable_declarator", "assignment_expression", "public_field_definition", "field_definition"}
_FUNCTION_VALUES = {"arrow_function", "function_expression", "generator_function", "class"}
_AROUND_A_CALL = {"expression_statement", "call_expression", "parenthesized_expression", "unary_expression"}


def _name(node: Node) -> str:
    if node.type in _BINDINGS:
        value = field(node, "value", "right")
        if not (value and (value.type in _FUNCTION_VALUES or is_large(node))):
            return ""
    return source_of(field(node, "name", "left", "property")).strip("\"'")


def _called_at_once(node: Node) -> Node | None:
    """The body of `(function () { ... })()`, in which scripts hide their definitions."""
    inner: Node | None = node
    while inner and inner.type in _AROUND_A_CALL:
        inner = next(iter(inner.named_children), None)
    return field(inner, "body") if inner and inner.type in _FUNCTION_VALUES else None


_GRAMMAR = Grammar(
    leaves=f"""function_declaration generator_function_declaration method_definition function_signature
        type_alias_declaration {" ".join(_BINDINGS)}""",
    containers="class_declaration abstract_class_declaration interface_declaration enum_declaration internal_module",
    namespaces="module",
    wrappers="export_statement lexical_declaration variable_declaration expression_statement ambient_declaration",
    preambles="comment decorator",
    name=_name,
    hidden_group=_called_at_once,
)


def read(body: Body) -> Parsed:
    if body.format == "javascript":
        return _GRAMMAR.read(body, "javascript")
    return _GRAMMAR.read(body, "typescript", f"language_{body.format}")
