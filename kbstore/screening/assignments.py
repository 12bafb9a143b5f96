"""A real-looking value given to a secret-like name, in code, configuration or notes."""

import re
from collections.abc import Iterator

from kbstore.screening.names import Holding, holding_of
from kbstore.screening.patterns import Span, compiled
from kbstore.screening.values import is_address, is_placeholder, looks_chosen, looks_generated

# Every secret-like name holds one of these. A search is fastest when it opens with one rare literal, so words that
# share letters share a search: key and token, pass and sessid, secret and credential.
_STEMS = (
    rb"k(?:ey|en(?<=token))",
    rb"ss(?:(?<=pass)|(?<=sess)(?:ion)?_?id)",
    rb"cre(?:t|dential)",
    rb"wd(?<=pwd)",
    rb"uth(?<=auth)(?:orization)?(?![a-z])",
    rb"g(?<=[-?&;]sig)(?:nature)?(?==)",
)
# The rest of the name, if anything like a value follows on the line. Most mentions end here, outside Python.
_NAME_END = (
    rb"""[\w-]{0,40}+(?=[\\"'`*\]\[]{0,4}+[ \t]{0,40}+(?:[:=>|?]|[,(] ?["']|["'`]|\n\s{0,40}value|<[/])"""
    rb"""|["'`*]{0,2} (?:is |was |for |value|string|[^\s\d!@#$%]{0,40}+[\d!@#$%]))"""
)
_NAME_ENDS = [re.compile(stem + _NAME_END) for stem in _STEMS]
_NAME_BACKWARDS = re.compile(rb"(?:[\w.-]|_\\){1,80}(?:(?<=yek) (?:ipa|ssecca|terces|esnecil)|(?<=nekot) [a-z]{2,12})?")

_CLOSE = r"""[\\"'`*\]\[]{0,4}+[ \t]{0,40}+"""
_TYPE = r"(?:: ?[\w&'\[\]|. ]{1,30}?|string) ?(?==)"
# What may stand between a name and its value. After the last two, ordinary words are as likely as a value.
_LINKS = {
    "element": r"""(?: [\w:]{1,20}="[^"<>]{0,60}"){0,3}>\s{0,40}(?:<!\[CDATA\[)?"""
    r"""(?=[^<>\s]++\s{0,40}</|\S{1,200}\]\]>)""",
    "pair": r"""["']?,?\s{1,40}["']?value["']? ?[:=] ?|</\w{1,9}>\s{0,40}<(?:string|value)>""",
    "operator": rf"{_CLOSE}(?:{_TYPE})?(?::=|=>|\?=|=(?![=~])|:(?![:/])|：)(?:\*\*)?[ \t]{{0,40}}"
    r"""(?:[|>][+-]?\r?\n[ \t]{1,40}|\(?\r?\n[ \t]{1,40}(?=["']))?""",
    "argument": r"""(?:["'], ?|\(| {1,9})(?=["'])""",
    "prose": r"""["'`*]{0,2}(?: for(?: [\w.@-]{1,30}){1,4}?(?::| is)| is:?| was| {0,40}\|)?(?: now)?[ \t]{1,40}""",
}
_LINK = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _LINKS.items())
_VALUE = (
    r"""(?:[bru@]|\[\]byte\()?(?:"(?:"")?((?:[^"\\\n]|\\.)*+)"|'(?:'')?((?:[^'\\\n]|\\.)*+)'|`([^`\n]*+)`"""
    r"""|\\"([^"\\\n]*+)\\"|“([^“”\n]*+)”)|(?P<bare>(?:[^\s"'`<\\&;,，。]|&(?![\w.-]{1,40}[=;])|[;,](?=\w++(?!=))|\\_)++)"""
)
# A call, subscript, attribute, pointer, type or YAML tag.
_EXPRESSION = r"[!&*(\[{]*[A-Za-z_$@][\w$]*(?:(?:\.|->|::|\?\.)[A-Za-z_]\w*)*(?:[(\[{]|(?:\.|->|::)[A-Za-z_]+$)"
_OPERAND = r"![01],|[&*!][A-Za-z_]+\d?$|\*?u?int\d+\b|[(\[{]|0x[\da-fA-F]{1,16}$|--?[a-z]"
# Shorter values are searched for names again: the value of `auth` may be a list of further assignments.
_LONGEST_SEARCHED_TWICE = 120


