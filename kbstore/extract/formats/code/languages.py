"""The table of languages that tree-sitter parses, and how each names its definitions."""

from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from kbstore.core.content import Content, in_characters
from kbstore.extract.formats.code.syntax_tree import Grammar, field, is_large, plain_name, source_of
from kbstore.extract.formats.reader import Body, Parsed

_JS_BINDINGS = {"variable_declarator", "assignment_expression", "public_field_definition", "field_definition"}
_JS_FUNCTIONS = {"arrow_function", "function_expression", "generator_function", "class"}
_JS_AROUND_A_CALL = {"expression_statement", "call_expression", "parenthesized_expression", "unary_expression"}
_KOTLIN_UNNAMED = {"companion_object": "Companion", "secondary_constructor": "constructor"}


def _c_name(node: Node) -> str:
    if node.type.endswith("_specifier") and not field(node, "body"):
        return ""
    named = field(node, "name", "declarator")
    is_function = False
    # The name is buried under pointer, reference and function declarators.
    while named and named.type.endswith("declarator"):
        is_function = is_function or named.type == "function_declarator"
        named = field(named, "declarator") or next(iter(named.named_children), None)
    return source_of(named).partition("<")[0] if is_function or node.type != "declaration" else ""


def _csharp_name(node: Node) -> str:
    if node.type == "operator_declaration":
        return f"operator {source_of(field(node, 'operator'))}"
    return "this[]" if node.type == "indexer_declaration" else plain_name(node)


def _go_name(node: Node) -> str:
    owner = source_of(field(node, "receiver")).partition("[")[0].strip("()").rpartition(" ")[2].lstrip("*")
    return f"{owner}.{plain_name(node)}" if owner else plain_name(node)


def _js_name(node: Node) -> str:
    if node.type in _JS_BINDINGS:
        value = field(node, "value", "right")
        if not (value and (value.type in _JS_FUNCTIONS or is_large(node))):
            return ""
    return source_of(field(node, "name", "left", "property")).strip("\"'")


def _js_called_at_once(node: Node) -> Node | None:
    """The body of `(function () { ... })()`, in which scripts hide their definitions."""
    inner: Node | None = node
    while inner and inner.type in _JS_AROUND_A_CALL:
        inner = next(iter(inner.named_children), None)
    return field(inner, "body") if inner and inner.type in _JS_FUNCTIONS else None


# Each key lists the formats that share the grammar.
_GRAMMARS = {
    "c cpp": Grammar(
        leaves="function_definition declaration type_definition preproc_function_def enum_specifier union_specifier",
        containers="class_specifier struct_specifier",
        namespaces="namespace_definition",
        wrappers="template_declaration",
        groups="preproc_if preproc_ifdef preproc_else preproc_elif linkage_specification declaration_list",
        name=_c_name,
    ),
    "csharp": Grammar(
        leaves="""method_declaration constructor_declaration destructor_declaration property_declaration
            event_declaration operator_declaration indexer_declaration delegate_declaration enum_declaration
            local_function_statement""",
        containers="class_declaration struct_declaration interface_declaration record_declaration",
        namespaces="namespace_declaration",
        wrappers="global_statement",
        groups="file_scoped_namespace_declaration preproc_if preproc_else preproc_elif",
        name=_csharp_name,
    ),
    "go": Grammar(
        leaves="function_declaration method_declaration type_spec type_alias",
        wrappers="type_declaration",
        groups="type_declaration",
        name=_go_name,
    ),
    "java": Grammar(
        leaves="method_declaration constructor_declaration",
        containers="""class_declaration interface_declaration enum_declaration record_declaration
            annotation_type_declaration""",
        groups="enum_body_declarations",
        preambles="line_comment block_comment",
    ),
    "javascript typescript tsx": Grammar(
        leaves=f"""function_declaration generator_function_declaration method_definition function_signature
            type_alias_declaration {" ".join(_JS_BINDINGS)}""",
        containers="""class_declaration abstract_class_declaration interface_declaration enum_declaration
            internal_module""",
        namespaces="module",
        wrappers="export_statement lexical_declaration variable_declaration expression_statement ambient_declaration",
        preambles="comment decorator",
        name=_js_name,
        hidden_group=_js_called_at_once,
    ),
    "kotlin": Grammar(
        leaves="function_declaration secondary_constructor type_alias",
        containers="class_declaration object_declaration companion_object",
        preambles="line_comment block_comment",
        name=lambda node: source_of(field(node, "name", "type")) or _KOTLIN_UNNAMED.get(node.type, ""),
        body=lambda node: next((child for child in node.named_children if child.type.endswith("class_body")), None),
    ),
    "php": Grammar(
        leaves="function_definition method_declaration",
        containers="class_declaration interface_declaration trait_declaration enum_declaration",
        groups="namespace_definition if_statement else_clause compound_statement",
    ),
    "ruby": Grammar(
        leaves="method singleton_method",
        containers="class",
        namespaces="module",
        # As in `private def name`.
        wrappers="call argument_list",
        groups="singleton_class body_statement if unless then else",
    ),
    "rust": Grammar(
        leaves="function_item macro_definition type_item enum_item struct_item union_item",
        containers="impl_item trait_item mod_item",
        preambles="line_comment block_comment attribute_item",
        name=lambda node: source_of(field(node, "name", "type")).partition("<")[0],
    ),
    "shell": Grammar(leaves="function_definition", groups="if_statement elif_clause else_clause compound_statement"),
}
_BY_FORMAT = {name: grammar for names, grammar in _GRAMMARS.items() for name in names.split()}
# A parser comes from `tree_sitter_FORMAT.language()`, except in these packages and functions.
_PACKAGES = {"csharp": "c_sharp", "shell": "bash", "tsx": "typescript"}
_FUNCTIONS = {"php": "language_php", "typescript": "language_typescript", "tsx": "language_tsx"}


@cache
def _parser(name: str) -> Parser:
    package = import_module(f"tree_sitter_{_PACKAGES.get(name, name)}")
    return Parser(Language(getattr(package, _FUNCTIONS.get(name, "language"))()))


def read(body: Body) -> Parsed:
    """Stretches that do not parse get no marks, and so are cut by lines."""
    text = body.text()
    data = text.encode()
    marks = _BY_FORMAT[body.format].outline(_parser(body.format).parse(data).root_node, data)
    return Parsed(Content("code", text, outline=in_characters(data, marks)))
