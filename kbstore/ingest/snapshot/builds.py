"""Find the scripts and type declarations of an archive that only repeat others.

A file's path says which files it may have been built from. Its words then say whether it was.
"""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

_DECLARATION = re.compile(r"\.d\.[cm]?ts$")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_MODULE_SYSTEM = r"es|esm\d*|es\d+|esnext|f?esm\d+|[cm]js|commonjs|umd|amd|iife|system"
_OUTPUT = rf"(?:dist|lib|build)[-_.](?:{_MODULE_SYSTEM})|dist|build|out|bundles?|min|{_MODULE_SYSTEM}"
_OUTPUT_FOLDER = re.compile(rf"(?<![^/])(?:{_OUTPUT})/")
_BUILD_FOLDERS = re.compile(rf"(?<![^/])(?:(?:src|source|lib)/|(?:{_OUTPUT})/(?:(?:legacy|modern|module)/)?)")
_SOURCE_FOLDER = re.compile(r"(?<![^/])(?:src|source)/")
# A build for shipping gains helpers and third-party code.
_SHIPPED = r"min|prod|production|profiling|umd|iife|global|bundle|cdn"
_FOR_SHIPPING = re.compile(rf"(?:^|[./-])(?:{_SHIPPED})(?:/|(?:\.\w+)?\.[cm]?js$)")
_BUILD_ENDING = re.compile(rf"(?:\.(?:{_SHIPPED}|{_MODULE_SYSTEM}|dev|development|module))*\.\w+$")
_COMMON_JS = re.compile(r"\b(?:cjs|commonjs)\b")
_SMALLEST_BUNDLE = 8000
# A table of numbers has too few words to tell where it came from.
_FEWEST_BUNDLE_WORDS = 50
_SMALLEST_COPY = 1000

_COMMENT = re.compile(r"^[ \t]*(?://[^\n]*|/\*.*?(?:\*/|\Z))", re.MULTILINE | re.DOTALL)
# Minifiers make shorter names, and bundlers add digits and underscores.
_WORD = re.compile(r"[^\W\d_]{3,}")
_HELPER_NAME = re.compile(r"\b_[\w$]+")
_DEFINED_NAME = re.compile(
    r"\b(?:function[ *]+|class |exports\.)([^\W\d_]{3,})"
    r"|^(?:export )?(?:const|let|var) ([^\W\d_]{3,})[\d$]* = (?:async|function|\()"
    r"|^[ \t]{1,8}(?:async |static )?([^\W\d_]{3,})\([^()\n]{0,200}\) \{$",
    re.MULTILINE,
)
_ADDED_BY_COMPILERS = frozenset(
    _WORD.findall("""
    Array Class Error Generator Module Object Promise Reflect String Symbol TypeError WeakMap WeakSet adopt all
    already amd apply arguments array async asyncIterator await bind body break call case catch cjs class concat
    configurable const constructor continue create default define defineProperties defineProperty defined desc
    done else enumerable error esm except executing export exports extendStatics extends factory false finally
    for from fulfilled function generator get getOwnPropertyDescriptor getOwnPropertyNames getOwnPropertySymbols
    getPrototypeOf global globalThis hasOwnProperty import index instanceof isNodeMode iterable iterator key
    keys label length let mjs mod module name new next not null number obj object ops ownKeys pack pop prototype
    push reject rejected require resolve result return self sent set setPrototypeOf slice step strict string
    super switch symbol target then this thisArg throw toStringTag true try trys tslib typeof undefined use
    value var verb void while writable
    """)
)
_RELATIVE_PATH = re.compile(r"""["'](\.\.?/[^"'\n]*)["']""")
_ENTRY_FIELDS = ("main", "module", "exports", "bin", "browser", "unpkg", "types", "typings", "typesVersions")
_PATH_IN_MANIFEST = re.compile(r'"(?:\./)?([^"\s]+\.[cm]?[jt]s)"(?!\s*:)')


class ArchivedFile(NamedTuple):
    size: int
    read: Callable[[], bytes]

    def text(self) -> str:
        return self.read().decode(errors="replace")


def choose_copies(files: Mapping[str, ArchivedFile], clutter: set[str]) -> dict[str, str | None]:
    """Give the reason to leave out each file that repeats one that stays, and None for clutter that must stay."""
    named = _entry_points(files["package.json"]) if "package.json" in files else set()
    declarations = {path for path in files if _DECLARATION.search(path)}
    patterns = [each for each in named if _DECLARATION.search(each) and each.count("*") == 1]
    named |= {path for path in declarations if any(fnmatchcase(path, each) for each in patterns)}
    # What package.json points to may be the only copy, even if it is minified or in a folder named `vendor`.
    candidates = files.keys() - (clutter - named)

    def is_repeated(path: str) -> bool:
        plain = _DECLARATION.sub(".d.ts", path)
        if plain == path or plain not in candidates or (path in named and plain not in named):
            return False
        return _without_paths(files[path].text()) == _without_paths(files[plain].text())

    repeated = set(filter(is_repeated, declarations & candidates))
    needed = _with_imports((declarations & candidates) - repeated, files)
    reasons: dict[str, str | None] = dict.fromkeys(repeated, "repeated type declarations")
    scripts = {path: files[path] for path in candidates - declarations if _SCRIPT.search(path)}
    return reasons | dict.fromkeys(needed | scripts.keys()) | dict(_repeated_scripts(scripts))


