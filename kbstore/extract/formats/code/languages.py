"""The table of languages that tree-sitter parses, and how each names its definitions."""

import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from kbstore.core.content import Content, in_characters
from kbstore.extract.formats.code.javascript import JAVASCRIPT
from kbstore.extract.formats.code.syntax_tree import Grammar, field, plain_name, source_of
from kbstore.extract.formats.reader import Body, Parsed
from kbstore.extract.names import NAME_SEPARATOR

_KOTLIN_UNNAMED = {"companion_object": "Companion", "secondary_constructor": "constructor"}
_LAMBDAS = {"lambda", "lambda_expression", "lambda_literal", "func_literal", "anonymous_function", "arrow_function"}
# The modifiers of a constant field. They stand before its `=`.
_CONSTANT_FIELD = re.compile(r"[^=]*?\b(?:const|constexpr|static (?:final|readonly)|(?:final|readonly) static)\s")
_PHP_DEFINE = re.compile(r"""define\(\s*['"](\w+)['"]""")


def _children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.named_children if child.type == kind]


def _listed(names: Iterable[Node | None]) -> str:
    """The names that one statement binds. `_` stands for none."""
    return NAME_SEPARATOR.join(name for name in map(source_of, names) if name not in ("", "_", ","))


def _holds_lambda(node: Node, depth: int = 3) -> bool:
    last = node.named_child(node.named_child_count - 1) if depth and node.named_child_count else None
    return node.type in _LAMBDAS or bool(last and _holds_lambda(last, depth - 1))


def _is_constant_field(node: Node) -> bool:
    return bool(_CONSTANT_FIELD.match(source_of(node))) or _holds_lambda(node)


def _c_has_value(node: Node) -> bool:
    return bool(field(node, "value", "default_value") or _children(node, "init_declarator"))


def _c_name(node: Node) -> str:
    if node.type.endswith("_specifier") and not field(node, "body"):
        return ""
    # A `#define` with no value is an include guard or a switch.
    if node.type in ("preproc_def", "field_declaration") and not _c_has_value(node):
        return ""
    if node.type == "field_declaration" and not _is_constant_field(node):
        return ""
    named = field(node, "name", "declarator")
    is_function = False
    # The name is buried under pointer, reference and function declarators.
    while named and named.type.endswith("declarator"):
        is_function = is_function or named.type == "function_declarator"
        named = field(named, "declarator") or next(iter(named.named_children), None)
    return source_of(named).partition("<")[0] if is_function or node.type != "declaration" or _c_has_value(node) else ""


def _csharp_name(node: Node) -> str:
    if node.type == "field_declaration":
        variables = _children(node, "variable_declaration") if _is_constant_field(node) else []
        return _listed(field(each, "name") for typed in variables for each in _children(typed, "variable_declarator"))
    if node.type == "operator_declaration":
        return f"operator {source_of(field(node, 'operator'))}"
    return "this[]" if node.type == "indexer_declaration" else plain_name(node)


def _go_name(node: Node) -> str:
    if node.type in ("const_spec", "var_spec"):
        return _listed(node.children_by_field_name("name"))
    owner = source_of(field(node, "receiver")).partition("[")[0].strip("()").rpartition(" ")[2].lstrip("*")
    return f"{owner}.{plain_name(node)}" if owner else plain_name(node)


def _java_name(node: Node) -> str:
    if node.type == "field_declaration" and not _is_constant_field(node):
        return ""
    return plain_name(node) or _listed(field(each, "name") for each in _children(node, "variable_declarator"))


def _kotlin_name(node: Node) -> str:
    if node.type == "property_declaration":
        name = _listed(each.named_child(0) for each in _children(node, "variable_declaration"))
        is_global = node.parent is not None and node.parent.type == "source_file"
        return name if is_global or name.isupper() or _is_constant_field(node) else ""
    if node.type == "enum_entry":
        return _listed(_children(node, "identifier"))
    return source_of(field(node, "name", "type")) or _KOTLIN_UNNAMED.get(node.type, "")


def _php_name(node: Node) -> str:
    if node.type == "function_call_expression":
        return defined[1] if (defined := _PHP_DEFINE.match(source_of(node))) else ""
    if node.type == "assignment_expression":
        return source_of(field(node, "left")).lstrip("$") if _holds_lambda(node) else ""
    return plain_name(node) or _listed(each.named_child(0) for each in _children(node, "const_element"))


def _ruby_name(node: Node) -> str:
    left = field(node, "left")
    return source_of(left) if left and left.type == "constant" else plain_name(node)


def _shell_name(node: Node) -> str:
    return name if (name := plain_name(node)).isupper() or node.type == "function_definition" else ""


