"""Read JSONL exports and Crawl4AI state files as pages."""

import hashlib
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple, TextIO

from kbstore.core.content import Content, LinkSpan, Mark, text_digest
from kbstore.core.text import one_line, storable, unix_lines
from kbstore.core.urls import absolute, resolve, with_route
from kbstore.core.values import Link, timestamp
from kbstore.errors import ContentError
from kbstore.extract.formats.structured import as_dict, as_list

LONGEST_LINE = 64 * 2**20
LARGEST_STATE = 512 * 2**20
# An undated page loses to any dated one.
UNDATED = "1970-01-01T00:00:00.000Z"
_MARK = re.compile(r"jsonl:[0-9a-f]{16}")


class Home(NamedTuple):
    """The source that kbstore's own export says a record came from."""

    name: str = ""
    label: str = ""
    # A site's scope, or the `origin_mark` of a tree.
    origin: str = ""
    needs_login: bool = False


class Record(NamedTuple):
    """A page, or a file of a snapshot."""

    url: str
    is_file: bool
    text: str
    title: str
    description: str
    links: list[Link]
    query: str | None
    fetched_at: str
    home: Home
    # The text with its outline and links, where the export has them.
    content: Content | None
    # Whether its version was the default, and for a text from `add_text`, when it was written.
    was_default: bool
    edited_at: str | None
    source_description: str


class State(NamedTuple):
    records: list[Record]
    pending: list[Link]


def origin_mark(origin: str) -> str:
    """Tells trees apart without giving away a path."""
    return origin if _MARK.fullmatch(origin) else f"jsonl:{hashlib.sha256(origin.encode()).hexdigest()[:16]}"


def jsonl_records(file: TextIO) -> Iterator[Record]:
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), ""), 1):
        try:
            if len(line) > LONGEST_LINE:
                raise ContentError(f"it is longer than {LONGEST_LINE >> 20} MB")
            # Joined files carry a byte-order mark in the middle.
            if (line := line.lstrip("\ufeff").strip()) and (record := _record(_parse(line))):
                yield record
        except ContentError as error:
            raise ContentError(f"line {number}: {error}") from None


def is_state(file: TextIO) -> bool:
    """Whether the file is one JSON object with a crawl's state, and not a line for each page. Rewinds it."""
    first = next(filter(None, map(str.strip, iter(lambda: file.readline(LONGEST_LINE), ""))), "")
    file.seek(0)
    return first == "{" or bool(re.search(r'(?<!\\)"knowledge_base":\s*\[', first))


def read_state(file: TextIO) -> State:
    text = file.read(LARGEST_STATE + 1)
    if len(text) > LARGEST_STATE:
        raise ContentError(f"a state file may be {LARGEST_STATE >> 20} MB at most")
    state = _parse(text)
    pages = state.get("knowledge_base")
    if not isinstance(pages, list) or not all(isinstance(page, dict) for page in pages):
        raise ContentError("`knowledge_base` must be a list of pages")
    records = list(filter(None, (_record(page | {"query": state.get("query")}) for page in pages)))
    base = records[0].url if records else ""
    # URLs that are marked as crawled, but have no content, must be fetched again.
    marked = [{"href": url} for url in as_list(state.get("crawled_urls"))]
    return State(records, _links(base, as_list(state.get("pending_links")) + marked))


def _parse(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}" if error.lineno > 1 else f"column {error.colno}"
        raise ContentError(f"not valid JSON at {where}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise ContentError("the JSON is nested too deeply, or holds too long a number") from None
    if not isinstance(value, dict):
        raise ContentError("not a JSON object")
    return value


def _text(value: object, limit: int) -> str:
    return one_line(storable(value), limit) if isinstance(value, str) else ""


def _record(item: dict[str, Any]) -> Record | None:
    """None for a page that failed or is empty."""
    url, content = item.get("url"), item.get("content")
    if not isinstance(url, str):
        raise ContentError("`url` is missing, or is not text")
    if item.get("success") is False:
        return None
    if "content" not in item or not isinstance(content, str | None):
        raise ContentError("`content` is missing, or is not text")
    metadata = as_dict(item.get("metadata"))
    is_file = url.startswith("file:") and bool(_text(metadata.get("source"), 200))
    address = storable(url.removeprefix("file:")) if is_file else absolute(storable(url.strip()))
    address = with_route(address, storable(url)) if address and not is_file else address
    if not address:
        raise ContentError("`url` is not an http or https address")
    if not content and not is_file:
        return None
    links = item.get("links")
    listed = (
        [link for group in links.values() for link in as_list(group)] if isinstance(links, dict) else as_list(links)
    )
    text, title = storable(content or ""), _text(metadata.get("title"), 300)
    return Record(
        address,
        is_file,
        unix_lines(text),
        title,
        _text(metadata.get("description"), 500),
        _links(address, listed),
        _text(item.get("query"), 4000) or None,
        # A time in the future would never be revalidated or replaced.
        min(_time(item, "timestamp") or UNDATED, timestamp()),
        _home(metadata, is_file),
        _structured(text, title, metadata.get("structure")),
        metadata.get("is_default") is True,
        _time(metadata, "edited_at") if is_file else None,
        _text(metadata.get("source_description"), 2000),
    )


def _home(metadata: dict[str, Any], is_file: bool) -> Home:
    name, label, origin, scope = (_text(metadata.get(key), 2000) for key in ("source", "label", "origin", "scope"))
    if is_file:
        return Home(name, label, origin and origin_mark(origin))
    if not (scope.endswith("/") and absolute(scope) == scope):
        return Home()
    return Home(name, label, scope, metadata.get("needs_login") is True)


def _structured(text: str, title: str, structure: Any) -> Content | None:
    """None if it has none, or if the text has been edited since."""
    if not isinstance(structure, dict) or structure.get("of") != f"{text_digest(text):x}":
        return None
    try:
        outline = [
            Mark(int(at), int(level), storable(name), storable(anchor))
            for at, level, name, anchor in structure["outline"]
        ]
        links = [LinkSpan(int(start), int(end), storable(address)) for start, end, address in structure["links"]]
        offsets = ([mark.offset for mark in outline], [edge for link in links for edge in link[:2]])
        if all(sorted(each) == each for each in ([0, *listed, len(text)] for listed in offsets)):
            return Content("code" if structure["kind"] == "code" else "doc", text, title, outline, links)
    except (ValueError, TypeError, LookupError, OverflowError):
        pass
    raise ContentError("`metadata.structure` does not fit its text")


def _links(base: str, listed: list[Any]) -> list[Link]:
    links = []
    for link in listed:
        href, text = (link.get("href"), link.get("text")) if isinstance(link, dict) else (link, "")
        if isinstance(href, str) and (url := resolve(base, storable(href)) if base else absolute(storable(href))):
            links.append(Link(url, _text(text, 150)))
    return links


def _time(item: dict[str, Any], key: str) -> str | None:
    value = item.get(key)
    if value is None or value == "":
        return None
    try:
        is_number = isinstance(value, int | float)
        moment = (
            datetime.fromtimestamp(float(str(value)), UTC) if is_number else datetime.fromisoformat(str(value).strip())
        )
        return timestamp(moment.replace(tzinfo=moment.tzinfo or UTC))
    except (ValueError, OverflowError, OSError):
        raise ContentError(f"`{key}` must be an ISO 8601 time, not {str(value)[:40]!r}") from None
