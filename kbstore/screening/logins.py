"""Secrets known by their position: in a URL, in an Authorization header, or among a command's arguments."""

import re
from binascii import a2b_base64
from collections.abc import Iterator
from itertools import pairwise

from kbstore.screening.patterns import Span, compiled
from kbstore.screening.values import is_placeholder, looks_chosen, looks_generated

_URL_MARK = re.compile(rb":(?://|\\/\\/)(?=[^\s@:]{0,200}+(?::[^\s@]{1,300}+)?@|hooks\.|discord|[\w-]{1,60}\.webhook)")
# A password may hold a raw `@` or `/`, unless what precedes the slash reads as a port or a host.
_USER_INFO = (
    r"""([^\s:/?#"'`<>\[\]]{0,200}+)"""
    r""":(?!\d{1,5}[/?#,)])([^\s"`@]{1,300}+"""
    r"""(?:@(?:[^\s"'`@/?,;)]{0,100}+|\w{1,4}/\w{1,40}+)(?=@)){0,3})@[\w\[{$/%<]"""
    r"|([\w-]{20,200}+):?@"
)
_WEBHOOK = (
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks"
    r"|hooks\.zapier\.com/hooks/catch|[\w-]+\.webhook\.office\.com/webhookb2)/([\w@/-]{12,400})"
)
_HEADER_MARKS = (re.compile(rb"bearer +"), re.compile(rb"zation\W{1,9}(?:basic|token|bot|api-?key|ssws|negotiate) +"))
_IDENTIFIED = re.compile(rb"fied(?<=identified) (?:with \w{1,40} )?by ")
_STATEMENT = re.compile(rb"\b(?:create|alter|grant|connect|user|role)\b")
_COMMANDS = (
    (re.compile(rb"curl "), r"""(?:[^\n]|(?<=\\)\n){0,300}?(?<!\S)(?:-u ?|--user[ =])["']?[^\s:]{0,80}:([^\s"'`]+)"""),
    (re.compile(rb"ysql(?:dump|admin)? "), r"""[^\n]{0,200}?(?<!\S)-p["']?([^\s"'`]+)"""),
    (_IDENTIFIED, r"""["']([^\s"']{1,200})["']"""),
)


def login_passwords(text: str, folded: bytes) -> Iterator[Span]:
    for mark in _URL_MARK.finditer(folded):
        if span := _url_secret(text, mark.end()):
            yield span
    yield from _header_credentials(text, folded)
    yield from _command_passwords(text, folded)


def _url_secret(text: str, start: int) -> Span | None:
    if webhook := compiled(_WEBHOOK).match(text, start):
        return None if is_placeholder(webhook[1]) else (*webhook.span(1), "webhook URL")
    if not (login := compiled(_USER_INFO).match(text, start)):
        return None
    user, password, token = login.groups()
    if token:
        return (*login.span(3), "password in URL") if _is_token(token) else None
    if password == "x-oauth-basic" or is_placeholder(password):
        return (*login.span(1), "password in URL") if _is_token(user) else None
    return (*login.span(2), "password in URL") if password != user and len(password) > 3 else None


def _is_token(value: str) -> bool:
    return looks_generated(value) and not is_placeholder(value)


def _header_credentials(text: str, folded: bytes) -> Iterator[Span]:
    for marks in _HEADER_MARKS:
        for mark in marks.finditer(folded):
            value = compiled(r"[\w~+/-]{8,}+(?:[.|:][\w~+/-]++)*=*").match(text, mark.end())
            if value and _is_credential(value[0], is_basic=b"basic" in mark[0]):
                yield *value.span(), "Authorization header"


def _is_credential(value: str, *, is_basic: bool) -> bool:
    if is_placeholder(value):
        return False
    if is_basic and (login := _decoded_login(value)):
        return not is_placeholder(login.partition(":")[2])
    return looks_generated(value) or (len(value) >= 12 and looks_chosen(value))


def _decoded_login(value: str) -> str | None:
    try:
        login = a2b_base64(value + "==").decode()
    except ValueError:
        return None
    return login if ":" in login else None


def _command_passwords(text: str, folded: bytes) -> Iterator[Span]:
    for marks, arguments in _COMMANDS:
        starts = [mark.end() for mark in marks.finditer(folded)]
        for start, end in pairwise([*starts, len(text)]):
            password = compiled(arguments).match(text, start, end)
            if not password or len(password[1]) < 6 or is_placeholder(password[1]):
                continue
            if not (marks is _IDENTIFIED and _is_word_in_prose(text, folded, start)):
                yield *password.span(1), "password"


def _is_word_in_prose(text: str, folded: bytes, start: int) -> bool:
    """As in `the commits identified by "squash" commands`: a plain word, a sentence that goes on, and no SQL before."""
    goes_on = compiled(r"""["'][a-z]{1,20}["'] [a-z]""").match(text, start)
    return bool(goes_on) and not _STATEMENT.search(folded, max(0, start - 300), start)
