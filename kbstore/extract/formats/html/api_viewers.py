"""The OpenAPI document that a page draws with Swagger UI, Redoc or their like."""

import json
import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from kbstore.core.content import Content
from kbstore.core.urls import resolve

_ATTRIBUTES = {"redoc": "spec-url", "rapi-doc": "spec-url", "elements-api": "apidescriptionurl"}
_CALLS = ("SwaggerUI", "Redoc.init(", "__redoc_state", "createApiReference(")
_ADDRESS = re.compile(r"""(?:\burl["']?\s*[:=]|Redoc\.init\()\s*["'`]([^"'`\s$]{1,2000})["'`]""")
_EMBEDDED = re.compile(r"""(?:"data"|\bspec["']?)\s*[:=]\s*(?=\{\s*"(?!data"))|Redoc\.init\(\s*(?=\{)""")
# A longer script is the viewer's own code, whose addresses are not the page's.
_LONGEST_SETUP = 20_000
_MOST_TRIES = 3


class Viewer(NamedTuple):
    urls: list[str]
    # The manual of a document that is embedded in the page.
    content: Content | None = None


def find(tree: LexborHTMLParser, scripts: list[LexborNode], base: str) -> Viewer:
    if not scripts:
        return Viewer([])
    references = [node.attrs.get("data-url") for node in scripts if node.id == "api-reference"]
    references += (node.attrs.get(name) for tag, name in _ATTRIBUTES.items() for node in tree.tags(tag))
    for script in (node.text() for node in scripts):
        if any(call in script for call in _CALLS):
            if content := _embedded(script):
                return Viewer([], content)
            references += _ADDRESS.findall(script) if len(script) < _LONGEST_SETUP else ()
    return Viewer(list(dict.fromkeys(url for each in references if each and (url := resolve(base, each)))))


def _embedded(script: str) -> Content | None:
    from kbstore.extract.formats.openapi.manual import is_openapi, write_manual

    for _, start in zip(range(_MOST_TRIES), _EMBEDDED.finditer(script), strict=False):
        try:
            document, _ = json.JSONDecoder().raw_decode(script, start.end())
        except (ValueError, RecursionError):
            continue
        if is_openapi(document):
            return write_manual(document)
    return None
