"""Secrets that are known by their place: in a login, or assigned to a secret's name."""

import re
from binascii import a2b_base64
from collections.abc import Iterator
from functools import lru_cache

from kbstore.extract.secrets.values import (
    Span,
    compiled,
    is_placeholder,
    looks_chosen,
    looks_generated,
    looks_random,
    words_of,
)

_URL = re.compile(rb":(?://|\\/\\/)(?=[^\s@:]{0,200}+(?::[^\s@]{1,300}+)?@|hooks\.|discord|[\w-]{1,60}\.webhook)")
_WEBHOOK = (
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks"
    r"|hooks\.zapier\.com/hooks/catch|[\w-]+\.webhook\.office\.com/webhookb2)/([\w@/-]{12,400})"
)
# A token as the user name. With only a project's number after the host, it is a Sentry DSN, whose key is public.
_USER_TOKEN = r"([\w-]{20,200}+)(?::[^\s@]{0,300}+@|@(?![\w.-]{1,100}/\d+\b))"
# The user may be an email address, or the password may hold a raw `/`. With both, it is `git@host:path@revision`.
# A port is no password, and nor is a stock login such as `guest:guest`.
_URL_PASSWORD = (
    r"""(?P<user>[^\s:/?#"'`<>\[\]@]{0,200}+)(?:@[\w.-]{1,100}+(?=:[^\s/@]{1,300}+@))?"""
    r""":(?!//|\d{1,5}[/?#,;)]|(?=[\w-]{1,19}@)(?P=user)@)(?P<password>[^\s"`@]{1,300}+"""
    r"""(?:@(?:[^\s"'`@/?,;)]{0,100}+|\w{1,4}/\w{1,40}+)(?=@)){0,3})(?<!/)@(?!sha256:)[\w\[{$/%<]"""
)
_MADE_UP_HOST = r"(?i)(?:host(?:name)?|(?:[\w-]+\.)*example\\?\.(?:com|net|org))(?![\w-]|\.\w)"
_HEADERS = (re.compile(rb"bearer +"), re.compile(rb"zation\W{1,9}(?:basic|token|bot|api-?key|ssws|negotiate) +"))
# Commands and other fixed forms that hold a password. Each is tried only if its key, a quicker search, matches.
_COMMANDS = {
    b"curl ": r"""curl (?:(?!curl ).|(?<=\\)\n){0,300}?(?<!\S)(?:-u ?|--user[ =])["']?[^\s:]{0,80}:([^\s"'`]+)""",
    b"ysql": r"""mysql(?:dump|admin)? (?:(?!mysql| [&|]).){0,200}?(?<!\S)-p(?![\d.]+:\d)["']?([^\s"'`]+)""",
    b"v (?<=env )": r"ENV \w{0,80}PASSWORD +([^\s\"'`=]+)",
    rb"@tcp\(": r"\w:([^\s\"'`@:]{1,200}+)@tcp\(",
    b"machine ": r"machine \S{1,200}\s+login \S{1,200}\s+password ([^\s\"'`]+)",
    rb"fied(?<=identified) (?:with \w+ )?by [\"']": r"(?i)(?:user|role|to)(?: if not exists)? [^\s;]{1,200}+"
    r"""\s{1,40}identified (?:with \w{1,40} )?by ["']([^\s"']{1,200})["']""",
}