def _entry_points(manifest: ArchivedFile) -> set[str]:
    with suppress(ValueError, AttributeError, RecursionError):
        fields = json.loads(manifest.read())
        return set(_PATH_IN_MANIFEST.findall(json.dumps([*map(fields.get, _ENTRY_FIELDS)], ensure_ascii=False)))
    return set()


def _with_imports(declarations: set[str], files: Mapping[str, ArchivedFile]) -> set[str]:
    found, unread = set(declarations), list(declarations)
    while unread:
        path = unread.pop()
        for target in _mentioned_paths(path, files[path]):
            declared = re.sub(r"(?:\.d)?\.([cm]?)[jt]s$", r".d.\1ts", target)
            for each in (declared, f"{target}.d.ts", f"{target}/index.d.ts"):
                if each in files and each not in found and _DECLARATION.search(each):
                    found.add(each)
                    unread.append(each)
    return found


def _mentioned_paths(path: str, file: ArchivedFile) -> set[str]:
    folder = posixpath.dirname(path)
    return {posixpath.normpath(posixpath.join(folder, each)) for each in _RELATIVE_PATH.findall(file.text())}


def _without_paths(text: str) -> str:
    """Two builds of a declaration differ in the suffixes and hashes of the files that they mention."""
    return _RELATIVE_PATH.sub("", text.partition("//# sourceMappingURL=")[0]).strip()


def _repeated_scripts(files: Mapping[str, ArchivedFile]) -> Iterator[tuple[str, str]]:
    @cache
    def words_of(path: str) -> frozenset[str]:
        return frozenset(_WORD.findall(files[path].text()))

    # These hold the files that stay: by module, by their names up to a dot, and those that are not built.
    modules: dict[str, list[str]] = defaultdict(list)
    namesakes: dict[str, list[str]] = defaultdict(list)
    sources: list[str] = []
    source_words: set[str] = set()
    for path in sorted(files, key=lambda path: _preference(path, files[path].size)):
        size, is_built = files[path].size, _is_built(path)
        module = _BUILD_ENDING.sub("", _BUILD_FOLDERS.sub("", path))
        copies, same_name = modules[module], namesakes[re.sub(r"\.[^/]*$", "", module)]
        # A small file that stands apart from its like is more often an entry point that leads to it.
        may_be_copy = is_built or (size >= _SMALLEST_COPY and not _SOURCE_FOLDER.search(path))
        originals = [each for each in copies if may_be_copy or posixpath.dirname(each) == posixpath.dirname(path)]
        # A wrapper has the names of the file that it imports, but not its code.
        spellings = {path, posixpath.splitext(path)[0]}
        originals = [each for each in originals if spellings.isdisjoint(_mentioned_paths(each, files[each]))]
        if originals and _says_nothing_new(path, files[path], [*map(words_of, originals)]):
            yield path, "repeated build"
            continue
        if is_built and size >= _SMALLEST_BUNDLE:
            while sources:
                source_words |= words_of(sources.pop())
            builds = [each for each in same_name if files[each].size >= size / 2]
            if _says_nothing_new(path, files[path], [source_words, *map(words_of, builds)], _FEWEST_BUNDLE_WORDS):
                yield path, "bundle"
                continue
        copies.append(path)
        (same_name if is_built else sources).append(path)


def _is_built(path: str) -> bool:
    is_source = _SOURCE_FOLDER.search(path) and not path.startswith(("dist/", "build/"))
    return not is_source and path.endswith("js") and bool(_OUTPUT_FOLDER.search(path) or _FOR_SHIPPING.search(path))


def _preference(path: str, size: int) -> tuple[object, ...]:
    """Sort the most readable copy first. Of two large builds, the larger may hold all of the other."""
    return (
        bool(_FOR_SHIPPING.search(path)),
        _is_built(path),
        not _SOURCE_FOLDER.search(path),
        path.endswith("js"),
        bool(_COMMON_JS.search(path)),
        not re.search(r"\b(?:esm?|mjs|modern)\b", path),
        -size,
        path,
    )


def _says_nothing_new(path: str, file: ArchivedFile, known: list[Collection[str]], fewest_words: int = 0) -> bool:
    """Tell whether nearly all of a script's words are known, and the names of all its functions and classes."""
    code = _HELPER_NAME.sub("", _COMMENT.sub("", file.text()))
    words = set(_WORD.findall(code)) - _ADDED_BY_COMPILERS
    new = {word for word in words if not any(word in each for each in known)}
    if len(words) < fewest_words or len(new) > len(words) / 10:
        return False
    names = {"".join(groups) for groups in _DEFINED_NAME.findall(code)} if new else set()
    return len(names & new) <= (len(names) / 10 if _FOR_SHIPPING.search(path) else 0)
