"""An answer and a document as the JSON that the web page's scripts show. Stored text goes in as HTML."""

from itertools import groupby
from typing import Any

from kbstore.core.content import LinkSpan
from kbstore.core.urls import split_location
from kbstore.core.values import GAP, HEADING_SEPARATOR
from kbstore.extract.status import status_of
from kbstore.render import answers
from kbstore.render.api import group_of, summary_lines, upgrade_line
from kbstore.render.highlighting import matches_pattern
from kbstore.render.markdown import is_markdown, open_block, parser_for, passage_markdown
from kbstore.render.markup import markdown_html, reader_address, source_html
from kbstore.reports import Answer, ApiReport, FurtherPlace, Passage
from kbstore.search.parts import Part

View = dict[str, Any]


def answer_view(answer: Answer, query: str) -> View:
    shown, further = answers.shown(answer)
    return {
        "verdict": answer["verdict"],
        "verdict_line": answers.verdict_line(answer),
        "warning": answer.get("warning"),
        "upgrade": (upgrade := answer.get("upgrade")) and upgrade | {"line": upgrade_line(upgrade)},
        "passages": list(map(_passage_view, shown)),
        "places": [_place_view(each, each["heading"]) for each in further],
        "marked": matches_pattern("\n".join(f"{each['heading']}\n{each['text']}" for each in shown), query),
    }


def _place_view(place: Passage | FurtherPlace, heading: str) -> View:
    return {
        "steps": [answers.short_name(step) for step in (heading or place["location"]).split(HEADING_SEPARATOR)],
        "citation": answers.citation(place),
        "status": place.get("status"),
        "source": answers.full_name(place["source"], place["version"]),
        # The line takes the reader to the row of a long sheet.
        "address": reader_address(answers.line_citation(place), place["source"]),
    }


def _passage_view(passage: Passage) -> View:
    place = _place_view(passage, answers.passage_title(passage))
    return place | {"html": _passage_html(passage)}


def _passage_html(passage: Passage) -> str:
    location, kind = passage["location"], passage["kind"]
    if not is_markdown(location, kind):
        # Lines can be numbered only while none is left out between them.
        text = passage["text"].removeprefix(f"{GAP}\n").removesuffix(f"\n{GAP}")
        return source_html(text, location, None if GAP in text else passage.get("start_line"), kind)
    document = split_location(location)[0] if "://" in location else location
    text, name = passage_markdown(passage), passage["heading"].rpartition(HEADING_SEPARATOR)[2]
    return markdown_html(text, document, passage["source"], entry_lines=[1] if name and text.startswith(name) else [])


def api_view(report: ApiReport) -> View:
    return {
        "summary": list(summary_lines(report)),
        "groups": [(heading, list(rows)) for heading, rows in groupby(report["api"], group_of)],
        "changelog": [
            {**each, "html": markdown_html(each["text"], each["location"].partition("#")[0], each["source"])}
            for each in report["changelog"]
        ],
        "next_offset": report["next_offset"],
    }


def document_view(part: Part, query: str = "") -> View:
    document, cited = part.document, part.cited
    outline = [
        {
            "title": answers.short_name(each.title),
            "anchor": each.anchor,
            "depth": each.depth,
            "lines": document.line_span(each.start, each.end),
        }
        for each in document.sections
        if part.start <= each.start < part.end and not each.is_minor
    ]
    return {
        "location": document.location,
        "source": part.version.name,
        "full_name": part.version.full_name,
        "title": document.content.title or document.location,
        "status": status_of(document.content),
        "html": _part_html(part),
        "outline": outline,
        "cited": cited and document.line_span(cited.start, cited.end),
        "warning": cited and cited.warning,
        "marked": matches_pattern(document.content.text[part.start : part.end], query),
        "part": part.number,
        "parts": part.total,
    }


def _part_html(part: Part) -> str:
    document = part.document
    content, location, start = document.content, document.location, part.start
    text, first_line = content.text[start : part.end], document.line_at(start)
    if not is_markdown(location, content.kind):
        return source_html(text, location, first_line, content.kind)
    inside = (each for each in content.links if start <= each.start and each.end <= part.end)
    opening = open_block(parser_for(location, part.format_name), content.text[:start], text)
    shift = len(opening) - start
    return markdown_html(
        opening + text,
        location,
        part.version.name,
        first_line=first_line - opening.count("\n"),
        links=[LinkSpan(each.start + shift, each.end + shift, each.address) for each in inside],
        entry_lines={document.line_at(each.start) for each in document.sections},
        format_name=part.format_name,
    )
