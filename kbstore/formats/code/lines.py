"""Text in no known format, which has no outline unless its first line names an interpreter."""

import re

from kbstore.content import Content
from kbstore.formats.reader import Body, Parsed
from kbstore.formats.table import FORMATS

_INTERPRETER = re.compile(rb"#!.*?[/ ]((?:ba|da|z|k)?sh|python|ruby|node|php)[\d.]*\s")
_SCRIPT_FORMATS = {b"python": "python", b"ruby": "ruby", b"node": "javascript", b"php": "php"}


def read(body: Body) -> Parsed:
    if script := _INTERPRETER.match(body.data[:100]):
        name = _SCRIPT_FORMATS.get(script[1], "shell")
        return FORMATS[name].read(body._replace(format=name))
    return Parsed(Content("code", body.text()))
