"""Whether a document says of itself that it is not current: in its front matter, its title or its status line."""

import re
from collections.abc import Iterator

from kbstore.core.content import Content, Status
from kbstore.extract.formats.front_matter import front_matter

_WORDS: dict[Status, str] = {
    "superseded": r"super[sc]eded|replaced|obsoleted|ersetzt|abgelöst|remplacée?|reemplazad[oa]|замен[её]н[оа]?|已取代",
    "deprecated": r"deprecated|obsolete|outdated|out of date|retired|archived|veraltet|obsolète|obsolet[oa]"
    r"|устарел[оа]?|已废弃|已弃用|廃止",
    "draft": r"draft|proposed|wip|work in progress|entwurf|brouillon|borrador|черновик|草稿|草案|下書き",
    "rejected": r"rejected|abgelehnt|rejetée?|rechazad[oa]|отклон[её]н[оа]?",
    "withdrawn": r"withdrawn|zurückgezogen",
}
_ANY = "(?:" + "|".join(f"(?P<{status}>{words})" for status, words in _WORDS.items()) + ")"
_LABEL = r"(?:(?:doc(?:ument)?|page|adr|rfc|decision)[ _-]?)?(?:status|statut|estado|статус|状态|ステータス)"
_HEAD = 3000
_LONGEST_SECTION = 500
# Not "Draft Standard", "deprecated functions are listed below" or a template's "draft | accepted".
_VALUE = re.compile(
    rf"(?i)[\W_]*{_ANY}(?:[ .!\]]*$|[ ,]+(?:by|in|on|as of|since|see|use|durch|par|por|v?\d+)\b|\.\s| *[(\[;:–—]| - )"
)
# As in `Status: Draft`, also in a list or a table's row.
_FIELD = re.compile(rf"(?im)(?:^[ |:>+-]*+{_LABEL} *(?:[:：=|]|  |$)|[|·•] {_LABEL}:)[\s:|-]*+(.*)")
# As in `draft: true` and `Superseded-By: 600`.
_FLAG = re.compile(
    rf"""(?im)^:?{_ANY}(?: *[:=] *["']?(?:true|yes)\b|[ _-]?by *[:=](?! *(?:null|none|n/a)\b)[^\w\n]*\w)"""
)
_NOTICE = re.compile(
    r"(?im)^[^\w\n]*(?:\w+[:!.\]]+ +)?this (?:document|page|adr|rfc|pep|proposal|decision|guide|policy|runbook)"
    rf" (?:is|was|has been) (?:now |an? |still an? )?{_ANY}\b"
)
_OPENING_NOTICE = re.compile(rf"(?i)\A(?:\s*+#.*+)?+[^\w#]*+{_ANY} by\b")
# As in `[Deprecated] Deploying` and `DRAFT: Budget`.
_TAGGED_TITLE = re.compile(rf"(?i)\W*?[\[(]{_ANY}[\])]|(?-i:(?=[A-Z]{{3}}))(?=\w+(?::| [-–—]))")
_ONE_ROW_TABLE = re.compile(r"(?m)^(\|.*)\n\|[-:| ]+\n(\|.*)$(?!\n\|)")
_CODE = re.compile(r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)|<!--.*?(?:-->|\Z)")
_DECORATION = re.compile(r"~~[^~\n]+~~|[*`]|\b_+|_+\b|</?\w[^<>\n]*>")
_ABOUT_THE_DOCUMENT = re.compile(
    r"(?i)\W*(?:page 1|meta ?data|(?:document|page) (?:control|details|info|information|properties))\W*"
)
_STATUS_HEADING = re.compile(rf"(?i)[\W\d]*{_LABEL}(?: of this \w+)?(?:\W*|: (.*))")
# This is how the mail reader starts a message.
_MAIL = re.compile(r"# .*\n\n- From: ")
_ANY_LETTERS = re.compile("|".join(_WORDS.values()))
_ANY_WORD = re.compile(rf"(?i)\b{_ANY}\b")


