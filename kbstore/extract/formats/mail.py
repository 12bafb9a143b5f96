"""Mail, mailboxes and MHTML, which is a web page in the form of a mail."""

import re
from binascii import a2b_qp
from collections import Counter
from collections.abc import Iterator
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import Header, decode_header
from email.message import Message
from email.utils import collapse_rfc2231_value
from itertools import takewhile

from kbstore.core.content import Content, LinkSpan, Mark, distinct_anchor
from kbstore.core.text import as_file, decode_file, decode_page, one_line, storable, unix_lines, visible
from kbstore.errors import ContentError
from kbstore.extract.formats.markdown import slug, with_code_closed
from kbstore.extract.formats.reader import Body, Parsed, Reading
from kbstore.extract.formats.table import FORMATS
from kbstore.extract.names import squeezed

MOST_MESSAGES = 20_000
DEEPEST_PART = 30
_LONGEST_HEADER = 2000
_TRANSFER = "Content-Transfer-Encoding"
# The other headers say how a message travelled, and some hold tokens.
_SHOWN_HEADERS = ("From", "To", "Cc", "Date")
# In a mailbox, a message starts with a line such as `From ann@example.org Mon Jan  4 09:30:00 2021`.
_NEXT_MESSAGE = re.compile(rb"^From \S.{0,200}\d:\d\d.{0,40}\n(?=[!-9;-~]+:)", re.MULTILINE)
_ESCAPED_FROM = re.compile(rb"^>(?=>*From )", re.MULTILINE)
_MAIL_HEADER = re.compile(rb"^(?:from|subject|message-id|mime-version|content-type):", re.IGNORECASE | re.MULTILINE)
_HEADERS = re.compile(rb"(?:From .*\n)?[!-9;-~]+:.*\n(?:[^\r\n].*\n)*+")
# Signatures and files that stand in the text itself, in base64 or uuencoded. A list of checksums is neither.
_ENCODED_LINES = re.compile(
    r"(?m)(?:^[> ]*+(?![\da-f]+\n)(?:[A-Za-z\d+/]{60,}+=*|M[ -`]{60})\n){3,}+(?:[> ]*+[A-Za-z\d+/=]++\n){0,2}"
)
_FLOWED_BREAK = re.compile(r"(?<= )(?<!\n-- )\n(?![>\n]) ?")


def is_mime(data: bytes) -> bool:
    headers = _HEADERS.match(_unpadded(data[:100_000]))
    return bool(headers and _MAIL_HEADER.search(headers[0]))


def _unpadded(data: bytes) -> bytes:
    return (data if b"\n" in data else data.replace(b"\r", b"\n")).removeprefix(b"\xef\xbb\xbf").lstrip()


def read(body: Body) -> Parsed:
    if not is_mime(body.data):
        raise ContentError("it is not mail or MHTML: it does not start with headers such as From or MIME-Version")
    data = _unpadded(body.data)
    if body.format != "mail":
        return Parsed(_saved_page(_parse(data)))
    writer = _Writer()
    for message in _messages(data):
        writer.add_message(_parse(message), 1)
    content = writer.content()
    if sum(mark.level == 1 for mark in content.outline) == 1:
        content.title = content.outline[0].title
    return Parsed(content)


def _messages(data: bytes) -> Iterator[bytes]:
    """The `mailbox` module needs a file, and would end a message at any sentence that starts with "From"."""
    if not data.startswith(b"From "):
        yield data
        return
    starts = [0, *(found.start() for found in _NEXT_MESSAGE.finditer(data, 1))]
    if len(starts) > MOST_MESSAGES:
        raise ContentError(f"it holds over {MOST_MESSAGES:,} messages: split it")
    for start, end in zip(starts, [*starts[1:], len(data)], strict=True):
        yield _ESCAPED_FROM.sub(b"", data[start:end])


class _Part(Message):
    """The `email` package's newer policy is several times slower, and raises on headers that real mail has."""

    depth = 0

    def attach(self, payload: Message | str) -> None:
        if self.depth >= DEEPEST_PART:
            raise ContentError(f"its parts are nested over {DEEPEST_PART} levels deep")
        if isinstance(payload, _Part):
            payload.depth = self.depth + 1
        super().attach(payload)


def _parse(data: bytes) -> Message:
    return message_from_bytes(data, _Part)


def _decoded(data: bytes, charset: str | None) -> str:
    """Mail programs name ASCII by default, whatever they send."""
    if charset in (None, "us-ascii", "unknown-8bit"):
        return storable(decode_file(data))
    return storable(unix_lines(decode_page(data, f"text/plain; charset={charset}")))


def _header_text(value: str | Header | None) -> str:
    try:
        pieces = decode_header(value[:_LONGEST_HEADER] if isinstance(value, str) else value or "")
    except (HeaderParseError, UnicodeError):
        pieces = [(str(value), None)]
    text = "".join(each if isinstance(each, str) else _decoded(each, charset) for each, charset in pieces)
    return one_line(visible(storable(text)), _LONGEST_HEADER)


def _file_name(part: Message) -> str:
    name = part.get_param("filename", header="content-disposition") or part.get_param("name")
    return _header_text(collapse_rfc2231_value(name) if name else "")


