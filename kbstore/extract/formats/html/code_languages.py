"""The language that markup gives a block of code."""

import re
from functools import lru_cache

from selectolax.lexbor import LexborNode

_KNOWN = frozenset(
    """bash c clojure cmake console cpp csharp css dart diff dockerfile elixir erlang go graphql groovy haskell hcl html
    http ini java javascript js json jsx julia kotlin lisp lua makefile markdown matlab nginx objc ocaml perl php
    powershell py python qml r racket ruby rust scala scheme scss sh shell sql swift toml ts tsx typescript xml yaml yml
    zig zsh""".split()
)
_NO_LANGUAGE = {"default", "none", "text", "plain", "plaintext", "txt", "undefined", "null", "nohighlight", "en"}
_ALIASES = {"python3": "python", "ipython3": "python"}
_NAME = re.compile(r"[\w+#.-]{1,30}", re.ASCII)
# Sphinx's `highlight-NAME` comes with `notranslate`.
_DECLARED = re.compile(
    r"(?:^| )(?:language-|highlight-source-|brush: ?|sourceCode |highlight-(?=\S+ notranslate))([^ ;]+)"
)
_PREFIX = re.compile(r"^(?:lang|highlight|src|code)-")
_HOLDS_CODE = re.compile(r"highlight|code|syntax", re.IGNORECASE)
_WRAPPERS = ("div", "figure", "td", "tr", "tbody", "table", "code")
_MOST_WRAPPERS = 4


def language_of(block: LexborNode) -> str:
    inner = block.first_child if block.tag == "pre" else block.css_first("code, pre")
    if inner and inner.tag == "span":
        inner = inner.next
    if inner and inner.tag in ("code", "pre") and (language := _named_by(inner, is_code=True)) is not None:
        return language
    node: LexborNode | None = block
    for level in range(_MOST_WRAPPERS + 1):
        if node is None or (level and node.tag not in _WRAPPERS):
            break
        if (language := _named_by(node, is_code=not level)) is not None:
            return language
        node = node.parent
    return ""


def _named_by(node: LexborNode, *, is_code: bool) -> str | None:
    """Empty if the node says that there is no language, and None if it says nothing."""
    get = node.attributes.get
    declared = get("data-language") or get("data-lang") or get("data-code-language") or ""
    classes = get("data-syntaxhighlighter-params") or get("class") or ""
    return _language(declared, classes, get("lang") or "", is_code)


@lru_cache(maxsize=1024)
def _language(declared: str, classes: str, lang: str, is_code: bool) -> str | None:
    if not declared and (match := _DECLARED.search(classes)):
        declared = match[1]
    declared = declared.lower().partition(",")[0]
    if _NAME.fullmatch(declared):
        return "" if declared in _NO_LANGUAGE else _ALIASES.get(declared, declared)
    if not (is_code or _HOLDS_CODE.search(classes)):
        return None
    names = (_PREFIX.sub("", name) for name in f"{classes} {lang}".lower().split())
    return next((name for name in names if name in _KNOWN), None)
