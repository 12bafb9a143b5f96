"""Bytes to text, and text that is safe to store or show."""

import re
from urllib.parse import quote

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# In a path, these would end the line or the citation, or could not be printed.
_UNCITABLE = re.compile(rf"{CONTROL.pattern}|[\t\n\u2028\u2029]|^\s|\s$|(?<= ) ")
# Soft hyphens, spaces of no width and direction marks. Joiners are part of some scripts' spelling, but not of Latin's.
_INVISIBLE = "\xad\u200b\u200e\u200f\u2060\ufeff"
_JOINER_IN_LATIN = re.compile("[\u200c\u200d](?<=[!-~].)(?=[!-~])")
_FENCE = re.compile(r"\n[ \t>]*+(`{3,}|~{3,})(.*)")


def without_characters(text: str, characters: str) -> str:
    for character in characters:
        # This search is much faster than that of `replace`.
        if character in text:
            text = text.replace(character, "")
    return text


def visible(text: str) -> str:
    """Remove invisible characters, which would split a word in the search index."""
    if text.isascii():
        return text
    text = without_characters(text, _INVISIBLE)
    return _JOINER_IN_LATIN.sub("", text) if "\u200c" in text or "\u200d" in text else text


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which SQLite and UTF-8 cannot carry."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Replace the control characters by which crawled text could command a terminal or reorder a line."""
    return CONTROL.sub("\ufffd", text)


def escaped(location: str) -> str:
    """A location as a citation spells it. A path with a line break, or the like, is percent-encoded as a URL is."""
    if not _UNCITABLE.search(location):
        return location
    return _UNCITABLE.sub(lambda match: quote(match[0], errors="replace"), location.replace("%", "%25"))


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def one_line(text: str, limit: int) -> str:
    return " ".join(text.split())[:limit]


def fence_edges(text: str) -> list[int]:
    """The offsets at which fenced code blocks start and end, by turns."""
    edges: list[int] = []
    opener = ""
    # The added newline lets the first line match. It also shifts each offset by one.
    for match in _FENCE.finditer(f"\n{text}"):
        if not opener and "`" not in match[2]:
            opener = match[1]
            edges.append(match.start())
        elif opener and match[1].startswith(opener) and not match[2].strip():
            opener = ""
            edges.append(match.end() - 1)
    return edges


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def file_encoding(data: bytes) -> str:
    """The codec that a byte-order mark names, which also drops the mark; UTF-8 without one."""
    from w3lib.encoding import read_bom

    return (read_bom(data)[0] or "utf-8").removesuffix("-le").removesuffix("-be").replace("utf-8", "utf-8-sig")


def as_file(text: str) -> bytes:
    """UTF-8 with a byte-order mark, which overrules any encoding that the text itself declares."""
    return text.encode("utf-8-sig")


def decode_file(data: bytes) -> str:
    """What a byte-order mark names, or UTF-8 if it is valid, or else the legacy encoding that Firefox would guess."""
    from frostwork.encoding import autodetect_encoding

    # With the charset given, a `<meta charset>` that the file only quotes has no say.
    return unix_lines(decode_page(data, f"text/plain; charset={autodetect_encoding(data)}"))


def decode_page(data: bytes, content_type: str, url: str | None = None) -> str:
    """Decode a page as a browser would."""
    from w3lib.encoding import html_to_unicode

    return html_to_unicode(content_type, data, url=url)[1]
