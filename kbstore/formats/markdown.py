"""The outline and links of Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any
from unicodedata import category

import pyromark

from kbstore.content import Content, LinkSpan, Mark, character_offsets, distinct_anchor, in_characters
from kbstore.formats.front_matter import front_matter_title
from kbstore.formats.reader import Body, Parsed
from kbstore.plain import one_line
from kbstore.urls import citable

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_YAML_STYLE_METADATA_BLOCKS
    | pyromark.Options.ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS
    | pyromark.Options.ENABLE_HEADING_ATTRIBUTES
)


def slug(heading: str) -> str:
    """The anchor that GitHub and most site generators give a heading."""
    # Vowel signs and accents are parts of words, which `\w` does not know.
    kept = re.sub(r"[^\w\- ]", lambda other: other[0] * category(other[0]).startswith("M"), heading.lower())
    return kept.strip().replace(" ", "-")


def with_code_closed(text: str) -> str:
    """For a piece of a longer document, whose rest a fence that was left open would turn into code."""
    if "```" not in text and "~~~" not in text:
        return text
    *_, (last, span) = pyromark.events_with_range(f"{text}\n\n.")
    fence = last == {"End": "CodeBlock"} and re.match(rb"`+|~+", text.encode()[span["start"] :])
    return f"{text}\n{fence[0].decode()}" if fence else text


def read(body: Body) -> Parsed:
    return Parsed(read_markdown(body.text()))


def read_markdown(text: str, title: str = "", *, parsed_as: str | None = None) -> Content:
    """`parsed_as` is a dialect's text in plain Markdown, with each byte in its place."""
    data = text.encode()
    events = list(pyromark.events_with_range(parsed_as or text, options=_OPTIONS))
    marks = in_characters(
        data,
        (
            Mark(data.rfind(b"\n", 0, start) + 1, int(found["level"][1]), name.strip(), found["id"] or slug(name))
            for found, name, start, _ in _elements(events, "Heading")
        ),
    )
    used: Counter[str] = Counter()
    marks = [mark._replace(anchor=distinct_anchor(mark.anchor, used)) for mark in marks]
    if declared := front_matter_title(text):
        title = title or declared
        if not marks or marks[0].title != declared:
            marks.insert(0, Mark(0, 0, declared))
    links = list(_elements(events, "Link"))
    edges = iter(character_offsets(data, (edge for link in links for edge in link[2:])))
    spans = [LinkSpan(next(edges), next(edges), citable(link[0]["dest_url"])) for link in links]
    return Content("doc", text, title or (one_line(marks[0].title, 300) if marks else ""), marks, spans)


def _elements(events: Iterable[tuple[Any, Any]], name: str) -> Iterator[tuple[dict[str, Any], str, int, int]]:
    """The attributes, plain text and byte range of each element of one kind."""
    attributes: dict[str, Any] | None = None
    inner: list[str] = []
    for event, span in events:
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
