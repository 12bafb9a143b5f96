"""Text in no known format, which has no outline unless its first line names an interpreter."""

import re

from kbstore.core.content import Content
from kbstore.extract.formats.reader import Body, Parsed
from kbstore.extract.formats.table import FORMATS

_INTERPRETER = re.compile(r"#!.*?[/ ]((?:ba|da|z|k)?sh|python|ruby|node|php)[\d.]*\s")
_SCRIPT_FORMATS = {"python": "python", "ruby": "ruby", "node": "javascript", "php": "php"}


def read(body: Body) -> Parsed:
    text = body.text()
    if script := _INTERPRETER.match(text, 0, 100):
        name = _SCRIPT_FORMATS.get(script[1], "shell")
        return FORMATS[name].read(body._replace(format=name))
    return Parsed(Content("code", text))
