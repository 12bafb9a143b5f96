"""The characters of a page, with their places and fonts. Each call to PDFium is slow, so few are asked about."""

import re
import unicodedata
from collections import Counter
from ctypes import c_double, c_int, create_string_buffer
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

# PDFium puts one of these in place of a hyphen and the line break after it.
_HYPHENS = "\ufffe\x02"
_LINE = re.compile(rf"[^ \t\r\n\xa0](?:[^\r\n{_HYPHENS}]++|\r(?!\n))*+[{_HYPHENS}]?")
_ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
# A raised accent may come out at the end of its line, this many characters from its letter.
_ACCENT_REACH = 100
_LIGATURES = ["ff", "fi", "fl", "ffi", "ffl"]
_SPELLED_OUT = dict(zip("ﬀﬁﬂﬃﬄ", _LIGATURES, strict=True)) | dict.fromkeys(_HYPHENS, "-") | {"\0": ""}
# TeX's bitmap fonts have no name and no Unicode. These are their codes, in its encodings OT1 and T1.
_TEX_CODES = dict(
    zip("\x0b\x0c\r\x0e\x0f\x1b\x1c\x1d\x1e\x1f\x10\x11\x15\x16\x88", [*_LIGATURES * 2, *"“”–—•"], strict=True)
)
_IRREGULAR = re.compile(f"[\0-\x08\x0b-\x1f\x80-\x9f\ufffeﬀ-ﬄ{''.join(_ACCENTS)}](?<!\r(?=\n))")
_MONOSPACED = re.compile(rb"(?i)mono(?!type)|courier|nimbusmon|consol|menlo|typewriter|code|cursor|tt\d\d?$|x\w?tt$")
_BOLD = re.compile(rb"(?i)bold|black|demi|-medi(?!um)|bx|cmb\d")
_ITALIC = re.compile(rb"(?i)ital|obli|slant|cmsl|cmit")
# A gap of this share of the font's size is a space.
_SPACE = 0.13
# groff prints the dashes of an option as minus signs.
_MINUS = re.compile(r"−(?=−*+[^\W\d])")


class Font(NamedTuple):
    is_named: bool
    is_monospaced: bool
    is_bold: bool
    is_italic: bool


@lru_cache(maxsize=1000)
def _font(name: bytes) -> Font:
    name = name.rpartition(b"+")[2]
    return Font(bool(name), *(bool(pattern.search(name)) for pattern in (_MONOSPACED, _BOLD, _ITALIC)))


class Glyphs:
    """A point is a complex number. It is turned so that the page's text runs along x, and y points up."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._text_page = page.get_textpage()
        self._handle, count = self._text_page.raw, self._text_page.count_chars()
        self._x, self._y, self._box, self._matrix = c_double(), c_double(), raw.FS_RECTF(), raw.FS_MATRIX()
        self._name, self._flags = create_string_buffer(128), c_int()
        # PDFium's own text, with one character for each of its indexes.
        self.found: str = self._text_page.get_text_range()
        if len(self.found) != count:
            self.found = "".join(chr(min(raw.FPDFText_GetUnicode(self._handle, at), 0x10FFFF)) for at in range(count))
        self.lines = [(line.start(), line.start() + len(line[0].rstrip(" "))) for line in _LINE.finditer(self.found)]
        sampled = Counter(self._direction(start) for start, _ in self.lines[:: len(self.lines) // 7 + 1])
        direction = max(sampled, key=sampled.__getitem__, default=1) or 1
        self.turn = abs(direction) / direction
        # What each index stands for, which may be nothing or several characters.
        self._mended = list(self.found)
        for irregular in _IRREGULAR.finditer(self.found):
            self._mend(irregular.start(), irregular[0])

    def text(self, start: int, end: int) -> str:
        # PDFium may give a character as two halves.
        text = "".join(self._mended[start:end])
        return (
            text
            if text.isascii()
            else _MINUS.sub("-", text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        )

    def origin(self, at: int) -> complex:
        raw.FPDFText_GetCharOrigin(self._handle, at, self._x, self._y)
        return complex(self._x.value, self._y.value) * self.turn

    def size(self, at: int) -> float:
        return float(round(abs(raw.FPDFText_GetFontSize(self._handle, at) * self._direction(at)), 1))

    def font(self, at: int) -> Font:
        self._name.value = b""
        raw.FPDFText_GetFontInfo(self._handle, at, self._name, len(self._name), self._flags)
        return _font(self._name.value)

    def _direction(self, at: int) -> complex:
        raw.FPDFText_GetMatrix(self._handle, at, self._matrix)
        return complex(self._matrix.a, self._matrix.b)

    def extent(self, at: int) -> tuple[float, float]:
        box = self._box
        raw.FPDFText_GetLooseCharBox(self._handle, at, box)
        one, other = (complex(box.left, box.bottom) * self.turn).real, (complex(box.right, box.top) * self.turn).real
        return (one, other) if one < other else (other, one)

    def _mend(self, at: int, found: str) -> None:
        if found in _ACCENTS:
            self._place_accent(at, found)
        elif found in _SPELLED_OUT:
            self._mended[at] = _SPELLED_OUT[found]
        else:
            self._mended[at] = "\ufffd" if self.font(at).is_named else _TEX_CODES.get(found, "\ufffd")

    def _place_accent(self, at: int, accent: str) -> None:
        """TeX draws an accent as a glyph of its own, over or under its letter."""
        middle, y, reach = sum(self.extent(at)) / 2, self.origin(at).imag, 1 if accent == "`" else _ACCENT_REACH
        for near in (at + 1, *range(at - 1, at - reach - 1, -1)):
            if 0 <= near < len(self.found) and self.found[near].isalpha() and self.found[near] not in _ACCENTS:
                left, right = self.extent(near)
                if left < middle < right and abs(self.origin(near).imag - y) < self.size(near) / 2:
                    letter = self._mended[near].replace("ı", "i")
                    self._mended[near], self._mended[at] = unicodedata.normalize("NFC", letter + _ACCENTS[accent]), ""
                    return
        self._mended[at] = {"˜": "~", "ˆ": "^"}.get(accent, accent)

    def fill_gaps(self, start: int, end: int, bars: list[tuple[float, float]]) -> None:
        """Space a line by its gaps. A bar in a gap that touches a word is an underscore, as TeX draws it."""
        space, far = _SPACE * self.size(start), float("inf")
        shown = [(at, *self.extent(at)) for at in range(start, end) if self.found[at] != " "]
        for (before, _, left), (after, right, _) in pairwise([(start - 1, -far, -far), *shown, (end, far, far)]):
            inside = bars and [bar for bar in bars if left < sum(bar) / 2 < right]
            if inside and min(gaps := (inside[0][0] - left, right - inside[-1][1])) < 2 * space:
                filling = ("_" * len(inside)).join(" " * (gap > 2 * space) for gap in gaps)
            elif after == before + 1 and space < right - left < far:
                filling = " "
            elif after > before + 1 and abs(right - left) < space / 4 and not self.font(before).is_italic:
                filling = ""
            else:
                continue
            self._mended[before + 1 : after] = [""] * (after - before - 1)
            if before < start:
                self._mended[after] = filling + self._mended[after]
            else:
                self._mended[before] += filling
