"""The outline and links of Markdown and MDX."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any
from unicodedata import category

import pyromark

from kbstore.core.content import Content, LinkSpan, Mark, character_offsets, distinct_anchor, in_characters
from kbstore.core.text import one_line
from kbstore.core.urls import citable
from kbstore.extract.formats.front_matter import front_matter_title
from kbstore.extract.formats.reader import Body, Parsed

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_YAML_STYLE_METADATA_BLOCKS
    | pyromark.Options.ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS
    | pyromark.Options.ENABLE_HEADING_ATTRIBUTES
)
_MDX_TAG_LINE = re.compile(r"^[ \t]*(?:</?[A-Za-z][^<>\n]*+>[ \t]*)++$", re.MULTILINE)
_MDX_INDENT = re.compile(r"\n([ \t]++)(?=#{1,6} |```|~~~)")
_MDX_HEADING_ID = re.compile(r"\{/\* *(#[\w-]+) *\*/\} *$|\\\{(#[\w-]+)\\?\} *$", re.MULTILINE)


def slug(heading: str) -> str:
    """The anchor that GitHub and most site generators give a heading."""
    # Vowel signs and accents are parts of words, which `\w` does not know.
    kept = re.sub(r"[^\w\- ]", lambda other: other[0] * category(other[0]).startswith("M"), heading.lower())
    return kept.strip().replace(" ", "-")


def with_code_closed(text: str) -> str:
    """Close a fence that a piece of text leaves open, since it would turn the rest of the document into code."""
    if "```" not in text and "~~~" not in text:
        return text
    *_, (last, span) = pyromark.events_with_range(f"{text}\n\n.")
    fence = last == {"End": "CodeBlock"} and re.match(rb"`+|~+", text.encode()[span["start"] :])
    return f"{text}\n{fence[0].decode()}" if fence else text


def read(body: Body) -> Parsed:
    text = body.text()
    return Parsed(read_markdown(text, parsed_as=_plain_mdx(text) if body.format == "mdx" else None))


def _plain_mdx(text: str) -> str:
    """Blank out the tags and the indentation of components, which would hide the headings inside them."""

    def padded(match: re.Match[str], replacement: str = "") -> str:
        return replacement + " " * (len(match[0].encode()) - len(replacement.encode()))

    plain = _MDX_INDENT.sub(r"\1\n", _MDX_TAG_LINE.sub(padded, text))
    return _MDX_HEADING_ID.sub(lambda match: padded(match, f"{{{match[1] or match[2]}}}"), plain)


def read_markdown(text: str, title: str = "", *, parsed_as: str | None = None) -> Content:
    """`parsed_as` is parsed in place of `text`, if given. Its byte offsets must be those of `text`."""
    headings, links = _headings_and_links(pyromark.events_with_range(parsed_as or text, options=_OPTIONS))
    data = text.encode()
    marks = in_characters(data, (each._replace(offset=data.rfind(b"\n", 0, each.offset) + 1) for each in headings))
    used: Counter[str] = Counter()
    marks = [mark._replace(anchor=distinct_anchor(mark.anchor, used)) for mark in marks]
    if declared := front_matter_title(text):
        title = title or declared
        if not marks or marks[0].title != declared:
            marks.insert(0, Mark(0, 0, declared))
    edges = iter(character_offsets(data, (edge for link in links for edge in link[:2])))
    spans = [LinkSpan(next(edges), next(edges), citable(link.address)) for link in links]
    return Content("doc", text, title or (one_line(marks[0].title, 300) if marks else ""), marks, spans)


def _headings_and_links(events: Iterable[tuple[Any, Any]]) -> tuple[list[Mark], list[LinkSpan]]:
    """Offsets count bytes. The events are not kept, since they take up to a hundred times the text's memory."""
    headings: list[Mark] = []
    links: list[LinkSpan] = []
    heading: dict[str, Any] | None = None
    inner: list[str] = []
    for event, span in events:
        if not isinstance(event, dict):
            inner.append(" ")
        elif isinstance(started := event.get("Start"), dict):
            if "Heading" in started:
                heading, inner = started["Heading"], []
            # An autolink inside a link's text is no second link.
            elif "Link" in started and (not links or span["start"] >= links[-1].end):
                links.append(LinkSpan(span["start"], span["end"], started["Link"]["dest_url"]))
        elif heading and "Heading" in event.get("End", ()):
            name = "".join(inner)
            headings.append(Mark(span["start"], int(heading["level"][1]), name.strip(), heading["id"] or slug(name)))
            heading = None
        elif heading:
            inner.append(event.get("Text") or event.get("Code") or "")
    return headings, links