def _bytes_of(part: Message) -> bytes:
    """Lines may gain spaces at their ends on the way, which the `email` package does not allow for."""
    transfer = str(part.get(_TRANSFER, "")).strip().lower()
    del part[_TRANSFER]
    if transfer != "quoted-printable":
        part[_TRANSFER] = transfer
    data = part.get_payload(decode=True)
    if not isinstance(data, bytes):
        return b""
    return a2b_qp(re.sub(rb"=[ \t]++(?=\r?\n)", b"=", data)) if transfer == "quoted-printable" else data


def _html(part: Message, reading: Reading) -> Content:
    data, charset = _bytes_of(part), part.get_content_charset()
    page = Body(as_file(_decoded(data, charset)) if charset else data, "html", reading=reading)
    return FORMATS["html"].read(page).content


def _saved_page(message: Message) -> Content:
    """The first HTML is the page. The other parts are its pictures, styles and frames."""
    for part in message.walk():
        if part.get_content_type() == "text/html":
            return _html(part, Reading())
    raise ContentError("the MHTML holds no HTML page")


class _Writer:
    """Writes messages as Markdown, each under its subject."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._length = 0
        self._marks: list[Mark] = []
        self._links: list[LinkSpan] = []
        self._used: Counter[str] = Counter()
        # The letters and digits of each message's text, by its Message-ID.
        self._said: dict[str, str] = {}

    def content(self) -> Content:
        return Content("doc", "".join(self._pieces), "", self._marks, self._links)

    def _add(self, text: str) -> None:
        if text := text.rstrip():
            self._pieces.append(f"{text}\n\n")
            self._length += len(text) + 2

    def add_message(self, message: Message, level: int) -> None:
        subject = _header_text(message["Subject"])[:300] or "(no subject)"
        self._marks.append(Mark(self._length, level, subject, distinct_anchor(slug(subject), self._used)))
        self._add(f"{'#' * min(level, 6)} {subject}")
        shown = ((name, value) for name in _SHOWN_HEADERS for value in message.get_all(name, []))
        self._add("".join(f"- {name}: {_header_text(value)}\n" for name, value in shown))
        self._add_part(message, message, level)

    def _add_part(self, part: Message, message: Message, level: int) -> None:
        kind, name, inner = part.get_content_type(), _file_name(part), part.get_payload()
        parts = [each for each in inner if isinstance(each, Message)] if isinstance(inner, list) else []
        if kind == "message/rfc822" and parts and "base64" not in str(part[_TRANSFER]).lower():
            self.add_message(parts[0], level + 1)
        elif kind.startswith("multipart/") and parts:
            # Each alternative is richer than the one before it.
            readable = [each for each in parts if kind == "multipart/alternative" and any(map(_is_text, each.walk()))]
            for each in readable[-1:] or parts:
                self._add_part(each, message, level)
        elif not _is_text(part):
            # A part that has an id and is not attached is a picture in the text, such as a logo.
            if part.get_content_disposition() == "attachment" or "Content-ID" not in part:
                self._add(f"Attachment: {name or _header_text(kind)}")
        elif kind == "text/html":
            self._add_content(_html(part, Reading(selector="body")), message, level)
        else:
            self._add_content(Content("doc", _plain_text(part), ""), message, level)

    def _add_content(self, content: Content, message: Message, level: int) -> None:
        """A closing quotation is left out if the mailbox holds the message that it repeats."""
        at, text = self._length, content.text.rstrip()
        quote = "\n".join(reversed([*takewhile(lambda line: line[:1] in ">", reversed(text.split("\n")))])).lstrip()
        is_repeat = (quoted := squeezed(quote)) and quoted in self._said.get(_header_text(message["In-Reply-To"]), "")
        if message_id := _header_text(message["Message-ID"]):
            self._said[message_id] = squeezed(text)
        end = len(text) - len(quote) if is_repeat else len(text)
        inside = (mark for mark in content.outline if mark.offset < end)
        self._marks += (mark._replace(offset=at + mark.offset, level=level + max(1, mark.level)) for mark in inside)
        links = (link for link in content.links if link.end <= end)
        self._links += (LinkSpan(at + link.start, at + link.end, link.address) for link in links)
        self._add(f"{text[:end]}> …" if is_repeat else text)


def _is_text(part: Message) -> bool:
    """An attached file is never read, so the rules for files with credentials need not be applied to it."""
    is_attached = part.get_content_disposition() == "attachment" or bool(_file_name(part))
    # Where the boundaries between parts are missing, what is left is text.
    is_undivided = part.get_content_maintype() == "multipart" and not part.is_multipart()
    return is_undivided or (part.get_content_type() in ("text/plain", "text/html") and not is_attached)


def _plain_text(part: Message) -> str:
    text = _decoded(_bytes_of(part), part.get_content_charset()).strip("\n") + "\n"
    if str(part.get_param("format")).lower() == "flowed":
        # A line that ends in a space goes on in the next. With `delsp`, that space was added for the purpose.
        joint = "\0" * (str(part.get_param("delsp")).lower() == "yes")
        text = _FLOWED_BREAK.sub(joint, text).replace(" \0", "")
    return with_code_closed(_ENCODED_LINES.sub("…\n", text))
