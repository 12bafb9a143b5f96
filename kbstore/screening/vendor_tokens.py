"""Tokens that their issuers made recognisable, wherever they stand."""

from binascii import a2b_base64
from collections.abc import Iterator

from kbstore.screening.patterns import Span, compiled
from kbstore.screening.values import is_stand_in

# As in a Kubernetes secret. It may as well be a certificate.
_ENCODED_PEM = "PEM in base64"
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
    "private key": [r"AGE-SECRET-KEY-1[A-Z\d]{58}"],
    _ENCODED_PEM: [r"LS0tLS1CRUdJTi[A-Za-z\d+/]{80,}=*"],
}
_ANY_SHAPE = "|".join(f"{shape}()" for shapes in _SHAPES.values() for shape in shapes)
_KINDS = [kind for kind, shapes in _SHAPES.items() for _ in shapes]
# These open with no literal, so they are tried only where their mark is.
_MARKED_INSIDE = (
    ("Q~", r"[\w.~-]{3}\dQ~[\w.~-]{31,34}", "Azure client secret"),
    ("JQQJ99", r"[A-Za-z\d]{52}JQQJ99[A-Za-z\d]{26}", "Azure key"),
    (":AA", r"\d{8,10}:AA[\w-]{33}", "Telegram token"),
)
_SHORTEST_RUN = 20
_LONGEST_PREFIX = 22
_RUN_MARKS = bytes(byte < 128 and (chr(byte).isalnum() or chr(byte) in "_-") for byte in range(256))
# Most long runs are names made of words, numbers or ruled lines.
_PLAIN_NAME = r"(?:[A-Z]?[a-z]{2,15}+(?![a-z])|[_-]++|(?<![A-Za-z\d])[A-Z\d]{1,15}+(?![A-Za-z\d])|\d++(?![^_-]))++"
_ESCAPE_BEFORE = r"(?:\\[nrt]|%[\dA-F]{2})$"


def vendor_tokens(text: str, folded: bytes) -> Iterator[Span]:
    for start, end in _stretches(text, folded):
        for match in compiled(_ANY_SHAPE).finditer(text, start, end):
            kind = _KINDS[(match.lastindex or 0) - 1]
            if kind == _ENCODED_PEM:
                if b"PRIVATE KEY" in a2b_base64(match[0][:60]):
                    yield *match.span(), "private key"
            elif _starts_a_word(text, match.start()) and not is_stand_in(match[0]):
                yield *match.span(), kind
        stretch = text[start:end]
        for mark, shape, kind in _MARKED_INSIDE:
            if mark in stretch:
                matches = compiled(shape).finditer(text, start, end)
                yield from ((*match.span(), kind) for match in matches if not is_stand_in(match[0]))


def _stretches(text: str, folded: bytes) -> Iterator[tuple[int, int]]:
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
    """Otherwise the prefix is the end of a longer word, or a coincidence in encoded data."""
    before = text[max(0, start - 3) : start]
    return not (before[-1:].isascii() and before[-1:].isalnum()) or bool(compiled(_ESCAPE_BEFORE).search(before))