# A person may choose a password or a secret. What the other names hold must look random.
_PASSWORD_NAME = r"(?:pass ?(?:word|wd|phrase)|pwd|(?:^|db|require|store|key|ssh|user|admin|root|smtp) ?pass)$"
_SECRET_NAME = r"secret(?: ?key)?$"
# Most tokens and keys only identify something, so the word before must say that this one grants access.
_TOKEN_NAME = (
    r"^(?:query )?token$|^query (?:key|sig|.*signature)$|(?:^| )(?:o?auth|authorization|credentials?|sessionid"
    r"|(?:api|access|o?auth|private|secret|session|admin|app|service) ?(?:token|key)"
    r"|(?:refresh|bearer|id|bot|security|user|personal|deploy|github|gitlab|slack|vault|hf) ?token"
    r"|(?:signing|encryption|master|account|shared|subscription|license) ?key)$"
)
# Environment variables are named after their service, as in `STRIPE_KEY`.
_VARIABLE_NAME = r"[A-Z\d_]+_(?:KEY|TOKEN|(PASS))"
_PUBLIC_NAME = r"(?:^| )(?:hashed|public|pub|publishable|site|gpg|cache)(?: |$)"
# Words after the one that matters, as in `DB_PASSWORD_PROD`.
_QUALIFIERS = r"(?: (?:\d+|value|data|base|string|hex|raw|plain|prod|production|live|dev|staging|test|old|new))+$"
# Every secret's name holds one of these. A search is fastest when it opens with one rare literal, so words that share
# letters share a search: key and token, pass and sessionid, secret and credential.
_STEMS = (
    rb"k(?:ey|en(?<=token))",
    rb"ss(?:(?<=pass)|ionid)",
    rb"cre(?:t|dential)",
    rb"wd(?<=pwd)",
    rb"uth(?<=auth)(?:orization)?(?![a-z])",
    rb"g(?<=[-?&;]sig)(?:nature)?(?==)",
)
# The quotes, brackets and spaces that may close a name.
_CLOSE = r"""[\\"'`*\]\[]{0,4}+[ \t]{0,40}+"""
# The space in `--password VALUE`, `--token VALUE` and `--api-key VALUE`.
_AFTER_OPTION = r"(?:(?<=--password)|(?<=-token)|(?<=-key)) "
# The edge between a table's cell and the next one, which holds one long word.
_NEXT_CELL = rf"{_CLOSE}\| {{1,40}}+(?=[^\s|]{{10,200}}+ {{1,80}}+\|)"
# What assigns a value to the name before it.
_ASSIGNMENTS = (
    # An operator, perhaps after a type. The value may start on the next line.
    rf"{_CLOSE}(?:(?:: ?[\w&'\[\]|. ]{{1,30}}?|string) ?(?==))?(?::=|=>|\?=|=(?![=~])|:(?![:/]))(?:\*\*)?[ \t]{{0,40}}"
    r"""(?:[|>][+-]?\r?\n[ \t]{1,40}|\(?\r?\n[ \t]{1,40}(?=["']))?""",
    # An XML element, and a `name` with its `value`.
    r""">(?:<!\[CDATA\[)?(?=[^<>\s]{1,2000}+(?:</|(?<=\]\])>))|["']?,?\s{1,40}["']?value["']? ?[:=] ?""",
    # `setPassword("...")`, `define('DB_PASSWORD', '...')` and SQL's `PASSWORD '...'`.
    r"""(?:(?<=setpassword)\(|(?-i:(?<=[A-Z]))["'], ?|(?<= password) (?='))(?=["'])""",
    # `#define API_KEY "..."`.
    r'(?-i:(?<=[A-Z])) {1,40}(?=")',
    _AFTER_OPTION,
    f"(?P<cell>{_NEXT_CELL})",
)
_ASSIGNMENT = f"(?i:{'|'.join(_ASSIGNMENTS)})"
# The rest of a name, if an assignment may follow. This rules out most mentions before any slower Python code runs.
_NAME_ENDS = [
    re.compile(
        stem
        + rf"""[\w-]{{0,40}}+(?={_CLOSE}(?:[:=>?|]|[,(] ?["']|,?\s*+"?value|string)""".encode()
        + rf"""| {{1,40}}+["']|{_AFTER_OPTION})""".encode()
    )
    for stem in _STEMS
]
# This matches reversed text, to find where a name starts. "API key" is the one name with a space.
_NAME_BACKWARDS = re.compile(rb"(?:[\w.-]|_\\){1,80}(?:(?<=yek) ipa)?")
# A string in any common kind of quotes, or a bare value.
_VALUE = (
    r"""(?:[bru@]|\[\]byte\()?(?:"(?:"")?((?:[^"\\\n]|\\.)*+)"|'(?:'')?((?:[^'\\\n]|\\.)*+)'|`([^`\n]*+)`"""
    r"""|\\"([^"\\\n]*+)\\")"""
    # Without quotes, punctuation that closes a bracket or starts the next setting ends it.
    r"""|(?P<bare>(?:[\w!#$%(*+./:=?@\[^{|~-]|[&;,)\]}](?=[\w(])(?![\w.-]{1,40}[=;:])|\\_)++)"""
)
# Without quotes, these are code: a call, subscript or attribute, a name of several words, or what opens with a sign.
_CODE = (
    r"[A-Za-z_$][\w$,]{0,40}(?:[(\[{]|(?:\??\.|::)[A-Za-z_])|[^A-Za-z\d]|0x"
    r"|(?:[a-z][a-z\d]*[A-Z_]|(?:[A-Z][a-z]+){3}|\w{1,40}\d[A-Z][a-z]{3})\w*$|(?:[A-Z][a-z]+){2}\d$|\w*\$\d$"
)
# A random value can resemble a name by chance, so only clearer signs make it code.
_RANDOM_CODE = r"[A-Za-z_]{3,}\d?\??\.|[A-Za-z_.]{3}[\w.]*[(\[{]|[\w.]*(?:Key|KEY|Token|Secret|Password)|[!&*(\[{$]"
_PASSPHRASE = r"[a-z]+(?:-[a-z]+){3,}"
_PLAIN_SETTING = rf"[a-z]{{8,}}|\d{{6,}}|{_PASSPHRASE}"
# A field as the OpenAPI reader writes it: "- `name` (type): Description. Default: `value`."
_FIELD_VALUE = re.compile(rb": `(?:(?<=default: `)|(?<=example: `)|(?<=always: `)|(?<=one of: `))([^`\n]{6,500})`\.")
_FIELD = r" *(?:- )?(?:Header )?`?([\w.\[\]-]{1,80})`?(?:: | \((?:[^)\n]{0,80}? as (password))?)"
_TABLE_RULE = re.compile(rb"\n\| ?:?---[-:| \r]*+(?=\n)")
_TABLE_ROW = re.compile(r"\n(\|.*)")
_CELL = re.compile(r"(?<=\|) *+`?((?:\\\||[^|])*?)`? {0,80}+\|")
# Shorter values are searched for names again: the value of `auth` may be a list of further assignments.
_LONGEST_SEARCHED_TWICE = 120


