"""The outline and links of Markdown."""

import re
from collections.abc import Iterator
from typing import Any

import pyromark

from kbstore.models import Document, Link
from kbstore.text.chunks import Mark, build_document, in_characters
from kbstore.text.plain import one_line
from kbstore.text.urls import resolve

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_YAML_STYLE_METADATA_BLOCKS
    | pyromark.Options.ENABLE_HEADING_ATTRIBUTES
)


def slug(heading: str) -> str:
    """The anchor that GitHub and most site generators give a heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).strip().replace(" ", "-")


def _elements(text: str, name: str) -> Iterator[tuple[dict[str, Any], str, int, int]]:
    """The attributes, plain text and byte range of each element of one kind."""
    attributes: dict[str, Any] | None = None
    inner: list[str] = []
    event: Any
    for event, span in pyromark.events_with_range(text, options=_OPTIONS):
        if not isinstance(event, dict):
            inner.append(" ")
        elif isinstance(started := event.get("Start"), dict) and name in started:
            attributes, inner = started[name], []
        elif attributes is not None:
            if name in event.get("End", ()):
                yield attributes, "".join(inner), span["start"], span["end"]
                attributes = None
            else:
                inner.append(event.get("Text") or event.get("Code") or "")


def read_markdown(text: str, title: str = "") -> Document:
    data = text.encode()
    marks = in_characters(
        data,
        (
            Mark(
                data.rfind(b"\n", 0, start) + 1,
                int(details["level"][1]),
                heading.strip(),
                details["id"] or slug(heading),
            )
            for details, heading, start, _ in _elements(text, "Heading")
        ),
    )
    return build_document(text, marks, "doc", title or (one_line(marks[0].title, 300) if marks else ""))


def markdown_links(text: str, base: str) -> list[Link]:
    """Each link, with the rest of its line as context."""
    data = text.encode()
    links = []
    for attributes, label, _, end in _elements(text, "Link"):
        if url := resolve(base, attributes["dest_url"]):
            after = data[end : end + 300].partition(b"\n")[0].decode(errors="ignore")
            links.append(Link(url, one_line(label, 200), after.strip(": ")))
    return list(dict.fromkeys(links))
