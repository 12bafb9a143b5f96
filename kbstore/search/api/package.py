"""The modules of one stored tree: what each is called, and which file an import means. Files are parsed on demand."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from sqlalchemy import Connection

from kbstore.core.content import Content
from kbstore.extract.api.symbols import DECLARATIONS, JAVASCRIPT, PYTHON, Module
from kbstore.store import catalog
from kbstore.store.catalog import SourceVersion
from kbstore.store.documents import load_content

_PYTHON_FILE = re.compile(r"(?:/__init__)?\.pyi?$")
# What stands before a module's name in its path: `src/`, or a folder that no import can name.
_IMPORT_ROOT = re.compile(r"(?:.*/)?(?:src|[^/]*[^\w/][^/]*)/|lib/")
_JAVASCRIPT_SUFFIX = re.compile(r"(?:\.d)?\.[mc]?[jt]sx?$")
_BUILD_FOLDER = re.compile(r"^(?:dist|lib|build|out)/(?:(?:esm?|cjs|commonjs|types|src)/)?")
_MOST_CONDITIONS = 8


@lru_cache(maxsize=256)
def _parsed(path: str, text: str) -> Module | None:
    """The key is the text itself, so that versions share their equal files and no entry can be stale."""
    if path.endswith(PYTHON):
        from kbstore.extract.api.python import read_python

        return read_python(path, text)
    from kbstore.extract.api.javascript import read_javascript

    return read_javascript(path, text)


def _targets(exported: object, depth: int = 0) -> Iterator[str]:
    """The files that an entry of `exports` names under any condition."""
    if isinstance(exported, str):
        yield exported
    elif isinstance(exported, dict | list) and depth < _MOST_CONDITIONS:
        if isinstance(exported, dict):
            exported = [exported[key] for key in sorted(exported, key=lambda key: (key == "require", key != "types"))]
        for each in exported:
            yield from _targets(each, depth + 1)


class Package:
    def __init__(self, connection: Connection, version: SourceVersion) -> None:
        self._connection = connection
        self.version = version
        self._modules: dict[str, Module | None] = {}
        # The files that do not parse.
        self.unread: set[str] = set()

    @cached_property
    def files(self) -> dict[str, int]:
        """The document of each path."""
        return catalog.document_ids(self._connection, self.version)

    def content(self, path: str) -> Content:
        return load_content(self._connection, self.files[path])

    def module(self, path: str) -> Module:
        """A file that does not parse is an empty module, and so is a Python package with no `__init__.py`."""
        if path not in self._modules:
            self._modules[path] = _parsed(path, self.content(path).text) if path in self.files else None
            if path in self.files and not self._modules[path]:
                self.unread.add(path)
        found = self._modules[path] = self._modules[path] or Module("", "module", path)
        return found

    @cached_property
    def python_modules(self) -> dict[str, str]:
        """The path of each module by its dotted name. A stub stands for a module only where there is no source."""
        # The tree may be a package's own folder.
        top = self.version.source.name.replace("-", "_") + "/" if "__init__.py" in self.files else ""
        found: dict[str, str] = {}
        paths = (each for each in self.files if each.endswith(PYTHON))
        for path in sorted(paths, key=lambda path: (path.endswith("i"), -path.count("/__init__."), len(path))):
            root = None if top else _IMPORT_ROOT.match(path.replace("-stubs/", "_stubs/"))
            start = root.end() if root and f"{root[0]}__init__.py" not in self.files else 0
            name = _PYTHON_FILE.sub("", top + path[start:]).replace("-stubs", "")
            found.setdefault(name.replace("/", "."), path)
        for name, path in list(found.items()):
            folder = _PYTHON_FILE.sub("", path)
            while (name := name.rpartition(".")[0]) and name not in found:
                folder = posixpath.dirname(folder)
                found[name] = f"{folder}/__init__.py"
        return found

    @cached_property
    def _python_names(self) -> dict[str, str]:
        return {_PYTHON_FILE.sub("", f"/{path}"): name for name, path in self.python_modules.items()}

    def python_name(self, path: str) -> str:
        return self._python_names.get(_PYTHON_FILE.sub("", f"/{path}"), "")

    def python_import(self, spelled: str, importer: str) -> str | None:
        """The path of the module that the file `importer` imports."""
        name = spelled.lstrip(".")
        if levels := len(spelled) - len(name):
            own = self.python_name(importer).split(".") + [""] * ("/__init__." in f"/{importer}")
            name = ".".join(filter(None, [*own[:-levels], name]))
        return self.python_modules.get(name)

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        with suppress(KeyError, ValueError, RecursionError):
            if isinstance(manifest := json.loads(self.content("package.json").text), dict):
                return manifest
        return {}

    @cached_property
    def npm_name(self) -> str:
        """The name that imports use. `@types/a__b` declares the package `@a/b`."""
        name = str(self._manifest.get("name") or self.version.source.name)
        declared = name.removeprefix("@types/")
        return f"@{declared.replace('__', '/')}" if declared != name and "__" in declared else declared

    @cached_property
    def _exports(self) -> dict[str, list[str]]:
        """The files that the manifest names for each subpath, such as "" or "/utils"."""
        exports = self._manifest.get("exports")
        if not (isinstance(exports, dict) and any(key.startswith(".") for key in exports)):
            exports = {".": exports}
        listed = {key[1:]: list(_targets(value)) for key, value in exports.items() if not key.endswith(".json")}
        main = [*_targets([self._manifest.get(key) for key in ("types", "typings", "module", "main")])]
        return listed | {"": [*listed.get("", []), *main, "index", "src/index"]}

    def npm_entries(self, *, declared: bool) -> dict[str, str]:
        """The file behind each import that the package offers, among its declarations or its code."""
        names = (self.npm_name + subpath for subpath in self._exports if "*" not in subpath)
        return {name: path for name in names if (path := self.npm_entry(name, declared=declared))}

    def npm_entry(self, spelled: str, *, declared: bool) -> str | None:
        if not f"{spelled}/".startswith(f"{self.npm_name}/"):
            return None
        subpath = spelled.removeprefix(self.npm_name)
        targets = list(self._exports.get(subpath, []))
        for pattern, files in self._exports.items():
            before, star, after = pattern.partition("*")
            if star and subpath.startswith(before) and subpath.endswith(after):
                targets += [each.replace("*", subpath[len(before) :].removesuffix(after)) for each in files]
        targets = [posixpath.normpath(each) for each in targets or [subpath[1:]]]
        # A repository has the sources, and not what is built from them.
        targets += [_BUILD_FOLDER.sub("src/", each) for each in targets]
        return next(filter(None, (self._javascript_file(each, declared=declared) for each in targets)), None)

    def javascript_import(self, spelled: str, importer: str) -> str | None:
        declared = importer.endswith(DECLARATIONS)
        if not spelled.startswith("."):
            return self.npm_entry(spelled, declared=declared)
        path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), spelled))
        return self._javascript_file(path, declared=declared) or self._javascript_file(path, declared=not declared)

    def _javascript_file(self, path: str, *, declared: bool) -> str | None:
        stems = _JAVASCRIPT_SUFFIX.sub("", path), posixpath.normpath(f"{path}/index")
        tried = [path, *(stem + suffix for stem in stems for suffix in (DECLARATIONS if declared else JAVASCRIPT))]
        stored = (each for each in tried if each in self.files and each.endswith(JAVASCRIPT))
        return next((each for each in stored if each.endswith(DECLARATIONS) == declared), None)