def status_of(content: Content) -> Status | None:
    """None for a current document, for code, and for mail, in which "this document" means another one."""
    if content.kind == "code" or _MAIL.match(content.text):
        return None
    return next(map(_named, filter(None, _claims(content))), None)


def statuses_in(text: str) -> set[Status | None]:
    return set(map(_named, _ANY_WORD.finditer(text)))


def _named(claim: re.Match[str]) -> Status | None:
    return next((status for status in _WORDS if claim[status]), None)


def _claims(content: Content) -> Iterator[re.Match[str] | None]:
    matter = front_matter(content.text)
    start = matter.end() if matter else 0
    head = content.text[start : min(_head_end(content), start + _HEAD)]
    # Few documents hold any such word, and this look costs far less than those below.
    head = _plain(head) if _ANY_LETTERS.search(head.lower()) else ""
    # What is indented, or under a table of TOML, belongs to another key.
    own = re.sub(r"(?m)^ +[^ -].*", "", matter[2].partition("\n[")[0]) if matter else ""
    for text in (own, head):
        yield _FLAG.search(text)
        # A page with several status lines describes several things, and not itself.
        if len(values := _FIELD.findall(text)) == 1:
            yield _value(values[0])
    for table in _ONE_ROW_TABLE.finditer(head):
        cells = zip(table[1].split("|"), table[2].split("|"), strict=False)
        yield from (_value(value) for name, value in cells if _STATUS_HEADING.fullmatch(name))
    yield _NOTICE.search(head)
    yield _OPENING_NOTICE.match(head)
    # Confluence puts the name of the space before a page's title.
    if _TAGGED_TITLE.match(title := content.title.rpartition(" : ")[2]):
        yield _VALUE.match(re.split(r"(?<=\w)[\])]", title)[0])
    yield from map(_value, _status_section(content))


def _plain(text: str) -> str:
    return _DECORATION.sub("", _CODE.sub("", text))


def _value(text: str) -> re.Match[str] | None:
    text = text.strip(" |\"'")
    # In a table, the next cell may start another field. A template's next choice is in lower case, or is a status.
    first, _, rest = text.partition(" | ")
    is_choice = rest[:1].islower() or bool(_ANY_WORD.search(rest)) or rest.startswith(("Accepted", "Approved"))
    return None if is_choice else _VALUE.match(first)


def _head_end(content: Content) -> int:
    """Where the first section starts. What a section says is about its subject, such as one function."""
    marks = [mark for mark in content.outline if mark.title and mark.level][:20]
    if marks and marks[0].level == 1:
        del marks[0]
    return next((mark.offset for mark in marks if not _ABOUT_THE_DOCUMENT.fullmatch(mark.title)), len(content.text))


def _status_section(content: Content) -> list[str]:
    """The lines of the one main section that is headed "Status". A later line may overrule "Accepted"."""
    marks = [mark for mark in content.outline if mark.title]
    named = [(at, heading) for at, mark in enumerate(marks) if (heading := _STATUS_HEADING.fullmatch(mark.title))]
    if len(named) != 1:
        return []
    at, heading = named[0]
    start, end = marks[at].offset, marks[at + 1].offset if at + 1 < len(marks) else len(content.text)
    is_inside_another = any(mark.level < marks[at].level for mark in marks[1:at] if mark.level > 1)
    lines = [heading[1] or "", *_plain(content.text[start : min(end, start + _LONGEST_SECTION)]).split("\n")[1:]]
    lines = [line for line in lines if re.search(r"\w", line)]
    # A list or a table there explains the values that something else can have.
    is_list = sum(bool(re.match(r" *[-+|]|\w+:", line)) for line in lines) > 1
    if is_inside_another or is_list:
        return []
    return [*(line for line in lines[1:] if re.match(r"(?i)\W*\w+ by\b", line)), *lines[:1]]
