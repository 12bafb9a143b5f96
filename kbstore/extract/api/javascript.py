"""The names of an ES module, a CommonJS module or a file of TypeScript declarations."""

import re
from collections.abc import Iterator
from contextlib import suppress

from tree_sitter import Node

from kbstore.core.text import one_line
from kbstore.extract.api.symbols import (
    DECLARATIONS,
    LONGEST_SIGNATURE,
    Module,
    Parameter,
    Reference,
    Symbol,
    SymbolKind,
)
from kbstore.extract.formats.code.languages import parser_for
from kbstore.extract.formats.code.syntax_tree import field, source_of
from kbstore.extract.formats.table import file_format

_NODE_TYPES: dict[SymbolKind, str] = {
    "function": """function_declaration generator_function_declaration function_signature function_expression
        generator_function arrow_function method_definition method_signature abstract_method_signature""",
    "class": "class_declaration abstract_class_declaration class",
    "type": "interface_declaration type_alias_declaration",
    "value": "enum_declaration internal_module module",
}
_KINDS = {name: kind for kind, names in _NODE_TYPES.items() for name in names.split()}
# The statements and expressions in which a script may wrap its definitions.
_GROUPS = set(
    """statement_block if_statement else_clause try_statement expression_statement parenthesized_expression
    unary_expression binary_expression sequence_expression ambient_declaration lexical_declaration
    variable_declaration ERROR""".split()
)
_TYPE_GROUPS = set(
    """type_annotation intersection_type union_type parenthesized_type type_query class_heritage extends_clause
    extends_type_clause""".split()
)
_SAME_MEMBERS = {"Partial", "Required", "Readonly", "Omit"}
_WRAPPED = {"parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression"}
_NAME = re.compile(r"[\w$]+(?:\.[\w$]+){0,20}")
_IMPORT = re.compile(r"""(?:require|import)\(\s*["']([^"']+)["']\s*\)((?:\.[\w$]+)*)""")
_COMMENT = re.compile(r"/\*.*?\*/|(?<!\S)//[^\n]*", re.DOTALL)
# Compilers wrap imports and exports in such helpers, which hand their argument on.
_INTEROP = re.compile(r"_+(?:import(?:Star|Default)|interopRequire\w+|toESM|toCommonJS)$|^Object\.freeze$")
_COPIES_MEMBERS = re.compile(r"(?:\bassign|\bmixin|\bextend|_export|_exportStar|_reExport|\.defineProperties)$")
_LONGEST_NAME = 300


def read_javascript(path: str, text: str) -> Module | None:
    """None if it is nested too deeply."""
    with suppress(RecursionError):
        return _Reader(path).read(parser_for(file_format(path).name).parse(text.encode()).root_node)
    return None


def _text(node: Node | None) -> str:
    """A name or a string's content. What is too long to be one gives ""."""
    return source_of(node).strip("\"'") if node and node.end_byte - node.start_byte < _LONGEST_NAME else ""


def _children(node: Node | None) -> list[Node]:
    return [each for each in node.named_children if each.type != "comment"] if node else []


def _has(node: Node, *words: str) -> bool:
    return any(each.type in words for each in node.children)


def _unwrapped(node: Node | None) -> Node | None:
    while node and (node.type in _WRAPPED or _INTEROP.search(_text(field(node, "function")))):
        node = next(iter(_children(field(node, "arguments") or node)), None)
    return node


def _parameters(node: Node) -> Iterator[Parameter]:
    for each in _children(field(node, "parameters")) or filter(None, [field(node, "parameter")]):
        name, default = field(each, "pattern", "left") or each, field(each, "value", "right")
        if name.type == "rest_pattern":
            yield Parameter("*", "")
        elif name.type != "this":
            is_optional = each.type == "optional_parameter"
            yield Parameter(one_line(_text(name), 40), _text(default) if default or is_optional else None)


def _head(node: Node) -> str:
    """A definition up to its body, on one line."""
    value = field(node, "value")
    body = field(node, "body") or (value if value and value.type in ("object", "object_type") else None)
    head = (node.text or b"")[: min((body or node).start_byte - node.start_byte or 4000, 4000)]
    text = re.sub(r"(?<=[(<]) |,? (?=\))", "", " ".join(_COMMENT.sub("", head.decode(errors="ignore")).split()))
    return one_line(text.removesuffix("=>").rstrip(" ;,="), LONGEST_SIGNATURE)


