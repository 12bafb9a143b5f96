"""The outline of Python source."""

import ast
import re
import warnings
from collections.abc import Iterator
from importlib.util import decode_source
from itertools import accumulate, zip_longest

from kbstore.core.content import CONSTANT_LEVEL, UNCUT_LEVEL, Content, Mark
from kbstore.core.text import storable
from kbstore.errors import ContentError
from kbstore.extract.formats.reader import Body, Parsed
from kbstore.extract.names import NAME_SEPARATOR

# A class up to this many characters stays one chunk.
SMALL_CLASS = 500
_LONG_ASSIGNMENT = 200
_FUNCTION_MAKERS = {"partial", "partialmethod", "staticmethod", "classmethod", "property"}
# As PEP 263 has it: a comment on one of the first two lines.
_DECLARATION = re.compile(rb"(?:[ \t\f]*(?:#.*)?\r?\n)?[ \t\f]*#.*?coding[:=][ \t]*[\w.-]")


def read(body: Body) -> Parsed:
    text = _declared_text(body) if _DECLARATION.match(body.data, 0, 1000) else body.text()
    return Parsed(Content("code", text, outline=_outline(text)))


def _declared_text(body: Body) -> str:
    body.refuse_binary()
    try:
        return storable(decode_source(body.data))
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise ContentError(f"its declared encoding does not fit: {error}") from None


def parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _outline(text: str) -> list[Mark]:
    """No marks if the source does not parse; it is then cut by lines."""
    if not (module := parse(text)):
        return []
    lines = text.split("\n")
    starts = [min(start, len(text)) for start in accumulate((len(line) + 1 for line in lines), initial=0)]

    def outline(body: list[ast.stmt], level: int, free_from: int) -> Iterator[Mark]:
        for node, following in zip_longest(body, body[1:]):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
            last = node.end_lineno or node.lineno
            size = starts[last] - starts[first]
            if isinstance(node, ast.If | ast.Try) and level == 1:
                for branch, line in _branches(node):
                    yield from outline(branch, level, line)
            elif first >= free_from and (name := NAME_SEPARATOR.join(_names(node))):
                while first > free_from and lines[first - 1].lstrip().startswith("#"):
                    first -= 1
                own = level
                if not hasattr(node, "body"):
                    last = following.end_lineno if _is_docstring(following) else last
                    if size <= _LONG_ASSIGNMENT and not _is_function(getattr(node, "value", None)):
                        # A class's attributes say what the class is, so they stay with it.
                        is_constant = level == 1 and name.lstrip("_")[:1].isupper()
                        own = CONSTANT_LEVEL if is_constant else max(level, UNCUT_LEVEL)
                yield Mark(starts[first], own, name)
                if isinstance(node, ast.ClassDef):
                    inner = level + 1 if size > SMALL_CLASS else max(level + 1, UNCUT_LEVEL)
                    yield from outline(node.body, inner, node.lineno)
                yield Mark(starts[last], own)
            free_from = max(free_from, last)

    return list(outline(module.body, 1, 0))


def _branches(node: ast.If | ast.Try) -> Iterator[tuple[list[ast.stmt], int]]:
    """Each branch, with the line that opens it. Each `elif` nests deeper, so a loop is used and not recursion."""
    while len(node.orelse) == 1 and isinstance(node, ast.If) and isinstance(node.orelse[0], ast.If):
        yield node.body, node.lineno
        node = node.orelse[0]
    yield from ((branch.body, branch.lineno) for branch in (node, *getattr(node, "handlers", ())))
    yield node.orelse, node.lineno


def _names(node: ast.AST) -> list[str]:
    """The names that a statement, or the target of an assignment, binds."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name):
            return [name]
        case ast.Assign(targets=targets) | ast.Tuple(elts=targets):
            return [name for target in targets for name in _names(target)]
        case ast.AnnAssign(target=target):
            return _names(target)
    # Python 3.11 has no class for the statement `type X = ...`.
    return _names(vars(node)["name"]) if type(node).__name__ == "TypeAlias" else []


def _is_docstring(node: ast.stmt | None) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def _is_function(value: ast.expr | None) -> bool:
    match value:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name in _FUNCTION_MAKERS
    return isinstance(value, ast.Lambda)
