"""The outline of Python source."""

import ast
import re
import warnings
from collections.abc import Iterator
from importlib.util import decode_source
from itertools import accumulate

from kbstore.core.content import Content, Mark
from kbstore.core.text import storable
from kbstore.errors import ContentError
from kbstore.extract.formats.reader import Body, Parsed

# A class up to this many characters stays one chunk.
SMALL_CLASS = 500
_LONG_ASSIGNMENT = 200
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


def _outline(text: str) -> list[Mark]:
    """No marks if the source does not parse; it is then cut by lines."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    lines = text.split("\n")
    starts = [min(start, len(text)) for start in accumulate((len(line) + 1 for line in lines), initial=0)]

    def outline(body: list[ast.stmt], level: int, free_from: int) -> Iterator[Mark]:
        for node in body:
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
            last = node.end_lineno or node.lineno
            size = starts[last] - starts[first]
            if isinstance(node, ast.If | ast.Try) and level == 1:
                for branch, line in _branches(node):
                    yield from outline(branch, level, line)
            elif first >= free_from and (name := _name(node, size)):
                while first > free_from and lines[first - 1].lstrip().startswith("#"):
                    first -= 1
                yield Mark(starts[first], level, name)
                if isinstance(node, ast.ClassDef) and size > SMALL_CLASS:
                    yield from outline(node.body, level + 1, node.lineno)
                yield Mark(starts[last], level)
            free_from = last

    return list(outline(module.body, 1, 0))


def _branches(node: ast.If | ast.Try) -> Iterator[tuple[list[ast.stmt], int]]:
    """Each branch, with the line that opens it. Each `elif` nests deeper, so a loop is used and not recursion."""
    while len(node.orelse) == 1 and isinstance(node, ast.If) and isinstance(node.orelse[0], ast.If):
        yield node.body, node.lineno
        node = node.orelse[0]
    yield from ((branch.body, branch.lineno) for branch in (node, *getattr(node, "handlers", ())))
    yield node.orelse, node.lineno


def _name(node: ast.stmt, size: int) -> str | None:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return node.name
    if isinstance(node, ast.Assign | ast.AnnAssign) and size > _LONG_ASSIGNMENT:
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        return target.id if isinstance(target, ast.Name) else None
    return None