class _Reader:
    def __init__(self, path: str) -> None:
        self._module = Module("", "module", path)
        # The namespaces around what is being read, and the statement to which it belongs.
        self._within: tuple[str, ...] = ()
        self._statement: Node | None = None
        self._holds_modules = False

    def read(self, root: Node) -> Module:
        module = self._module
        module.last_line = root.end_point[0] + bool(root.end_point[1]) or 1
        # In a file that has imports or exports of its own, `declare module` only adds to a module.
        statements = _children(root)
        if not any(each.type in ("import_statement", "export_statement") for each in statements):
            blocks = (inner for each in statements if each.type == "ambient_declaration" for inner in _children(each))
            self._holds_modules = sum(each.type == "module" for each in blocks) > 1
        self._read_block(root, module.scope, module)
        return module

    def _read_block(self, block: Node, scope: dict[str, Symbol], owner: Symbol) -> None:
        """`owner` gets what is exported. Declarations are all exported, unless the block lists its exports."""
        statements = _children(block)
        has_list = any(each.type == "export_statement" and not field(each, "declaration") for each in statements)
        for node in statements:
            for symbol in self._declared(node, scope, owner):
                if self._module.path.endswith(DECLARATIONS) and not has_list:
                    owner.members.setdefault(symbol.name, symbol)

    def _read_namespace(self, body: Node, name: str, symbol: Symbol) -> None:
        outer, self._within = self._within, (*self._within, name)
        inner: dict[str, Symbol] = {}
        self._read_block(body, inner, symbol)
        self._within = outer
        for each in inner.keys() - symbol.members.keys():
            symbol.members[each], inner[each].is_public = inner[each], False
        # A name that is exported by a list would otherwise stand for itself.
        symbol.members |= {each: inner[each] for each in inner if symbol.members[each].kind == "alias"}

    def _symbol(self, name: str, kind: SymbolKind, node: Node, target: Reference | None = None) -> Symbol:
        whole = self._statement or node
        first = whole.start_point[0]
        before = whole.prev_named_sibling
        while before and before.type in ("comment", "decorator") and before.end_point[0] >= first - 2:
            earlier = before.prev_named_sibling
            if earlier and earlier.end_point[0] == before.start_point[0]:
                break
            first, before = before.start_point[0], None if source_of(before).startswith("/*") else earlier
        lines = first + 1, whole.end_point[0] + 1, node.start_point[0] + 1
        return Symbol(name, kind, self._module.path, *lines, name, name[:1] not in "_#[", target=target)

    def _reference(self, node: Node | None) -> Reference | None:
        text = _text(node) if node and node.type != "string" else ""
        if found := _IMPORT.fullmatch(text):
            return Reference(found[1], tuple(found[2].split(".")[1:]))
        if not _NAME.fullmatch(text) or not (node and node.type.endswith(("identifier", "member_expression"))):
            return None
        return Reference("", tuple(each for each in text.split(".") if each != "prototype"), self._within)

    def _declared(self, node: Node, scope: dict[str, Symbol], owner: Symbol) -> list[Symbol]:
        """Read one statement, and give the symbols that it declares."""
        if node.parent and node.parent.type in ("program", "statement_block"):
            self._statement = node
        name = field(node, "name")
        if node.type in _GROUPS and not _has(node, "global"):
            return [symbol for each in _children(node) for symbol in self._declared(each, scope, owner)]
        if node.type == "import_statement":
            scope.update((each.name, each) for each in self._imported(node))
        elif node.type == "export_statement":
            self._export(node, scope, owner)
        elif node.type == "call_expression":
            self._call(node, scope, owner)
        elif node.type in ("assignment_expression", "variable_declarator"):
            return self._assign(node, scope)
        elif node.type == "module" and name and name.type == "string":
            body, key = field(node, "body") or name, f'"{_text(name)}"'
            if self._holds_modules:
                block = Module("", "module", self._module.path, node.start_point[0] + 1, node.end_point[0] + 1)
                self._read_namespace(body, key, scope.setdefault(key, block))
            else:
                self._read_block(body, scope, owner)
        elif node.type in _KINDS and name:
            return [_merge(scope, self._definition(_text(name), node))]
        return []

    def _imported(self, node: Node) -> Iterator[Symbol]:
        """The names of an import, or of an export's list."""
        pending, source = _children(node), _text(field(node, "source"))
        for each in pending:
            inner = _children(each)
            if each.type.endswith("_specifier"):
                target = Reference(source, (_text(field(each, "name")) or "default",), self._within)
                yield self._symbol(_text(field(each, "alias", "name")) or "default", "alias", each, target)
            elif each.type in ("namespace_import", "namespace_export", "import_require_clause"):
                target = Reference(source or _text(field(each, "source")))
                yield self._symbol(_text(inner[0]) if inner else "default", "alias", each, target)
            elif each.type == "identifier":
                yield self._symbol(_text(each), "alias", each, Reference(source, ("default",)))
            else:
                pending += inner

    def _export(self, node: Node, scope: dict[str, Symbol], owner: Symbol) -> None:
        if declaration := field(node, "declaration"):
            for symbol in self._declared(declaration, scope, owner):
                owner.members["default" if _has(node, "default") else symbol.name] = symbol
        elif _has(node, "default", "="):
            owner.members["default"] = self._value("default", next(reversed(_children(node)), node))
        elif _has(node, "*"):
            owner.parents.append(Reference(_text(field(node, "source"))))
        elif not _has(node, "namespace"):
            owner.members.update((each.name, each) for each in self._imported(node))

    def _holder(self, node: Node | None, scope: dict[str, Symbol]) -> Symbol | None:
        """What an expression such as `exports` or `Router.prototype` names in this file."""
        first, *rest = re.sub(r"^module\.exports\b", "exports", _text(node)).split(".")
        holder = self._module if first == "exports" else scope.get(first)
        if holder and (target := holder.target):
            if target.module:
                # What is added to an import is kept beside what the import has.
                holder.kind, holder.target, holder.parents = "value", None, [target]
            elif len(target.names) == 1:
                holder = self._module if target.names == ("exports",) else scope.get(target.names[0])
        for name in rest:
            holder = holder.members.get(name) if holder and name != "prototype" else holder
        return holder

    def _assign(self, node: Node, scope: dict[str, Symbol]) -> list[Symbol]:
        """Read `const a = b.c = module.exports = value`, in which every target gets the same symbol."""
        targets, value = [], node
        while value.type in ("assignment_expression", "variable_declarator"):
            targets.append(field(value, "name", "left") or value)
            if not (inner := _unwrapped(field(value, "value", "right"))):
                break
            value = inner
        if targets[0].type == "object_pattern" and (source := self._reference(value)):
            for each in _children(targets[0]):
                target = source._replace(names=(*source.names, _text(field(each, "key") or each)))
                name = _text(field(each, "value") or each)
                scope[name] = self._symbol(name, "alias", each, target)
        # Compilers announce each export with `void 0` before they define it.
        if _text(value) == "void 0":
            return []
        symbol = self._value(_text(field(targets[0], "property") or targets[0]), value, typed=node)
        declared = []
        for each in targets:
            if _text(each) == "module.exports":
                # `require` gives this value itself, so `default` is not a name that anyone writes.
                self._module.members["default"], symbol.is_public = symbol, False
            elif each.type == "identifier" and _text(each) != "exports":
                declared.append(_merge(scope, symbol, _text(each)))
            elif (name := _text(field(each, "property"))) and (holder := self._holder(field(each, "object"), scope)):
                if name == "prototype":
                    _take_members(holder, symbol)
                else:
                    holder.members[name] = symbol
                    symbol.is_public = not name.startswith("_")
        return declared

    def _call(self, node: Node, scope: dict[str, Symbol], owner: Symbol) -> None:
        """Read the calls that define members, and the body of a function that is called at once."""
        called, arguments = _unwrapped(field(node, "function")), _children(field(node, "arguments"))
        if called and (body := field(called, "body")):
            self._declared(body, scope, owner)
        if _text(called).endswith("_exportStar"):
            arguments.reverse()
        copies, defines = _COPIES_MEMBERS.search(_text(called)), "define" in _text(called)
        if len(arguments) < 2 or not (copies or defines) or not (holder := self._holder(arguments[0], scope)):
            return
        if copies:
            for each in arguments[1:]:
                _take_members(holder, self._value("", each, are_getters=_text(called).endswith("_export")))
        elif arguments[1].type == "string":
            name = _text(arguments[1])
            getter = self._value(name, arguments[-1], are_getters=True).members.get("get")
            target = getter.target if getter else None
            holder.members[name] = self._symbol(name, "alias" if target else "value", node, target)

    def _value(self, name: str, value: Node, typed: Node | None = None, *, are_getters: bool = False) -> Symbol:
        """The symbol of a name that is given a value. `typed` is the declaration, which may give a type too."""
        value, annotation = _unwrapped(value) or value, typed and field(typed, "type")
        if value.type in _KINDS:
            return self._definition(name, value)
        if not annotation and (target := self._reference(value) or self._wrapped(name, value)):
            return self._symbol(name, "alias", value, target)
        symbol = self._symbol(name, "value", typed or value)
        if annotation:
            symbol.signature = f"{name}{'?' * _has(typed or value, '?')}{_head(annotation)}"
            self._read_type(symbol, annotation)
        elif value.type == "object":
            self._read_members(symbol, value, are_getters=are_getters)
        elif _text(field(value, "function")) in ("Object.assign", "Object.create"):
            for each in _children(field(value, "arguments")):
                _take_members(symbol, self._value("", each))
        elif made_by := self._reference(field(value, "constructor")):
            symbol.parents.append(made_by)
        return symbol

    def _wrapped(self, name: str, call: Node) -> Reference | None:
        """The function that a decorator is given, as in `copy: promisify(copy)` or `wrap(require("./copy"))`."""
        given = self._reference(next(iter(_children(field(call, "arguments"))), None))
        is_same = given and (given.module.startswith(".") or given.names[-1:] == (name,))
        return given if is_same and call.type == "call_expression" and "Object." not in _text(call)[:7] else None

    def _definition(self, name: str, node: Node) -> Symbol:
        is_accessor = _has(node, "get", "set")
        symbol = self._symbol(name, "value" if is_accessor else _KINDS[node.type], node)
        head, body = _head(node), field(node, "body")
        if symbol.kind == "function":
            symbol.calls = [list(_parameters(node))]
            # A factory is often the only way to a class that is not exported, so it stands for that class too.
            made = (field(each, "constructor") for last in _children(body)[-1:] for each in _children(last))
            symbol.parents += filter(None, map(self._reference, made))
            opening = re.search(r"[(<]", head)
            symbol.signature = name + (head[opening.start() :] if opening else f"({head})")
        elif body and body.type == "statement_block" and not is_accessor:
            self._read_namespace(body, name, symbol)
        elif not is_accessor:
            symbol.signature = head
            for child in _children(node):
                if child.type in _TYPE_GROUPS or child == field(node, "value"):
                    self._read_type(symbol, child)
            self._read_members(symbol, body)
        return symbol

    def _read_type(self, symbol: Symbol, node: Node) -> None:
        """Give a symbol the members of a type."""
        if node.type in _TYPE_GROUPS:
            for each in _children(node):
                self._read_type(symbol, each)
        elif node.type == "object_type":
            self._read_members(symbol, node)
        elif node.type == "function_type":
            symbol.calls.append(list(_parameters(node)))
        elif _text(field(node, "name")) in _SAME_MEMBERS:
            for each in _children(field(node, "type_arguments"))[:1]:
                self._read_type(symbol, each)
        elif parent := self._reference(field(node, "name") if node.type == "generic_type" else node):
            symbol.parents.append(parent)

    def _read_members(self, owner: Symbol, body: Node | None, *, are_getters: bool = False) -> None:
        outer = self._statement
        for node in _children(body):
            self._statement = node
            name, value = _text(field(node, "name", "property", "key") or node), field(node, "value")
            if are_getters and value and (code := field(value, "body")):
                returned = next(iter(_children(code)), None) if code.type == "statement_block" else None
                value = next(iter(_children(returned)), code)
            if node.type == "spread_element":
                owner.parents += filter(None, map(self._reference, _children(node)))
            elif node.type == "call_signature":
                owner.calls.append(list(_parameters(node)))
                owner.signature = one_line(f"{owner.signature} {_head(node)}", LONGEST_SIGNATURE)
            elif _NAME.fullmatch(name):
                is_shorthand = node.type == "shorthand_property_identifier"
                if node.type in _KINDS or is_shorthand or value or field(node, "type"):
                    member = self._value(name, value or node, typed=None if node.type in _KINDS else node)
                else:
                    member = self._symbol(name, "value", node)
                modifiers = [_text(each) for each in node.children if each.type == "accessibility_modifier"]
                member.is_public &= "private" not in modifiers and name != "constructor"
                member.overrides = _has(node, "override_modifier")
                _merge(owner.members, member)
        self._statement = outer


def _take_members(holder: Symbol, source: Symbol) -> None:
    holder.members |= source.members
    holder.parents += [source.target] if source.target else source.parents


def _merge(scope: dict[str, Symbol], symbol: Symbol, name: str = "") -> Symbol:
    """Add a symbol. Overloads are one symbol, and so are a value, a type and a namespace that share a name."""
    earlier = scope.setdefault(name or symbol.name, symbol)
    if earlier is symbol:
        return symbol
    if "alias" in (earlier.kind, symbol.kind):
        scope[name or symbol.name] = symbol
        return symbol
    if symbol.calls and earlier.calls:
        earlier.signature = one_line(f"{earlier.signature}; {symbol.signature}", LONGEST_SIGNATURE)
        earlier.last_line = max(earlier.last_line, symbol.last_line)
    elif symbol.kind in ("function", "class") or (earlier.kind, symbol.kind) == ("type", "value"):
        earlier.kind = symbol.kind
        if symbol.kind != "value":
            earlier.first_line, earlier.last_line, earlier.line = symbol.first_line, symbol.last_line, symbol.line
            earlier.signature = symbol.signature
    earlier.calls += symbol.calls
    _take_members(earlier, symbol)
    return earlier
