"""What the readers of all languages make of a file."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# A `type` exists only for a type checker. An `alias` stands for something else, which may lie in another package.
SymbolKind = Literal["module", "class", "function", "value", "type", "alias"]
LONGEST_SIGNATURE = 400
# The endings of each language's files.
PYTHON = (".py", ".pyi")
JAVASCRIPT = (".ts", ".tsx", ".mts", ".cts", ".js", ".mjs", ".cjs", ".jsx")
DECLARATIONS = (".d.ts", ".d.mts", ".d.cts")


class Reference(NamedTuple):
    """A dotted name as a file writes it."""

    # The module as an import spells it, or "" for the file's own names.
    module: str
    names: tuple[str, ...] = ()
    # The classes or namespaces around the place where it is written.
    within: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join(filter(None, (self.module, *self.names)))


class Parameter(NamedTuple):
    # `*` takes any further arguments by position, and `**` any by keyword.
    name: str
    # None if an argument is required.
    default: str | None = None
    by_position: bool = True
    by_keyword: bool = False


@dataclass(eq=False, slots=True)
class Symbol:
    name: str
    kind: SymbolKind
    path: str
    # With its decorators, comments and overloads.
    first_line: int = 1
    last_line: int = 1
    # The line that names it. Of overloads, that of the last.
    line: int = 1
    signature: str = ""
    is_public: bool = True
    # The parameters of each way to call it.
    calls: list[list[Parameter]] = field(default_factory=list)
    # What an alias stands for.
    target: Reference | None = None
    # Where its other members come from: base classes, a value's type, or a module's star imports.
    parents: list[Reference] = field(default_factory=list)
    members: dict[str, "Symbol"] = field(default_factory=dict)
    # Whether a method is known to override one of a base class.
    overrides: bool = False
    # Whether only a type checker sees it. A base class that has the same member then has the real one.
    is_for_types: bool = False


@dataclass(eq=False, slots=True)
class Module(Symbol):
    # JavaScript's top-level names, of which `members` has only those that are exported.
    scope: dict[str, Symbol] = field(default_factory=dict)
    # Python's `__all__`, if it is written out.
    listed: set[str] | None = None

    def declared(self, spelled: str) -> "Module | None":
        """The block `declare module "spelled"` of a file that holds several modules. Its key in `scope` has quotes."""
        found = self.scope.get(f'"{spelled}"')
        return found if isinstance(found, Module) else None

    def imported_as(self, spelled: str) -> "Module":
        """What an import that leads to this file gives."""
        first = next((each for each in self.scope.values() if isinstance(each, Module)), self)
        return self.declared(spelled) or (self if self.members else first)

    def offers(self, name: str) -> bool:
        """Whether a star import takes this name."""
        return name in self.listed if self.listed is not None else name != "default" and not name.startswith("_")
