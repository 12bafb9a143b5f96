"""The outline of source in the languages that tree-sitter parses here."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from kbstore.content import Content, Mark, in_characters
from kbstore.formats.code.python import SMALL_CLASS
from kbstore.formats.reader import Body, Parsed

_GRAMMARS = {"typescript": ("typescript", "language_typescript"), "tsx": ("typescript", "language_tsx")}
_FUNCTIONS = {
    *("function_declaration", "generator_function_declaration", "function_definition", "function_item"),
    *("method_declaration", "method_definition", "constructor_declaration", "macro_definition", "function_signature"),
    *("type_alias_declaration", "type_definition", "type_item", "type_spec", "preproc_function_def"),
    *("enum_item", "struct_item", "union_item", "enum_specifier", "union_specifier"),
}
_CONTAINERS = {
    *("class_declaration", "abstract_class_declaration", "interface_declaration", "enum_declaration"),
    *("record_declaration", "annotation_type_declaration", "class_specifier", "struct_specifier"),
    *("impl_item", "trait_item", "mod_item", "namespace_definition", "internal_module", "module"),
}
_BINDINGS = {"variable_declarator", "assignment_expression", "public_field_definition", "field_definition"}
_FUNCTION_VALUES = {"arrow_function", "function_expression", "generator_function", "class"}
# These hold one definition, and belong to its chunk.
_WRAPPERS = {
    *("export_statement", "template_declaration", "lexical_declaration", "variable_declaration"),
    *("type_declaration", "expression_statement", "ambient_declaration"),
}
# These hold many definitions, and add nothing to their names.
_GROUPS = {
    *("preproc_if", "preproc_ifdef", "preproc_else", "preproc_elif", "linkage_specification", "declaration_list"),
    *("enum_body_declarations", "type_declaration", "ERROR"),
}
_PREAMBLES = {"comment", "line_comment", "block_comment", "attribute_item", "decorator"}
_DEEPEST = 20


@cache
def _parser(language: str) -> Parser:
    package, function = _GRAMMARS.get(language, (language, "language"))
    return Parser(Language(getattr(import_module(f"tree_sitter_{package}"), function)()))


def read(body: Body) -> Parsed:
    """Stretches that do not parse get no marks, and so are cut by lines."""
    text = body.text()
    data = text.encode()
    marks = in_characters(data, _outline(_parser(body.format).parse(data).root_node, data, 1, 0))
    return Parsed(Content("code", text, outline=marks))


def _outline(parent: Node, data: bytes, level: int, depth: int) -> Iterator[Mark]:
    preamble: int | None = None
    for node in parent.named_children if depth < _DEEPEST else ():
        line_start = data.rfind(b"\n", max(0, node.start_byte - 200), node.start_byte) + 1
        starts_line = (line_start > 0 or node.start_byte <= 200) and not data[line_start : node.start_byte].strip()
        if node.type in _PREAMBLES:
            preamble = line_start if preamble is None and starts_line else preamble
            continue
        definition = _definition(node)
        if definition and starts_line and (name := _name(definition)):
            yield Mark(line_start if preamble is None else preamble, level, name)
            body = definition.child_by_field_name("body")
            is_large = node.end_byte - node.start_byte > SMALL_CLASS
            if (
                body
                and definition.type in _CONTAINERS
                and (is_large or definition.type in ("namespace_definition", "module"))
            ):
                # Without the last mark, the closing brace stays with the last member.
                yield from list(_outline(body, data, level + 1, depth + 1))[:-1]
            yield Mark(data.find(b"\n", node.end_byte - 1) + 1 or len(data), level)
        elif group := node if node.type in _GROUPS else _called_at_once(node):
            yield from _outline(group, data, level, depth + 1)
        preamble = None


def _called_at_once(node: Node) -> Node | None:
    """The body of `(function () { ... })()`, in which scripts hide their definitions."""
    inner: Node | None = node
    while inner and inner.type in (
        "expression_statement",
        "call_expression",
        "parenthesized_expression",
        "unary_expression",
    ):
        inner = next(iter(inner.named_children), None)
    return inner.child_by_field_name("body") if inner and inner.type in _FUNCTION_VALUES else None


def _definition(node: Node) -> Node | None:
    if node.type.endswith("_specifier") and not node.child_by_field_name("body"):
        return None
    if node.type in _FUNCTIONS or node.type in _CONTAINERS:
        return node
    if node.type == "declaration":
        declarator = node.child_by_field_name("declarator")
        while declarator and declarator.type != "function_declarator":
            declarator = declarator.child_by_field_name("declarator")
        return node if declarator else None
    if node.type in _BINDINGS:
        value = node.child_by_field_name("value") or node.child_by_field_name("right")
        is_long = node.end_byte - node.start_byte > SMALL_CLASS
        return node if value and (value.type in _FUNCTION_VALUES or is_long) else None
    if node.type in _WRAPPERS:
        inner = list(filter(None, map(_definition, node.named_children)))
        return inner[0] if len(inner) == 1 else None
    return None


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _name(node: Node) -> str:
    named = next(filter(None, map(node.child_by_field_name, ("name", "declarator", "left", "property", "type"))), None)
    # C and C++ bury the name under pointer, reference and function declarators.
    while named and named.type.endswith("declarator"):
        named = named.child_by_field_name("declarator") or next(iter(named.named_children), None)
    if named is None:
        return ""
    name = _source(named).partition("<")[0].strip("\"'")
    if receiver := node.child_by_field_name("receiver"):
        owner = _source(receiver).partition("[")[0].strip("()").rpartition(" ")[2].lstrip("*")
        return f"{owner}.{name}"
    return name