# Each key lists the formats that share the grammar.
_GRAMMARS = {
    "c cpp": Grammar(
        leaves="function_definition preproc_function_def union_specifier alias_declaration",
        containers="class_specifier struct_specifier enum_specifier type_definition",
        values="preproc_def declaration field_declaration",
        members="enumerator",
        namespaces="namespace_definition",
        wrappers="template_declaration",
        groups="""preproc_if preproc_ifdef preproc_else preproc_elif linkage_specification declaration_list
            enum_specifier enumerator_list""",
        name=_c_name,
        body=lambda node: field(node, "body") or field(field(node, "type") or node, "body"),
        is_function=lambda node: not _c_has_value(node) or _holds_lambda(node),
    ),
    "csharp": Grammar(
        leaves="""method_declaration constructor_declaration destructor_declaration property_declaration
            event_declaration operator_declaration indexer_declaration delegate_declaration local_function_statement""",
        containers="class_declaration struct_declaration interface_declaration record_declaration enum_declaration",
        values="field_declaration",
        members="enum_member_declaration",
        namespaces="namespace_declaration",
        wrappers="global_statement",
        groups="file_scoped_namespace_declaration preproc_if preproc_else preproc_elif",
        name=_csharp_name,
        is_function=_holds_lambda,
    ),
    "go": Grammar(
        leaves="function_declaration method_declaration type_spec type_alias",
        values="const_spec var_spec",
        wrappers="type_declaration const_declaration var_declaration var_spec_list",
        name=_go_name,
        is_function=_holds_lambda,
    ),
    "java": Grammar(
        leaves="method_declaration constructor_declaration",
        containers="""class_declaration interface_declaration enum_declaration record_declaration
            annotation_type_declaration""",
        values="field_declaration constant_declaration",
        members="enum_constant",
        groups="enum_body_declarations",
        preambles="line_comment block_comment",
        name=_java_name,
        is_function=_holds_lambda,
    ),
    "javascript typescript tsx": JAVASCRIPT,
    "kotlin": Grammar(
        leaves="function_declaration secondary_constructor type_alias",
        containers="class_declaration object_declaration companion_object",
        values="property_declaration",
        members="enum_entry",
        preambles="line_comment block_comment",
        name=_kotlin_name,
        is_function=_holds_lambda,
        body=lambda node: next((child for child in node.named_children if child.type.endswith("class_body")), None),
    ),
    "php": Grammar(
        leaves="function_definition method_declaration",
        containers="class_declaration interface_declaration trait_declaration enum_declaration",
        groups="namespace_definition if_statement else_clause compound_statement",
        values="const_declaration function_call_expression assignment_expression",
        members="enum_case",
        wrappers="expression_statement",
        name=_php_name,
        is_function=_holds_lambda,
    ),
    "ruby": Grammar(
        leaves="method singleton_method",
        containers="class",
        namespaces="module",
        # As in `private def name`.
        wrappers="call argument_list",
        groups="singleton_class body_statement if unless then else",
        values="assignment",
        name=_ruby_name,
        is_function=_holds_lambda,
    ),
    "rust": Grammar(
        leaves="function_item macro_definition type_item struct_item union_item",
        containers="impl_item trait_item mod_item enum_item",
        values="const_item static_item",
        members="enum_variant function_signature_item",
        preambles="line_comment block_comment attribute_item",
        name=lambda node: source_of(field(node, "name", "type")).partition("<")[0],
    ),
    "shell": Grammar(
        leaves="function_definition",
        values="variable_assignment",
        wrappers="declaration_command",
        groups="if_statement elif_clause else_clause compound_statement",
        name=_shell_name,
    ),
}
_BY_FORMAT = {name: grammar for names, grammar in _GRAMMARS.items() for name in names.split()}
# A parser comes from `tree_sitter_FORMAT.language()`, except in these packages and functions.
_PACKAGES = {"csharp": "c_sharp", "shell": "bash", "tsx": "typescript"}
_FUNCTIONS = {"php": "language_php", "typescript": "language_typescript", "tsx": "language_tsx"}


@cache
def parser_for(name: str) -> Parser:
    package = import_module(f"tree_sitter_{_PACKAGES.get(name, name)}")
    return Parser(Language(getattr(package, _FUNCTIONS.get(name, "language"))()))


def read(body: Body) -> Parsed:
    """Stretches that do not parse get no marks, and so are cut by lines."""
    text = body.text()
    data = text.encode()
    marks = _BY_FORMAT[body.format].outline(parser_for(body.format).parse(data).root_node, data)
    return Parsed(Content("code", text, outline=in_characters(data, marks)))
