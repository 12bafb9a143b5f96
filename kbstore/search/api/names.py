"""Follow a name to its definition, through imports, aliases, base classes and stubs, and into other packages."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection

from kbstore.extract.api.symbols import PYTHON, Module, Reference, Symbol
from kbstore.search.api.package import Package
from kbstore.store import catalog
from kbstore.store.catalog import SourceVersion

_Value = TypeVar("_Value")
# No real chain of aliases or base classes is this long, and a longer one would overflow the stack.
_DEEPEST = 50
_PUBLIC_NAME = re.compile(r"(?:@[\w.-]+/)?[\w$][\w$/-]*(?:\.[\w$/-]+){0,12}")
_EMPTY_BASES = {"ABC", "Generic", "Protocol", "object"}


class Definition(NamedTuple):
    package: Package
    symbol: Symbol

    def beside(self, symbol: Symbol) -> "Definition":
        return Definition(self.package, symbol)


def _drawbacks(found: Definition) -> tuple[bool, bool]:
    """A definition is better than an import that leads nowhere, and a package's own is better than its stubs'."""
    origin = found.package.version.source.origin
    return found.symbol.kind == "alias", origin.startswith(("npm:@types/", "pypi:types-")) or origin.endswith("-stubs")


class Names:
    """The names of some trees. It lives for one read of the file."""

    def __init__(self, connection: Connection, versions: Sequence[SourceVersion]) -> None:
        self._connection = connection
        self.packages = {each: Package(connection, each) for each in versions if not each.source.is_site}
        self._known: dict[Hashable, Any] = {}
        self._depth = 0

    def _once(self, key: Hashable, compute: Callable[[], _Value], in_a_cycle: _Value) -> _Value:
        """Compute a value once. A computation that needs its own result gets `in_a_cycle`."""
        if key not in self._known and self._depth < _DEEPEST:
            self._known[key] = in_a_cycle
            self._depth += 1
            self._known[key] = compute()
            self._depth -= 1
        value: _Value = self._known.get(key, in_a_cycle)
        return value

    def find(self, name: str) -> list[Definition]:
        """What a name such as `flask.Flask.run` or `@scope/pkg.Name` means in each package that has it."""
        if not _PUBLIC_NAME.fullmatch(name):
            return []
        found = (next(self._meanings(package, name), None) for package in self._holders(name))
        stored = [each for each in dict.fromkeys(found) if each and each.symbol.path in each.package.files]
        least = min(map(_drawbacks, stored), default=None)
        return [each for each in stored if _drawbacks(each) == least]

    def is_certain(self, name: str) -> bool:
        """Whether nothing that is not stored could give the name another meaning than `find` does."""
        owners, _, own = name.rpartition(".")
        return not any(self._may_be_elsewhere(each, own) for each in self.find(owners))

    def _may_be_elsewhere(self, owner: Definition, name: str) -> bool:
        def compute() -> bool:
            for reference, parent in zip(owner.symbol.parents, self.parents(owner), strict=True):
                if parent and name in self.members(parent):
                    return self._may_be_elsewhere(parent, name)
                if not parent and _EMPTY_BASES.isdisjoint(reference.names[-1:]):
                    return True
            # `_walk` passes over this name where nothing has it.
            return name == "default"

        return name not in owner.symbol.members and self._once(("elsewhere", owner, name), compute, True)

    def _meanings(self, package: Package, name: str) -> Iterator[Definition]:
        steps = name.split(".")
        for length in range(1, len(steps) + 1):
            start, rest = ".".join(steps[:length]), steps[length:]
            entries = (package.npm_entry(start, declared=each) for each in (True, False))
            for path in filter(None, (package.python_modules.get(start), *entries)):
                module = Definition(package, package.module(path).imported_as(start))
                # A default export goes by the name that it has in its own file.
                is_default = rest and (default := self.member(module, "default")) and default.symbol.name == rest[0]
                if found := self._walk(module, rest) or (self._walk(module, rest[1:]) if is_default else None):
                    yield self.exported_value(found)

    def exported_value(self, found: Definition) -> Definition:
        """A CommonJS module stands for what it assigns to `module.exports`."""
        for _ in range(_DEEPEST):
            if not (default := self._default(found)):
                break
            found = default
        return found

    def _default(self, owner: Definition) -> Definition | None:
        is_javascript = owner.symbol.kind == "module" and not owner.symbol.path.endswith(PYTHON)
        default = owner.symbol.members.get("default") if is_javascript else None
        return self.resolve(owner.beside(default)) if default else None

    def _holders(self, name: str) -> list[Package]:
        """The packages that may have a module, found without listing the files of each."""
        top = re.split(r"[./]", name.removeprefix("@"))[0]
        ids = self._once(top, lambda: catalog.trees_with_step(self._connection, list(self.packages), top), set[int]())
        return [
            package
            for version, package in self.packages.items()
            if version.id in ids
            or top.replace("_", "-") in f"{version.source.name} {version.source.origin}".replace("_", "-")
            or (version.kind not in ("pypi", "npm") and package.npm_name.removeprefix("@").startswith(top))
        ]

    def _walk(self, found: Definition | None, names: Sequence[str]) -> Definition | None:
        for name in names:
            # In JavaScript, a CommonJS module is its own default export, and a class has its prototype's members.
            stays = found and name in ("prototype", "default") and not found.symbol.path.endswith(PYTHON)
            found = found and (self.member(found, name) or (found if stays else None))
        return found

    def member(self, owner: Definition, name: str) -> Definition | None:
        own = owner.symbol.members.get(name)
        found = owner.beside(own) if own and not own.is_for_types else self.members(owner).get(name)
        found = found and self.resolve(found)
        if (not found or found.symbol.kind == "alias") and owner.symbol.kind == "module":
            package, path = owner.package, owner.symbol.path
            if inner := package.python_modules.get(f"{package.python_name(path)}.{name}"):
                return owner.beside(package.module(inner))
        return found

    def members(self, owner: Definition) -> dict[str, Definition]:
        """Its own members and those that it inherits, with aliases not yet followed."""
        return self._once(("members", owner), lambda: self._members(owner), {})

    def _members(self, owner: Definition) -> dict[str, Definition]:
        package, symbol = owner
        found: dict[str, Definition] = {}
        if symbol.kind == "module":
            if default := self._default(owner):
                found |= self.members(default)
            if symbol.path.endswith(".py") and f"{symbol.path}i" in package.files:
                found |= self.members(owner.beside(package.module(f"{symbol.path}i")))
            for parent in filter(None, reversed(self.parents(owner))):
                offers = parent.symbol.offers if isinstance(parent.symbol, Module) else bool
                found |= {name: each for name, each in self.members(parent).items() if offers(name)}
        for each in reversed(self.lineage(owner)):
            if each != owner and each.symbol.kind == "module":
                found |= self.members(each)
            own = each.symbol.members.items()
            found |= {name: each.beside(member) for name, member in own if not (member.is_for_types and name in found)}
        return found

    def parents(self, owner: Definition) -> list[Definition | None]:
        """None stands for one that is not stored."""
        found = (self._follow(owner, each) for each in owner.symbol.parents)
        return [each if each and each.symbol.kind != "alias" else None for each in found]

    def lineage(self, owner: Definition) -> list[Definition]:
        """A class and its ancestors, in the order in which they are searched: a shared one comes after its heirs."""

        def compute() -> list[Definition]:
            line = [each for parent in filter(None, self.parents(owner)) for each in self.lineage(parent)]
            return [owner, *reversed(dict.fromkeys(reversed(line)))]

        return [owner] if owner.symbol.kind == "module" else self._once(("lineage", owner), compute, [])

    def unknown_parents(self, owner: Definition) -> set[str]:
        """The names of the ancestors and star imports that are not stored."""
        unknown = set()
        for each in self.lineage(owner):
            for reference, parent in zip(each.symbol.parents, self.parents(each), strict=True):
                if not parent:
                    first = self._follow(each, reference._replace(names=reference.names[:1]))
                    imported = first and first.symbol.target
                    unknown.add(".".join([str(imported), *reference.names[1:]]) if imported else str(reference))
        return unknown

    def resolve(self, found: Definition) -> Definition | None:
        """Follow an alias as far as the stored code goes."""
        if not (target := found.symbol.target):
            return found
        return self._once(("alias", found), lambda: self._follow(found, target) or found, None)

    def _follow(self, origin: Definition, reference: Reference) -> Definition | None:
        package, path = origin.package, origin.symbol.path
        if reference.module:
            return self._walk(self._import(origin, reference.module), reference.names)
        module = package.module(path)
        for depth in range(len(reference.within), -1, -1):
            first, *rest = (*reference.within[:depth], *reference.names)
            if not path.endswith(PYTHON) and (first == "exports" or [first, *rest[:1]] == ["module", "exports"]):
                found = self._walk(origin.beside(module), rest[first == "module" :])
            elif local := module.scope.get(first):
                found = self._walk(self.resolve(origin.beside(local)), rest)
            else:
                found = self._walk(origin.beside(module), [first, *rest])
            if found:
                return found
        return None

    def _import(self, origin: Definition, spelled: str) -> Definition | None:
        importer = origin.symbol.path
        if block := origin.package.module(importer).declared(spelled):
            return origin.beside(block)
        locate = Package.python_import if importer.endswith(PYTHON) else Package.javascript_import
        if path := locate(origin.package, spelled, importer):
            return origin.beside(origin.package.module(path).imported_as(spelled))
        for package in [] if spelled.startswith(".") else self._holders(spelled):
            # A project's own `json.py` is not what a library means by `import json`.
            if package.version.kind in ("pypi", "npm") and (path := locate(package, spelled, importer)):
                return Definition(package, package.module(path).imported_as(spelled))
        return None
