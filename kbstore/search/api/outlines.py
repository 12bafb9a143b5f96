"""The public names of languages whose imports are not followed. They come from each file's stored outline."""

import posixpath
import re

from kbstore.core.text import one_line
from kbstore.extract.api.symbols import JAVASCRIPT, LONGEST_SIGNATURE, Module, Symbol
from kbstore.search.sections import OutlinedText

_HEAD = re.compile(r"^[ \t]*+(?![#/*@\[\n])(?:[^{(\n]|\([^{]{0,400}?\)|\(){1,400}", re.MULTILINE)
_HIDDEN = re.compile(r"\b(?:private|internal)\s|^pub ?\(")
_SOURCE_ROOT = re.compile(r"^(?:.*/)?src/(?:main/\w+/)?|^(?:lib|include)/")
_RUST_FILE = re.compile(r"(?:(?:^|/)(?:lib|mod))?\.rs$")


def module_steps(path: str) -> list[str]:
    """In JavaScript and Rust each file is a module. In other languages a folder is."""
    path = _SOURCE_ROOT.sub("", path)
    if path.endswith(JAVASCRIPT):
        path = re.sub(r"(?:\.d)?\.\w+$", "", path)
    else:
        path = _RUST_FILE.sub("", path) if path.endswith(".rs") else posixpath.dirname(path)
    return list(filter(None, path.split("/")))


def _is_public(path: str, name: str, head: str, owner_head: str) -> bool:
    if path.endswith(".go"):
        return all(step[:1].isupper() for step in name.split("."))
    if path.endswith(".rs"):
        return bool(re.match(r"pub |impl\b|macro_rules", head) or re.match(r"pub (?:trait|enum) ", owner_head))
    is_local = path.endswith((".c", ".cc", ".cpp", ".cxx")) and head.startswith("static ")
    return not (name.startswith("_") or is_local or _HIDDEN.search(head))


def add_definitions(module: Module, document: OutlinedText) -> None:
    """Definitions with one name, such as overloads or a type and its `impl` blocks, become one symbol."""
    path, text = document.location, document.content.text
    owners: list[tuple[Symbol, str]] = [(module, "")]
    for section in document.sections:
        del owners[section.depth :]
        found = _HEAD.search(text, section.start, section.end)
        head = one_line(found[0] if found else section.title, LONGEST_SIGNATURE)
        (owner, owner_head), (first, last) = owners[-1], document.line_span(section.start, section.end)
        new = Symbol(section.title, "function" if "(" in head else "type", path, first, last, first, is_public=False)
        symbol = owner.members.setdefault(section.title, new)
        if _is_public(path, section.title, head, owner_head) and not re.match(r"impl\b", head):
            symbol.is_public = True
            heads = {*filter(None, symbol.signature.split("; ")), head.rstrip(";")}
            symbol.signature = "; ".join(sorted(heads))[:LONGEST_SIGNATURE]
        owners.append((symbol, head))
