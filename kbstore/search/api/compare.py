"""Walk the public names of two versions side by side, and say how they differ."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import import_module
from typing import NamedTuple

from kbstore.extract.api.calls import breaks
from kbstore.extract.api.symbols import JAVASCRIPT, PYTHON, Module, Parameter
from kbstore.extract.formats.table import file_format
from kbstore.reports import Change
from kbstore.search.api.names import Definition, Names
from kbstore.search.api.outlines import add_definitions, module_steps
from kbstore.search.api.package import Package
from kbstore.search.sections import OutlinedText

_NOT_API = re.compile(
    r"^(?:test|testing|docs?|examples?|scripts|tools|bench\w*)/|^(?:setup|noxfile)\.py$"
    r"|(?:^|/)(?:tests|__tests__|testdata|src/test|vendor|vendored|node_modules)/|(?:^|/)(?:test_\w+|conftest)\.py$"
    r"|[._](?:test|spec)\.\w+$|(?:^|/)internal/.*\.go$"
)
# What a class inherits from these is asked of this Python itself.
_STANDARD_BASES = {"builtins", "abc", "collections", "collections.abc", "enum", "io", "typing"}
_MOST_REASONS = 6
TYPES_ONLY = "only its types differ"


@dataclass
class Difference:
    change: Change
    # The public names that it has, the shortest first.
    names: list[str]
    old: Definition | None
    new: Definition | None
    before: str | None
    after: str | None
    # Whether it belongs to a class or an object, and not to a module.
    is_member: bool
    note: str = ""
    breaks: bool = False
    used_at: list[str] = field(default_factory=list)


class _Pair(NamedTuple):
    name: str
    old: Definition | None
    new: Definition | None


def _roots(package: Package, other: Package) -> dict[str, Definition]:
    """The public modules of a package, by name."""
    paths = {
        name: path
        for name, path in package.python_modules.items()
        if not _NOT_API.search(path) and all(step.isidentifier() and step[0] != "_" for step in name.split("."))
    }
    # Declarations tell more than code, but can be compared only with declarations.
    declared = all(each.npm_entries(declared=True) for each in (package, other))
    entries = package.npm_entries(declared=declared)
    modules = {name: package.module(path).imported_as(name) for name, path in (paths | entries).items()}
    is_followed = package.version.kind in ("pypi", "npm") and bool(modules)
    for path in [] if is_followed else package.files:
        is_outlined = file_format(path).reader == "code.languages" and not (entries and path.endswith(JAVASCRIPT))
        if is_outlined and not _NOT_API.search(path):
            name = ".".join([package.version.source.name, *module_steps(path)])
            # A parsed module is shared through a cache, so it must not be added to.
            if name not in paths | entries:
                module = modules.setdefault(name, Module("", "module", path))
                add_definitions(module, OutlinedText(package.content(path), path))
    return {name: Definition(package, module) for name, module in modules.items()}


def _standard_has(base: str, name: str) -> bool | None:
    """Whether a class of the standard library has a member. None if the class is not one of those that are known."""
    module, _, own = base.rpartition(".")
    module = module.replace("typing_extensions", "typing") or "builtins"
    found = getattr(import_module(module), own, None) if module in _STANDARD_BASES else None
    return None if found is None else hasattr(found, name)


class Comparison:
    def __init__(self, old: Names, new: Names) -> None:
        self._old, self._new = old, new
        self._modules: set[str] = set()
        self._found: dict[object, Difference] = {}
        # The names of what stayed, by its old definition.
        self._kept: dict[Definition, _Pair] = {}

    def differences(self, old: Package, new: Package) -> list[Difference]:
        before, after = _roots(old, new), _roots(new, old)
        self._modules = {*before, *after}
        names = sorted(self._modules, key=lambda name: (name.count(".") + name.count("/"), name))
        pending = deque(_Pair(name, before.get(name), after.get(name)) for name in names)
        for name, was, now in pending:
            # A module may live on as a name in its package.
            if not (was and now) and not (self._new if was else self._old).find(name):
                self._add("removed" if was else "added", _Pair(name, was, now), is_member=False)
        seen = {pair[1:] for pair in pending}
        while pending:
            inner = self._compare_members(pending.popleft())
            # A member is named after its type, in preference to a value of that type.
            for pair in sorted(inner, key=lambda pair: bool(pair.old and pair.old.symbol.kind == "value")):
                if pair[1:] not in seen:
                    seen.add(pair[1:])
                    pending.append(pair)
        return self._with_moves(list(self._found.values()))

    def _compare_members(self, owner: _Pair) -> Iterator[_Pair]:
        """Record how the members differ, and give those that have members of their own."""
        sides = [each for each in owner[1:] if each]
        if any(each.symbol.path in each.package.unread for each in sides):
            return
        is_member = owner.name not in self._modules and not (sides[0].symbol.kind == "module" and _is_python(sides[0]))
        was, now = _public(self._old, owner.old), _public(self._new, owner.new)
        for name in was | now:
            old = owner.old and self._old.member(owner.old, name)
            new = owner.new and self._new.member(owner.new, name)
            pair = _Pair(f"{owner.name}.{name}", old, new)
            if _is_module_named(old, pair.name) or _is_module_named(new, pair.name):
                continue
            if old and new:
                self._kept.setdefault(old, pair)
                if name in was:
                    self._compare(pair, is_member)
                    if name != "default" and _has_members(old, is_member) and _has_members(new, is_member):
                        yield pair
            elif old:
                self._record_loss(owner, pair, name, is_member)
            elif new and not (owner.old and self._may_inherit(self._old, owner.old, new, name)):
                self._add("added", pair, is_member)

    def _may_inherit(self, names: Names, owner: Definition, member: Definition, name: str) -> bool:
        """Whether it is known that a base class which is not stored has the member."""
        unknown = names.unknown_parents(owner)
        return bool(unknown) and (member.symbol.overrides or any(_standard_has(each, name) for each in unknown))

    def _record_loss(self, owner: _Pair, pair: _Pair, name: str, is_member: bool) -> None:
        if owner.old and owner.new and pair.old:
            if self._may_inherit(self._new, owner.new, pair.old, name):
                return
            gained = self._new.unknown_parents(owner.new) - self._old.unknown_parents(owner.old)
            if gained := {each for each in gained if _standard_has(each, name) is None}:
                self._add("moved", pair, is_member, f"it may now come from {min(gained)}, which is not stored")
                return
        self._add("removed", pair, is_member)

    def _compare(self, pair: _Pair, is_member: bool) -> None:
        if not (pair.old and pair.new):
            return
        old, new = pair.old.symbol, pair.new.symbol
        if old.kind != new.kind and not is_member and {old.kind, new.kind} != {"class", "type"}:
            return
        (before, was), (after, now) = _signature(self._old, pair.old), _signature(self._new, pair.new)
        is_python = _is_python(pair.old)
        reasons = breaks(was, now)
        if (old.kind, new.kind) == ("class", "type"):
            reasons.append("it is now only a type")
        elif is_python and {old.kind, new.kind} == {"function", "value"}:
            function, value = (old, new) if old.kind == "function" else (new, old)
            # An attribute with a value may hold a function.
            if " = " not in value.signature:
                reasons.append(f"it is now {'a method' if function is new else 'an attribute'}")
        elif old.kind == new.kind and before.startswith("async ") != after.startswith("async "):
            reasons.append("it is now async" if after.startswith("async ") else "it is no longer async")
        if reasons:
            self._add("changed", pair, is_member, "; ".join(reasons[:_MOST_REASONS]), breaking=True)
        elif was and now and _defaults(was) != _defaults(now):
            self._add("changed", pair, is_member)
        elif not is_python and old.kind == new.kind and _spelling(before, old.name) != _spelling(after, new.name):
            if not old.path.endswith(JAVASCRIPT):
                self._add("changed", pair, is_member, breaking=True)
            elif old.path.endswith(("ts", "tsx")):
                self._add("changed", pair, is_member, TYPES_ONLY)

    def _add(self, change: Change, pair: _Pair, is_member: bool, note: str = "", *, breaking: bool = False) -> None:
        """A definition that has several public names, or that several classes inherit, is listed once."""
        name, old, new = pair
        before, after = old and _signature(self._old, old)[0], new and _signature(self._new, new)[0]
        breaking |= change == "removed"
        first = Difference(change, [], old, new, before, after, is_member, note, breaking)
        self._found.setdefault((change, name.rpartition(".")[2], old, new), first).names.append(name)

    def _with_moves(self, found: list[Difference]) -> list[Difference]:
        """A name that left one module has moved if another module has gained it, or has kept the same definition."""
        added = defaultdict(list)
        for each in found:
            if each.new and each.change == "added" and not each.is_member:
                added[each.names[0].rpartition(".")[2], each.new.symbol.kind].append(each)
        replaced = set()
        for each in found:
            if each.old and each.change == "removed" and not each.is_member and each.old.symbol.kind != "module":
                gained = added[each.names[0].rpartition(".")[2], each.old.symbol.kind]
                if kept := self._kept.get(each.old):
                    name, each.new = kept.name, kept.new
                elif len(gained) == 1:
                    name, each.new = gained[0].names[0], gained[0].new
                    replaced.add(id(gained[0]))
                else:
                    continue
                each.change, each.note = "moved", f"now {name}"
                each.after = each.new and _signature(self._new, each.new)[0]
        return [each for each in found if id(each) not in replaced]


def _defaults(calls: list[list[Parameter]]) -> list[list[str | None]]:
    return [[each.default for each in call] for call in calls]


def _is_python(found: Definition) -> bool:
    return found.symbol.path.endswith(PYTHON)


def _spelling(signature: str, name: str) -> str:
    return re.sub(r"""[\s,;'"]|\b(?:declare|export|async)\b""", "", signature.replace(name, "", 1))


def _public(names: Names, owner: Definition | None) -> dict[str, Definition]:
    members = names.members(owner) if owner else {}
    listed = owner.symbol.listed if owner and isinstance(owner.symbol, Module) else None
    return {
        name: each
        for name, each in members.items()
        # What a star import brings is public only if the module that imports it says nothing else.
        if (each.symbol.is_public and (listed is None or (owner and name in owner.symbol.members)))
        or name in (listed or ())
    }


def _is_module_named(found: Definition | None, name: str) -> bool:
    """Such a module is compared as a root."""
    return bool(found and found.symbol.kind == "module" and found.package.python_name(found.symbol.path) == name)


def _has_members(found: Definition, is_member: bool) -> bool:
    """A value's type is compared under its own name. But a JavaScript object may have no type that has one."""
    symbol = found.symbol
    if symbol.kind != "value":
        return symbol.kind != "alias" and not (symbol.kind == "function" and _is_python(found))
    return not _is_python(found) and bool(symbol.members or (symbol.parents and not is_member))


def _signature(names: Names, found: Definition) -> tuple[str, list[list[Parameter]]]:
    """How a definition is shown, and the ways to call it. A class has those of its constructor."""
    found = names.exported_value(found)
    symbol = found.symbol
    if symbol.kind == "module":
        return "module", []
    if symbol.kind == "alias" and symbol.target:
        return f"{symbol.name} = {symbol.target}", []
    for _, ancestor in names.lineage(found) if symbol.kind == "class" else ():
        maker = ancestor.members.get("__init__") or ancestor.members.get("constructor") or ancestor
        if maker.calls:
            return f"{symbol.name}({maker.signature.partition('(')[2]}", maker.calls
    return symbol.signature, symbol.calls
