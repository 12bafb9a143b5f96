"""The names of a Python module or stub."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from kbstore.core.text import one_line
from kbstore.extract.api.symbols import LONGEST_SIGNATURE, Module, Parameter, Reference, Symbol, SymbolKind
from kbstore.extract.formats.code.python import parse

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_LONGEST_VALUE = 60
# Classes with these decorators or bases take their fields as parameters.
_RECORDS = {"dataclass", "define", "frozen", "NamedTuple"}
_TYPE_VARIABLES = {"TypeVar", "ParamSpec", "TypeVarTuple"}


def read_python(path: str, text: str) -> Module | None:
    """None if it does not parse."""
    with suppress(RecursionError):
        return _Reader(path, text).read(tree) if (tree := parse(text)) else None
    return None


def _dotted(node: ast.AST | None) -> tuple[str, ...]:
    """The name in `a.b`, `a.b[T]` or `"a.b"`."""
    match node:
        case ast.Name(id=name):
            return (name,)
        case ast.Attribute(value=owner, attr=name) if names := _dotted(owner):
            return (*names, name)
        case ast.Subscript(value=generic):
            return _dotted(generic)
        case ast.Constant(value=str(name)):
            return tuple(name.split("."))
    return ()


def _last_name(node: ast.AST | None) -> str:
    return "".join(_dotted(node.func if isinstance(node, ast.Call) else node)[-1:])


def _strings(node: ast.AST | None) -> list[str] | None:
    """The strings of a literal, or a dictionary's keys. None if some are computed."""
    items: list[object] = [*getattr(node, "elts", getattr(node, "keys", [node]))]
    found = [each.value for each in items if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    return found if len(found) == len(items) else None


def _statements(body: list[ast.stmt], for_types: bool = False) -> Iterator[tuple[ast.stmt, bool]]:
    """Each statement, and whether only a type checker sees it. Fallbacks come first, so that the main branch wins."""
    for node in body:
        if isinstance(node, ast.If):
            if "__name__" not in _dotted(getattr(node.test, "left", None)):
                yield from _statements(node.orelse, for_types)
                yield from _statements(node.body, for_types or _last_name(node.test) == "TYPE_CHECKING")
        elif isinstance(node, ast.Try):
            for block in (*(each.body for each in node.handlers), node.body, node.orelse, node.finalbody):
                yield from _statements(block, for_types)
        elif isinstance(node, ast.With):
            yield from _statements(node.body, for_types)
        else:
            yield node, for_types


def _targets(node: ast.stmt) -> list[ast.expr]:
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return [each for target in targets for each in getattr(target, "elts", [target])]


def _is_public(name: str) -> bool:
    return not name.startswith("_") or (name.endswith("__") and "version" in name)


def _short(node: ast.expr | None) -> str | None:
    return one_line(ast.unparse(node), _LONGEST_VALUE) if node else None


def _parameters(arguments: ast.arguments) -> list[Parameter]:
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    found = [
        Parameter(each.arg, _short(default), True, each in arguments.args and not each.arg.startswith("__"))
        for each, default in zip(positional, defaults, strict=True)
    ]
    found += [Parameter("*", "")] * bool(arguments.vararg)
    for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        found.append(Parameter(each.arg, _short(default), False, True))
    return found + [Parameter("**", "", False, True)] * bool(arguments.kwarg)


class _Reader:
    def __init__(self, path: str, text: str) -> None:
        self._lines = text.removesuffix("\n").split("\n")
        self._module = Module("", "module", path, last_line=len(self._lines))
        self._is_package = path.rpartition("/")[2].startswith("__init__.")
        self._word_counts = Counter(re.findall(r"\w+", text) if self._is_package else ())
        self._values: dict[str, ast.expr | None] = {}

    def read(self, tree: ast.Module) -> Module:
        module = self._module
        statements = list(_statements(tree.body))
        hook = next((each for each, _ in statements if getattr(each, "name", "") == "__getattr__"), None)
        self._fill(module, tree.body, (), is_lazy=hook is not None)
        for name in self._served_by(hook) if hook else ():
            if hook and name.isidentifier():
                module.members.setdefault(name, self._symbol(name, "alias", hook)).is_public = _is_public(name)
        module.listed = self._listed([each for each, _ in statements])
        for name, symbol in module.members.items() if module.listed is not None else ():
            # A deprecated name leaves `__all__` some time before it goes.
            is_own = symbol.is_public and not symbol.target and symbol.kind != "value"
            symbol.is_public = is_own or module.offers(name)
        return module

    def _listed(self, statements: list[ast.stmt]) -> set[str] | None:
        parts = []
        for node in statements:
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id="__all__")], value=value)
                    | ast.AnnAssign(target=ast.Name(id="__all__"), value=ast.expr() as value)
                    | ast.AugAssign(target=ast.Name(id="__all__"), value=value)
                    | ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id="__all__")), args=[value]))
                ):
                    parts.append(_strings(value))
        return {name for part in parts for name in part or ()} if parts and None not in parts else None

    def _served_by(self, hook: ast.stmt) -> Iterator[str]:
        """The names that a module's `__getattr__` compares its argument with, or looks up in a table."""
        for node in ast.walk(hook):
            match node:
                case (
                    ast.Compare(left=ast.Name(), comparators=[table])
                    | ast.Subscript(value=table, slice=ast.Name())
                    | ast.Call(func=ast.Attribute(value=table, attr="get"))
                    | ast.MatchValue(value=table)
                ):
                    yield from _strings(self._values.get(table.id) if isinstance(table, ast.Name) else table) or ()

    def _symbol(self, name: str, kind: SymbolKind, node: ast.stmt) -> Symbol:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        while 1 < first <= len(self._lines) and self._lines[first - 2].lstrip().startswith("#"):
            first -= 1
        last = node.end_lineno or node.lineno
        return Symbol(name, kind, self._module.path, first, last, node.lineno, name, _is_public(name))

    def _fill(self, owner: Symbol, body: list[ast.stmt], within: tuple[str, ...], *, is_lazy: bool = False) -> None:
        members, assigned = owner.members, list[Symbol]()
        for node, for_types in _statements(body):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                # A string below an assignment documents it.
                for symbol in assigned:
                    symbol.last_line = node.end_lineno or node.lineno
            found = assigned = list(self._assigned(node, owner, within))
            if isinstance(node, _Function):
                found = [self._function(node, owner)]
            elif isinstance(node, ast.ClassDef):
                found = [self._class(node, within)]
            elif isinstance(node, ast.Import | ast.ImportFrom):
                found = list(self._imported(node, owner))
            elif isinstance(node, ast.Delete):
                for target in node.targets:
                    members.pop(getattr(target, "id", ""), None)
            for symbol in found:
                symbol.is_public &= not for_types or is_lazy or symbol.name in members or bool(within)
                symbol.is_for_types = for_types and bool(within)
                members[symbol.name] = symbol

    def _imported(self, node: ast.Import | ast.ImportFrom, owner: Symbol) -> Iterator[Symbol]:
        for each in node.names:
            if isinstance(node, ast.Import):
                target = Reference(each.name if each.asname else each.name.partition(".")[0])
            else:
                target = Reference("." * node.level + (node.module or ""), (each.name,))
            if each.name == "*":
                owner.parents.insert(0, Reference(target.module))
                continue
            symbol = self._symbol(each.asname or each.name.partition(".")[0], "alias", node)
            top = target.module.partition(".")[0]
            is_own = bool(target.names) and (not top or f"/{top}/" in f"/{self._module.path}")
            # What a package imports and never uses is there for its users.
            is_unused = bool(target.names) and top != "__future__" and self._word_counts[symbol.name] == 1
            symbol.is_public &= each.asname == each.name or (self._is_package and is_own) or is_unused
            # An import that has a fallback value stands for a variable of this module.
            fallback = owner.members.get(symbol.name)
            symbol.is_public |= bool(fallback and fallback.is_public and symbol.name.isupper())
            symbol.target = target
            yield symbol

    def _assigned(self, node: ast.stmt, owner: Symbol, within: tuple[str, ...]) -> Iterator[Symbol]:
        value, annotation = getattr(node, "value", None), getattr(node, "annotation", None)
        # The statement `type X = ...` has a class only from Python 3.12.
        targets = [vars(node)["name"]] if type(node).__name__ == "TypeAlias" else _targets(node)
        for name in (each.id for each in targets if isinstance(each, ast.Name)):
            earlier = owner.members.get(name)
            # As in `name = decorate(name)`, or a stand-in for when a dependency is missing.
            if earlier and (earlier.kind in ("function", "class") or (earlier.target and isinstance(value, ast.Call))):
                continue
            symbol = self._symbol(name, "value", node)
            symbol.signature = f"{name} = {_short(value)}" if value else f"{name}: {_short(annotation)}"
            symbol.is_public &= _last_name(value) not in _TYPE_VARIABLES
            named = _dotted(value) if isinstance(value, ast.Name | ast.Attribute) else ()
            if named and not name.isupper() and (not within or named[0] in owner.members):
                symbol.kind, symbol.target = "alias", Reference("", named, within)
            elif kind := named or _dotted(annotation) or _dotted(getattr(value, "func", None)):
                symbol.parents = [Reference("", kind)]
            if not within:
                self._values[name] = value
            yield symbol

    def _function(self, node: _Function, owner: Symbol) -> Symbol:
        decorators, earlier = set(map(_last_name, node.decorator_list)), owner.members.get(node.name)
        if earlier and decorators & {"setter", "deleter"}:
            return earlier
        is_method = owner.kind == "class"
        is_property = is_method and any(each.endswith("property") for each in decorators)
        symbol, arguments = self._symbol(node.name, "value" if is_property else "function", node), node.args
        if is_method:
            symbol.is_public |= node.name.endswith("__") and node.name not in (*dir(object), "__getattr__")
            body = "\n".join(self._lines[node.lineno : node.end_lineno])
            symbol.overrides = "override" in decorators or f"super().{node.name}" in body
            if "staticmethod" not in decorators:
                del (arguments.posonlyargs or arguments.args)[:1]
                del arguments.defaults[: -len(arguments.posonlyargs + arguments.args) or None]
        if is_property:
            return symbol
        # Annotations are left out, since they are rewritten often and no call depends on them.
        for each in (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg):
            if each:
                each.annotation = None
        prefix = "async " * isinstance(node, ast.AsyncFunctionDef)
        symbol.signature = one_line(f"{prefix}{node.name}({ast.unparse(arguments)})", LONGEST_SIGNATURE)
        symbol.calls = [_parameters(arguments)]
        if earlier and earlier.kind == "function" and self._is_overload(earlier):
            symbol.first_line = min(earlier.first_line, symbol.first_line)
            symbol.calls = earlier.calls * ("overload" in decorators) + symbol.calls
        return symbol

    def _is_overload(self, symbol: Symbol) -> bool:
        return any("overload" in line for line in self._lines[symbol.first_line - 1 : symbol.line - 1])

    def _class(self, node: ast.ClassDef, within: tuple[str, ...]) -> Symbol:
        symbol = self._symbol(node.name, "class", node)
        symbol.parents = [Reference("", names, within) for names in map(_dotted, node.bases) if names]
        self._fill(symbol, node.body, (*within, node.name))
        methods = [each for each in node.body if isinstance(each, _Function)]
        for method in sorted(methods, key=lambda each: each.name != "__init__"):
            for statement, _ in _statements(method.body):
                for names in map(_dotted, (each for each in _targets(statement) if isinstance(each, ast.Attribute))):
                    if len(names) == 2 and names[0] == "self" and names[1] not in symbol.members:
                        attribute = symbol.members[names[1]] = self._symbol(names[1], "value", statement)
                        attribute.is_public &= method.name == "__init__"
        if _RECORDS & set(map(_last_name, (*node.decorator_list, *node.bases))):
            fields = [(_last_name(each.target), each.value) for each in node.body if isinstance(each, ast.AnnAssign)]
            symbol.calls = [[Parameter(name, "..." if value else None, True, True) for name, value in fields]]
            shown = ", ".join(name + "=..." * bool(value) for name, value in fields)
            symbol.signature = one_line(f"{node.name}({shown})", LONGEST_SIGNATURE)
        return symbol
