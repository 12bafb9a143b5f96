"""A Python package's manual: the README in its metadata, and the documents in its source archive."""

import re
from collections.abc import Collection

_PROSE = r"\.(?:md|mdx|markdown|rst|rest|txt|adoc|asciidoc|ipynb)"
_README = re.compile(rf"readme(?:{_PROSE})?", re.IGNORECASE)
_CHANGES = r"(?:change|history|news|release|what.?s.?new|upgrad|migrat)[\w-]*"
_DOCUMENT = re.compile(
    rf"(?:readme|{_CHANGES})(?:{_PROSE})?"
    rf"|(?:docs?|documentation|changelogs?|changes|release.?notes)/(?:.*/)?(?:[^/]+{_PROSE}|change(?:s|log))",
    re.IGNORECASE,
)
# A documentation generator's output and settings.
_NOT_FOR_READERS = re.compile(r"/(?:_build|_sources|_static|_templates|_themes?)/|/(?:requirements[^/]*|robots)\.txt$")
_LANGUAGE_FOLDER = re.compile(r"([^/]+/)[a-z]{2}(?:[-_][A-Za-z]{2,4})?/")
_README_NAMES = {b"text/markdown": "README.md", b"text/plain": "README.txt"}


def is_readme(path: str) -> bool:
    return bool(_README.fullmatch(path))


def manual_paths(paths: Collection[str]) -> set[str]:
    """Choose a source archive's README, changelog and docs folder. Translations of English pages are left out."""
    documents = {path for path in paths if _DOCUMENT.fullmatch(path) and not _NOT_FOR_READERS.search(path)}

    def is_translation(path: str) -> bool:
        folder = _LANGUAGE_FOLDER.match(path)
        return bool(folder and (english := f"{folder[1]}en/{path[folder.end() :]}") != path and english in documents)

    return {path for path in documents if not is_translation(path)}


def split_metadata(data: bytes) -> tuple[bytes, str, bytes]:
    """Return the headers of a METADATA or PKG-INFO, a file name for the README that follows them, and that README."""
    headers, _, readme = data.replace(b"\r\n", b"\n").partition(b"\n\n")
    declared = re.search(rb"^description-content-type: *([\w/-]+)", headers.lower(), re.MULTILINE)
    # The standard's default is reStructuredText, but many authors of Markdown declare nothing.
    guessed = "README.md" if not declared and readme.lstrip().startswith(b"# ") else "README.rst"
    name = _README_NAMES.get(declared[1] if declared else b"", guessed)
    return headers.rstrip() + b"\n", name, b"" if readme.strip() in (b"", b"UNKNOWN") else readme
