"""Text in no known format, which has no outline."""

from kbstore.content import Content
from kbstore.formats.reader import Body, Parsed


def read(body: Body) -> Parsed:
    return Parsed(Content("code", body.text()))
