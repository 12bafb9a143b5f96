"""The part of roff that manual pages use: lines, arguments, conditions, strings and escapes. Nothing is run."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize

from kbstore.errors import ContentError
from kbstore.extract.formats.table import MB

# Stands where no space may come between two words.
GLUE = "\0"
# Stands for `\&`, which prints nothing, and keeps a word from being taken for a macro or for punctuation.
NOTHING = "\x01"
LONGEST_EXPANSION = 2 * MB
_COMMENT_OR_BREAK = re.compile(r'(\\[^"#\n])|\\".*|\\#.*\n?|\\\n')
_REQUEST = re.compile(r"[.'][ \t]*([^\s\\]*)[ \t]*(.*)")
_ARGUMENT = re.compile(r'"((?:[^"]|"")*+)"?|((?:\\.?|[^ \t\\])++)')
_CONDITION = re.compile(r"""(!?)(?:(['"])(.*?)\2(.*?)\2|([cdr] \S+|[ntoe]|(?:(?!\\\{)\S)*))\s*""")
_NAME = r"(?:\(..|\[[^\]]{0,80}\]|.)"
_ESCAPE = re.compile(
    rf"""\\(?:\*(?P<string>{_NAME})|(?P<glyph>\(..|\[[^\]]{{0,80}}\]|[CN]'[^']{{0,80}}')|[fFgkmMVY]{_NAME}|n[+-]?{_NAME}
    |s[+-]?(?:\(..|\[[^\]]{{0,80}}\]|[1-3]\d|\d)|[bDhHlLoRSvwxXZ](?P<quote>.)(?>\\w'[^']{{0,80}}'|.){{0,200}}?(?P=quote)
    |(?P<sign>.?))""",
    re.VERBOSE,
)
_SIGNS = (
    {"e": "\\", "E": "\\", "c": GLUE, "&": NOTHING, "t": "\t"}
    | dict.fromkeys(" ~0", " ")
    | dict.fromkeys("|^%:/,){}adprzu!", "")
)
# Each entry is a name of two characters, and then what it prints.
_NAMED = """
    aq' dq" lq“ rq” oq‘ cq’ Lq“ Rq” em— en– hy- mi- pl+ eq= mu× di÷ +-± <=≤ >=≥ !=≠ ==≡ ~~≈ ~=≈ ->→ <-← <>↔
    rA⇒ ua↑ da↓ bu• ci○ sq□ co© rg® tm™ Tm™ de° sc§ ps¶ dg† ct¢ Eu€ eu€ Po£ Ye¥ Do$ at@ sh# rs\\ sl/ ba| Ba|
    or| bv| br| ul_ ru_ ha^ ti~ ap~ ga` aa´ fm′ la< ra> Lt< Gt> Le≤ Ge≥ Am& lB[ rB] lC{ rC} Fo« Fc» Bq„ fo‹
    fc› ssß aeæ AEÆ 12½ 14¼ 34¾ if∞ mcµ *mμ *aα *bβ *pπ *WΩ *** pc· r!¡ r?¿ /oø /OØ oaå oAÅ /lł fifi flfl ffff
"""
_GLYPHS = {entry[:2]: entry[2:] for entry in _NAMED.split()} | {"R": "®", "q": '"'}
_ACCENTS = {"`": "\u0300", "'": "\u0301", "^": "\u0302", "~": "\u0303", ":": "\u0308", "v": "\u030c", ",": "\u0327"}


class Line(NamedTuple):
    # Empty for a line of text, which is then its only word.
    macro: str
    words: list[str]


def glued(text: str) -> str:
    first, *others = text.replace(NOTHING, "").split(GLUE)
    return "".join([first.rstrip(" "), *(each.strip(" ") for each in others)]) if others else first


class Roff:
    def __init__(self, source: str) -> None:
        self._lines = iter(_COMMENT_OR_BREAK.sub(r"\1", source).split("\n"))
        self._strings: dict[str, str] = {}
        self._expanded = 0
        self._was_true = False
        # The page's own macros that print their arguments.
        self.printing_macros: set[str] = set()

    def lines(self) -> Iterator[Line]:
        for line in self._lines:
            request = _REQUEST.match(line)
            # Conditions may follow one another on a line, but no page has many.
            for _ in range(10):
                if request and request[1] in ("if", "ie", "el"):
                    line = self._branch(request[1], request[2]) or "."
                    request = _REQUEST.match(line)
            if not request:
                if (text := self._plain(line.replace(" \\c", " "))) or not line:
                    yield Line("", [text])
            elif request[1] in ("de", "de1", "am", "ig"):
                self._pass_definition(request[1], request[2].split())
            elif request[1] == "ds":
                name, _, value = request[2].partition(" ")
                self._strings[name] = self._plain(value.lstrip().removeprefix('"'))
            elif request[1]:
                words = (bare or quoted.replace('""', '"') for quoted, bare in _ARGUMENT.findall(request[2]))
                yield Line(request[1], list(map(self._plain, words)))

    def _branch(self, request: str, rest: str) -> str:
        """What is left of the line if its condition holds for groff in a terminal. Otherwise its block is passed."""
        if request == "el":
            is_true = not self._was_true
        else:
            condition = _CONDITION.match(rest)
            assert condition
            negation, quote, left, right, test = condition.groups()
            holds = self._plain(left) == self._plain(right) if quote else test in ("n", "1", r"\n(.g", r"\n[.g]")
            is_true, rest = holds != bool(negation), rest[condition.end() :]
            self._was_true = is_true if request == "ie" else self._was_true
        if is_true:
            return rest.removeprefix("\\{").lstrip()
        depth = rest.count("\\{") - rest.count("\\}")
        while depth > 0 and (line := next(self._lines, None)) is not None:
            depth += line.count("\\{") - line.count("\\}")
        return ""

    def _pass_definition(self, request: str, names: list[str]) -> None:
        own, ends = ([], names) if request == "ig" else (names[:1], names[1:])
        for line in self._lines:
            if (found := _REQUEST.match(line)) and found[1] in (".", *ends):
                return
            if "\\$" in line:
                self.printing_macros.update(own)

    def _plain(self, text: str) -> str:
        return _ESCAPE.sub(self._meaning, text) if "\\" in text else text

    def _meaning(self, escape: re.Match[str]) -> str:
        if (sign := escape["sign"]) is not None:
            return _SIGNS.get(sign, sign)
        written = escape["string"] or escape["glyph"] or ""
        name = written[1:] if written.startswith("(") else written[1:-1] if written.startswith("[") else written
        if escape["string"] and name in self._strings:
            self._expanded += len(self._strings[name])
            if self._expanded > LONGEST_EXPANSION:
                raise ContentError(f"its strings expand to over {LONGEST_EXPANSION // MB} MB")
            return self._strings[name]
        return _glyph(name[2:-1] if name.startswith("C'") else name)


def _glyph(name: str) -> str:
    if re.fullmatch(r"u1?[\dA-F]{4}(?:_[\dA-F]{4})*", name):
        return normalize("NFC", "".join(chr(int(code, 16)) for code in name[1:].split("_")))
    if numbered := re.fullmatch(r"(?:char|N')(\d{2,3})'?", name):
        return chr(max(32, int(numbered[1])))
    if len(name) == 2 and name[0] in _ACCENTS and name[1].isalpha():
        return normalize("NFC", name[1] + _ACCENTS[name[0]])
    return _GLYPHS.get(name, "")