def logins(text: str, folded: bytes) -> Iterator[Span]:
    for url in _URL.finditer(folded):
        for pattern in (_WEBHOOK, _USER_TOKEN):
            if (token := compiled(pattern).match(text, url.end())) and _is_secret(token[1], "token"):
                yield token.span(1)
        login = compiled(_URL_PASSWORD).match(text, url.end())
        if login and _is_url_password(login["password"], text[login.end() - 1 : login.end() + 100]):
            yield login.span("password")
    for header in (match for pattern in _HEADERS for match in pattern.finditer(folded)):
        value = compiled(r"[\w~+/-]{8,}+(?:[.|:][\w~+/-]++)*=*").match(text, header.end())
        if value and (_is_basic_login(value[0]) if b"basic" in header[0] else _is_secret(value[0], "token")):
            yield value.span()
    for hint, command in _COMMANDS.items():
        for password in compiled(command).finditer(text) if re.search(hint, folded) else ():
            if len(password[1]) >= 6 and not is_placeholder(password[1]):
                yield password.span(1)


def _is_url_password(password: str, host: str) -> bool:
    """Any word can be a password here. Before a made-up host, though, a word only shows what the URL looks like."""
    word = password.strip("<>\\")
    shows_form = word.isalpha() and not looks_random(word) and compiled(_MADE_UP_HOST).match(host)
    return len(password) > 3 and not (shows_form or is_placeholder(password) or is_placeholder(word))


def _is_basic_login(value: str) -> bool:
    try:
        user, colon, password = a2b_base64(value + "==").decode().partition(":")
    except ValueError:
        return _is_secret(value, "token")
    return bool(colon) and (looks_generated(user) or not is_placeholder(password))


