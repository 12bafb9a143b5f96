"""Secrets that are known by their shape, wherever they stand: vendors' tokens and private keys."""

import re
from binascii import a2b_base64
from collections.abc import Iterator

from kbstore.core.urls import REDACTED
from kbstore.extract.secrets.values import Span, compiled, is_stand_in

# `-----BEGIN` in base64, as in a Kubernetes secret. A certificate starts so too.
_ENCODED_PEM = "LS0tLS1CRUdJTi"
# Each shape holds a run of at least `_SHORTEST_RUN` letters, digits, dashes or underscores, within `_LONGEST_PREFIX`
# characters of its start. Each opens with a literal, which lets the regular expression engine skip ahead.
_SHAPES = {
    "AWS access key": [r"A[KS]IA[A-Z\d]{16}(?![A-Za-z\d])", r"ABSK[A-Za-z\d+/]{100,}=*"],
    "GitHub token": [r"gh[pousr]\\?_[A-Za-z\d]{30,}", r"github\\?_pat\\?_(?:\\?\w){40,}"],
    "GitLab token": [r"gl(?:pat|dt|rt|ptt|cbt|ft|oas|soat|imt|agent)-[\w-]{20,}(?:\.\w\w\.\w{9,}|\.\w{9})?"],
    "Slack token": [r"xox[abeoprs]-\d[A-Za-z\d-]{18,}", r"xapp-\d-[A-Za-z\d-]{20,}"],
    "Stripe key": [
        r"sk\\?_(?:live|test)\\?_[A-Za-z\d]{20,}",
        r"rk_(?:live|test)_[A-Za-z\d]{20,}",
        r"whsec_[\w+/]{30,}=*",
    ],
    "Google key": [r"AIza[\w-]{35,}", r"GOCSPX-[\w-]{24,}", r"ya29\.(?:c\.)?[\w-]{30,}", r"1//0[\w-]{40,}"],
    "Anthropic key": [r"sk-ant-[a-z]+\d\d-[\w-]{30,}"],
    "OpenAI key": [r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{30,}", r"sk-[A-Za-z\d]{32,}"],
    "Groq key": [r"gsk_[A-Za-z\d]{48,}"],
    "xAI key": [r"xai-[A-Za-z\d]{60,}"],
    "npm token": [r"npm\\?_[A-Za-z\d]{36,}"],
    "PyPI token": [r"pypi-AgE[\w-]{40,}"],
    "RubyGems key": [r"rubygems_[a-f\d]{48}"],
    "Docker token": [r"dckr_[po]at_[\w-]{24,}"],
    "Hugging Face token": [r"hf\\?_[A-Za-z\d]{34,}"],
    "Vault token": [r"hv[sbr]\.[\w-]{24,}"],
    "SendGrid key": [r"SG\.[\w-]{20,24}\.[\w-]{40,}"],
    "Shopify token": [r"shp(?:at|ca|pa|ss)_[a-f\d]{32}"],
    "DigitalOcean token": [r"do[opr]_v1_[a-f\d]{64}"],
    "Databricks token": [r"dapi[a-f\d]{32}"],
    "Atlassian token": [r"ATATT3[\w=-]{100,}"],
    "Grafana token": [r"glsa_[A-Za-z\d]{32}_[a-f\d]{8}", r"glc_eyJ[A-Za-z\d+/]{30,}=*"],
    "Linear key": [r"lin_api_[A-Za-z\d]{40}"],
    "Notion token": [r"ntn_[A-Za-z\d]{40,}"],
    "Sentry token": [r"sntry[su]_[\w+/=]{60,}"],
    "Tailscale key": [r"tskey-[a-z]+-[A-Za-z\d]+-[A-Za-z\d]{20,}"],
    "JSON Web Token": [r"eyJ[\w-]{12,1000}+\.(?:ey[\w-]{8,}+\.[\w-]{20,}|[\w-]*+(?:\.[\w-]{16,}+){3})"],
    "age key": [r"AGE-SECRET-KEY-1[A-Z\d]{58}"],
    "PEM in base64": [_ENCODED_PEM + r"[A-Za-z\d+/]{80,}=*"],
}
_ANY_SHAPE = "|".join(shape for shapes in _SHAPES.values() for shape in shapes)
# These open with no literal, so each is tried only near the literal that it holds.
_MARKED_INSIDE = (
    ("Q~", r"[\w.~-]{3}\dQ~[\w.~-]{31,34}"),  # Azure client secret
    ("JQQJ99", r"[A-Za-z\d]{52}JQQJ99[A-Za-z\d]{26}"),  # Azure key
    (":AA", r"\d{8,10}:AA[\w-]{33}"),  # Telegram token
)
_SHORTEST_RUN = 20
_LONGEST_PREFIX = 22
# A translation table that turns each character of a run into 1, and any other into 0.
_RUN_MARKS = bytes(byte < 128 and (chr(byte).isalnum() or chr(byte) in "_-") for byte in range(256))
# Most long runs are names made of words, numbers or ruled lines.
_PLAIN_NAME = r"(?:[A-Z]?[a-z]{2,15}+(?![a-z])|[_-]++|(?<![A-Za-z\d])[A-Z\d]{1,15}+(?![A-Za-z\d])|\d++(?![^_-]))++"
_ESCAPE_BEFORE = r"(?:\\[nrt]|%[\dA-F]{2})$"

# The header or footer of a private key. It is searched from the "v" of "private", since a rare letter is found fast.
_KEY_MARK = re.compile(rb"vate(?:(?: |\+|%20)key(?: block)? ?----|-lines: \d+)")
_WEB_KEY_MARK = re.compile(rb"kty\\?[\"']")
# The letter of an escape such as `\n` is not part of the line after it.
_LINE = r"(?<!\\)[A-Za-z\d+/]{16,}={0,2}"
# A key's last line may be short. The group captures it, and the other branches pass over escapes and markup.
_SHORT_LINE = r"\\{1,4}[nr]|&#?\w+;|</?\w+ ?/?>|%0[AD]|\bb[\"']|(?<!\S)(?://+|\+)(?!\S)|([A-Za-z\d+/=]+)"
# The private members of a JSON Web Key.
_WEB_KEY_PART = r"""["'](?:d|p|q|dp|dq|qi|k)\\?["']\s{0,9}:\s{0,9}\\?["']([\w-]{22,})"""
# Room for the headers of an encrypted key, and for code around each line.
_LONGEST_GAP = 300


def vendor_tokens(text: str, folded: bytes) -> Iterator[Span]:
    for start, end in _stretches(text, folded):
        for match in compiled(_ANY_SHAPE).finditer(text, start, end):
            if match[0].startswith(_ENCODED_PEM):
                if b"PRIVATE KEY" in a2b_base64(match[0][:60]):
                    yield match.span()
            elif _starts_a_word(text, match.start()) and not is_stand_in(match[0]):
                yield match.span()
        stretch = text[start:end]
        for mark, shape in _MARKED_INSIDE:
            if mark in stretch:
                matches = compiled(shape).finditer(text, start, end)
                yield from (match.span() for match in matches if not is_stand_in(match[0]))


def _stretches(text: str, folded: bytes) -> Iterator[Span]:
    """The few places that could hold a token. One substring search finds them, however many shapes there are."""
    marks, run = folded.translate(_RUN_MARKS), b"\1" * _SHORTEST_RUN
    is_plain_name, unbroken = compiled(_PLAIN_NAME).fullmatch, compiled(r"[\w.+/=~\\-]*").match
    end = 0
    while (start := marks.find(run, end)) >= 0:
        end = marks.find(0, start)
        if end < 0 or not is_plain_name(text, start, end):
            rest = unbroken(text, start)
            end = rest.end() if rest else len(text)
            yield max(0, start - _LONGEST_PREFIX), end


def _starts_a_word(text: str, start: int) -> bool:
    """A vendor's prefix inside a longer word, or inside encoded data, is a coincidence."""
    before = text[max(0, start - 3) : start]
    return not (before[-1:].isascii() and before[-1:].isalnum()) or bool(compiled(_ESCAPE_BEFORE).search(before))


def private_keys(text: str, folded: bytes) -> Iterator[Span]:
    marks = list(_KEY_MARK.finditer(folded))
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        if _footer_start(folded, mark) is None:
            footer = _footer_start(folded, following) if following else None
            limit = footer or (following.start() if following else len(text))
            if body := _body(text, mark.end(), limit, is_closed=footer is not None):
                yield body
    if _WEB_KEY_MARK.search(folded):
        yield from (part.span(1) for part in compiled(_WEB_KEY_PART).finditer(text))


def _footer_start(folded: bytes, mark: re.Match[bytes]) -> int | None:
    window = max(0, mark.start() - 40)
    footer = re.search(rb"-+ ?end[a-z\d +%]*$", folded[window : mark.start()])
    return window + footer.start() if footer else None


def _body(text: str, start: int, limit: int, *, is_closed: bool) -> Span | None:
    """From the first line of base64 to the last. With no footer to go by, a few words between two lines end it."""
    first, end = None, start
    for line in compiled(_LINE).finditer(text, start, limit):
        gap = line.start() - end
        if gap > _LONGEST_GAP or (first and not is_closed and len("".join(text[end : line.start()].split())) > 16):
            break
        # A key that was masked before has no more lines.
        if not first and REDACTED in text[start : line.end()]:
            break
        if first or _is_key_material(line[0]):
            first, end = first or line.start(), line.end()
    if first is None:
        return None
    if is_closed and limit - end <= _LONGEST_GAP:
        end = max((rest.end() for rest in compiled(_SHORT_LINE).finditer(text, end, limit) if rest[1]), default=end)
    return first, end


def _is_key_material(line: str) -> bool:
    """Tell base64 from a row of x's, and from a long name in code that only handles the header."""
    capitals, small = sum(map(str.isupper, line)), sum(map(str.islower, line))
    return len(line) >= 20 and small > 0 and capitals >= 0.25 * len(line) and len(set(line)) >= 8
