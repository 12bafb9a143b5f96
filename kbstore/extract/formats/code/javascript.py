"""The definitions of JavaScript and TypeScript, where a function is often a value that is bound to a name."""

import re

from tree_sitter import Node

from kbstore.extract.formats.code.syntax_tree import Grammar, field, is_large, source_of
from kbstore.extract.names import NAME_SEPARATOR

_BINDINGS = "variable_declarator assignment_expression public_field_definition field_definition pair"
_FUNCTIONS = {"arrow_function", "function_expression", "generator_function", "class", "method_definition"}
_AROUND_A_VALUE = {"parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression"}
_AROUND_A_CALL = {"expression_statement", "call_expression", "parenthesized_expression", "unary_expression"}
_IMPORT = re.compile(r"(?:await |\w+\()?(?:_*require|import)\(")
_EXPORTED = re.compile(r"(?:module\.)?exports\.|.*\.prototype\.")
_COMPONENT = re.compile(r"export default (?:define\w*Component|Vue\.extend)\(")
_MOST_WRAPPERS = 8


def _core(binding: Node) -> Node | None:
    """What is bound, without the casts and the calls around it, as in `memo(forwardRef(() => ...))`."""
    value = binding if binding.type == "object" else field(binding, "value", "right")
    for _ in range(_MOST_WRAPPERS):
        if value and value.type in _AROUND_A_VALUE:
            value = value.named_child(0)
        elif value and value.type == "assignment_expression":
            value = field(value, "right")
        elif value and value.type == "call_expression" and (arguments := field(value, "arguments")):
            functions = (each for each in arguments.named_children if each.type in _FUNCTIONS)
            value = next(functions, None) or next(iter(arguments.named_children), None)
        else:
            break
    return value


def _is_function(node: Node) -> bool:
    """Whether it is a function, or an object that has methods."""
    core = _core(node)
    if core and core.type == "object":
        return any((field(each, "value") or each).type in _FUNCTIONS for each in core.named_children)
    return bool(core and core.type in _FUNCTIONS)


def _body(node: Node) -> Node | None:
    core = _core(node) or node
    return core if core.type == "object" else None if core.type in _FUNCTIONS - {"class"} else field(core, "body")


def _name(node: Node) -> str:
    if node.type == "object":
        return "default"
    if node.type == "property_identifier":
        return source_of(node)
    target = field(node, "name", "left", "property", "key")
    name = source_of(target).strip("\"'")
    if node.type not in _BINDINGS.split():
        return name
    value = field(node, "value", "right")
    if not (target and value) or target.type.endswith("pattern"):
        return ""
    if not (_is_function(node) or (is_large(node) and node.type != "pair") or _is_constant(node, name, value)):
        return ""
    names = [name]
    while value and value.type == "assignment_expression" and len(names) < _MOST_WRAPPERS:
        names.append(source_of(field(value, "left")))
        value = field(value, "right")
    return NAME_SEPARATOR.join(names)


def _is_constant(node: Node, name: str, value: Node) -> bool:
    """Imports and exports of what is defined elsewhere are left out, and so are an object's ordinary fields."""
    if _IMPORT.match(source_of(value)):
        return False
    if node.type == "assignment_expression":
        is_own = value.type not in ("identifier", "member_expression", "assignment_expression")
        is_own &= source_of(value) != "void 0"
        return is_own and bool(_EXPORTED.match(name) or name.rpartition(".")[2].isupper())
    is_static = any(child.type == "static" for child in node.children)
    return node.type == "variable_declarator" or is_static or name.isupper()


def _called_at_once(node: Node) -> Node | None:
    """The body of `(function () { ... })()`, in which scripts hide their definitions."""
    inner: Node | None = node
    while inner and inner.type in _AROUND_A_CALL:
        inner = next(iter(inner.named_children), None)
    return field(inner, "body") if inner and inner is not node and inner.type in _FUNCTIONS else None


def _component_options(node: Node) -> Node | None:
    """The object in Vue's `export default defineComponent({ ... })`."""
    core = _core(node) if node.type == "export_statement" and _COMPONENT.match(source_of(node)) else None
    return core if core and core.type == "object" else None


JAVASCRIPT = Grammar(
    leaves="""function_declaration generator_function_declaration method_definition function_signature
        type_alias_declaration""",
    containers=f"""class_declaration abstract_class_declaration interface_declaration enum_declaration internal_module
        object {_BINDINGS}""",
    namespaces="module",
    values=_BINDINGS,
    members="enum_assignment property_identifier",
    wrappers="export_statement lexical_declaration variable_declaration expression_statement ambient_declaration",
    preambles="comment decorator",
    name=_name,
    body=_body,
    is_function=_is_function,
    hidden_group=lambda node: _called_at_once(node) or _component_options(node),
)
