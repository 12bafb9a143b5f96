"""Bytes to text, and text that is safe to store or show."""

import re

from kbstore.errors import ContentError

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def storable(text: str) -> str:
    """Without NUL and lone surrogates, which SQLite and UTF-8 cannot carry."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Without the control characters by which crawled text could command a terminal or reorder a line."""
    return CONTROL.sub("\ufffd", text)


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def one_line(text: str, limit: int) -> str:
    return " ".join(text.split())[:limit]


def file_encoding(data: bytes) -> str:
    """The codec that a byte-order mark names, which also drops the mark; UTF-8 without one."""
    from w3lib.encoding import read_bom

    return (read_bom(data)[0] or "utf-8").removesuffix("-le").removesuffix("-be").replace("utf-8", "utf-8-sig")


def decode_file(data: bytes) -> str:
    try:
        return unix_lines(data.decode(file_encoding(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ContentError(f"line {line} is not UTF-8, and the file names no encoding: save it as UTF-8") from None


def decode_page(data: bytes, content_type: str) -> str:
    """Decode as browsers do: by byte-order mark, header or meta tag, and else as UTF-8 or Windows-1252."""
    from w3lib.encoding import html_to_unicode

    return html_to_unicode(content_type, data, auto_detect_fun=_undeclared_encoding)[1]


def _undeclared_encoding(data: bytes) -> str:
    text = data.decode(errors="replace")
    return "cp1252" if text.count("\ufffd") * 2 > len(text) - len(text.encode("ascii", "ignore")) else "utf-8"