def assigned_secrets(text: str, folded: bytes) -> Iterator[Span]:
    judged = 0
    for name_end in sorted({match.end() for pattern in _NAME_ENDS for match in pattern.finditer(folded)}):
        if name_end < judged:
            continue
        name = _name_before(text, folded, name_end)
        holding = holding_of(name)
        link = compiled(_LINK).match(text, name_end) if holding else None
        value = compiled(_VALUE).match(text, link.end()) if link else None
        if holding and link and value and not _is_mere_mention(name, holding, link):
            if span := _secret_in(value, link, name, holding):
                yield *span, "password" if holding == "pass" else holding
            if span or value.end() - value.start() > _LONGEST_SEARCHED_TWICE:
                judged = value.end()


def _name_before(text: str, folded: bytes, end: int) -> str:
    backwards = _NAME_BACKWARDS.match(folded[max(0, end - 100) : end][::-1])
    start = end - (backwards.end() if backwards else 0)
    # A plain `key` is rarely a secret, except in a query string.
    return f"query {text[start:end]}" if text[start - 1 : start] in ("?", "&") else text[start:end]


def _is_mere_mention(name: str, holding: Holding, link: re.Match[str]) -> bool:
    if holding == "pass" and name.lower() != "--pass":
        return link.lastgroup not in ("operator", "element") or (name == "PASS" and ":" in link[0])
    name_start = link.start() - len(name)
    before = link.string[name_start - 1 : name_start]
    # The end of a path, or the middle of a resource name such as `arn:aws:...:secret:name`.
    return (before == "/" and link.lastgroup == "prose") or (before == ":" == link[0] and name == "secret")


def _secret_in(match: re.Match[str], link: re.Match[str], name: str, holding: Holding) -> tuple[int, int] | None:
    start, end = match.span(match.lastindex or 0)
    value, is_bare = match.string[start:end], match.lastgroup == "bare"
    if is_bare:
        value = _without_punctuation(value, in_prose=link.lastgroup == "prose")
    if len(value) < 6 or (is_bare and link.lastgroup != "element" and _is_code(match, link)):
        return None
    is_setting = link.lastgroup == "element" or (name.isupper() and link[0] == "=")
    is_literal = is_setting or (not is_bare and link.lastgroup in ("operator", "pair"))
    if holding == "pass" and name.isupper():
        holding = "password"
    if _is_real_looking(value, holding, is_literal=is_literal) and not is_placeholder(value) and not is_address(value):
        return start, start + len(value)
    return None


def _without_punctuation(value: str, *, in_prose: bool) -> str:
    """Less what closes the sentence, link or emphasis around it."""
    value = value.removesuffix("]]>")
    value = value.rstrip(".:*|" if in_prose else ".:") if not value.endswith("...") else value
    return value if compiled(r"[(\[{]").search(value) else value.rstrip(")]}")


def _is_code(match: re.Match[str], link: re.Match[str]) -> bool:
    """Whether an unquoted value is an expression or a variable, not a literal."""
    value, after = match[0], match.string[match.end() : match.end() + 2]
    if looks_generated(value):
        # Names such as `testEd25519PrivateKey` look random too.
        return bool(compiled(r"[A-Za-z_.]{3}[\w.]*[(\[{]|[\w.]{1,50}(?:Key|Token|Secret|Password)$").match(value))
    if compiled(_EXPRESSION).match(value) or compiled(_OPERAND).match(value):
        return True
    if link.lastgroup == "prose" or not compiled(r"[A-Za-z_][\w.]*[)\]}]*").fullmatch(value):
        return False
    if after in (",\n", ";\n", ",\r", ";\r") and link[0] != "=":
        return True
    # Notes, too, set a comma or bracket after `password: summer24`, and connection strings a semicolon.
    is_note = ":" in link[0] and bool(compiled(r"\d\d\W*$").search(value[-9:]))
    return not is_note and (value[-1] in ")]}" or after.startswith(",") or (after.startswith(";") and link[0] != "="))


def _is_real_looking(value: str, holding: Holding, *, is_literal: bool) -> bool:
    if looks_generated(value):
        return True
    if holding == "key":
        return False
    if holding == "token":
        return len(value) >= 12 and looks_chosen(value) and len(compiled(r"\d+").findall(value)) >= 2
    if looks_chosen(value):
        return True
    if holding != "password":
        return False
    # Digits or one plain word count only where no variable or description could be meant.
    return bool(compiled(r"[a-z]+(?:-[a-z]+){3,}" + (r"|[a-z]{8,}|\d+" if is_literal else "")).fullmatch(value))