def assigned_secrets(text: str, folded: bytes) -> Iterator[Span]:
    searched = 0
    for name_end in sorted({match.end() for pattern in _NAME_ENDS for match in pattern.finditer(folded)}):
        if name_end < searched or not (kind := _kind_held_by(name := _name_before(text, folded, name_end))):
            continue
        assignment = compiled(_ASSIGNMENT).match(text, name_end)
        if not assignment or not (literal := compiled(_VALUE).match(text, assignment.end())):
            continue
        start, value = literal.start(literal.lastindex or 0), literal[literal.lastindex or 0]
        # An environment variable's value is never code, and may be a plain word.
        is_setting = name.isupper() and assignment[0] == "=" and kind == "password"
        if literal["bare"]:
            value = value.rstrip(".:")
            is_random = looks_generated(value) or (value.isalnum() and looks_random(value))
            if not is_setting and compiled(_RANDOM_CODE if is_random else _CODE).match(value):
                value = ""
        # The cell beside a name mostly gives its type or meaning, and beside a variable's name, an example.
        if assignment["cell"] and (name.isupper() or not looks_random(value)):
            continue
        is_plain = compiled(_PLAIN_SETTING if is_setting else _PASSPHRASE).fullmatch(value)
        is_password = is_plain and (is_setting or name == "password") and not is_placeholder(value)
        if is_password or _is_secret(value, kind):
            yield start, start + len(value)
            searched = literal.end()
        elif len(literal[0]) > _LONGEST_SEARCHED_TWICE:
            searched = literal.end()


def field_values(text: str, folded: bytes) -> Iterator[Span]:
    """The default, example or only allowed value of a field that has a secret's name, or the format `password`."""
    searched, kind = 0, None
    for value in _FIELD_VALUE.finditer(folded):
        line_start = text.rfind("\n", searched, value.start()) + 1
        if line_start or not searched:
            field = compiled(_FIELD).match(text, line_start)
            kind = field and (field[2] or _kind_held_by(field[1]))
        searched = value.start()
        if kind and _is_secret(text[slice(*value.span(1))], kind):
            yield value.span(1)


def column_values(text: str, folded: bytes) -> Iterator[Span]:
    """The cells of a table's column that has a secret's name. In a column of values, the cell before gives the name."""
    for rule in _TABLE_RULE.finditer(folded):
        names = _CELL.findall(text, text.rfind("\n", 0, rule.start()) + 1, rule.start())
        columns = {at for at, name in enumerate(names) if name.lower() == "value" or _kind_held_by(name[:80])}
        end = rule.end()
        while columns and (row := _TABLE_ROW.match(text, end)):
            cells, end = list(_CELL.finditer(text, *row.span(1))), row.end()
            for at in columns.intersection(range(len(cells))):
                kind = _kind_held_by(names[at][:80]) or (at and _kind_held_by(cells[at - 1][1][:80]))
                if kind and _is_secret(cells[at][1], kind):
                    yield cells[at].span(1)


def _name_before(text: str, folded: bytes, end: int) -> str:
    backwards = _NAME_BACKWARDS.match(folded[max(0, end - 100) : end][::-1])
    start = end - (backwards.end() if backwards else 0)
    # `key` and `sig` name a secret only in a query string, and nothing does within a name like `arn:aws:secret:shop`.
    before = text[start - 1 : start]
    # With a space after it, `:password:` is an attribute in AsciiDoc or a field in reStructuredText.
    is_in_name = before == ":" == text[end] and text[end + 1 : end + 2] != " "
    return "" if is_in_name else "query " * (before in ("?", "&")) + text[start:end]


@lru_cache(maxsize=1024)
def _kind_held_by(name: str) -> str | None:
    """What a name says that its value is: "password", "secret", "token", or None for nothing secret."""
    phrase = compiled(_QUALIFIERS).sub("", " ".join(words_of(name)))
    variable = compiled(_VARIABLE_NAME).fullmatch(name)
    if compiled(_PUBLIC_NAME).search(phrase):
        return None
    if compiled(_PASSWORD_NAME).search(phrase) or (variable and variable[1]):
        return "password"
    if compiled(_SECRET_NAME).search(phrase):
        return "secret"
    return "token" if variable or compiled(_TOKEN_NAME).search(phrase) else None


def _is_secret(value: str, kind: str) -> bool:
    # Outside a password, a short hexadecimal number is an identifier.
    may_be_chosen = kind == "password" or (kind == "secret" and not compiled(r"[\da-f]+").fullmatch(value))
    looks_real = (looks_random(value) or looks_chosen(value)) if may_be_chosen else looks_generated(value)
    return looks_real and not is_placeholder(value)
