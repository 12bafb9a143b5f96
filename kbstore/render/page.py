"""Reports as the values that the web page's templates show. Stored text goes in as it is, or under `html` as HTML."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate, groupby, takewhile
from typing import Any
from urllib.parse import quote, unquote

from kbstore.core.content import ALIAS_LEVEL, LinkSpan, distinct_anchor
from kbstore.core.default_version import Candidate, release_order
from kbstore.core.urls import split_location
from kbstore.core.values import GAP, HEADING_SEPARATOR
from kbstore.extract.status import status_of
from kbstore.render import answers
from kbstore.render.api import group_of, summary_lines, upgrade_line
from kbstore.render.crawls import crawl_report_lines, failure_lines
from kbstore.render.highlighting import matches_pattern
from kbstore.render.lists import cell_text
from kbstore.render.markdown import is_markdown, open_block, parser_for, passage_markdown
from kbstore.render.markup import diff_html, markdown_html, reader_address, source_html, with_places
from kbstore.reports import (
    Answer,
    ApiChange,
    ApiReport,
    CrawlReport,
    FurtherPlace,
    GrepMatch,
    GrepReport,
    Passage,
    ReleaseNotes,
    SourceReport,
)
from kbstore.search.parts import Part, telling_line
from kbstore.search.patterns import LinePattern
from kbstore.search.read import link_target

View = dict[str, Any]


def libraries_of(sources: list[SourceReport]) -> dict[str, list[SourceReport]]:
    """A site and a tree with one name are the parts of one library. Versions go from the highest to the lowest."""
    libraries: dict[str, list[SourceReport]] = {}
    for source in sources:
        versions = sorted(
            source["snapshots"],
            key=lambda each: release_order(Candidate(each["label"], commit_hash=each["commit_hash"])),
        )
        libraries.setdefault(source["name"], []).append({**source, "snapshots": versions[::-1]})
    return libraries


def filter_names(libraries: Mapping[str, list[SourceReport]]) -> Iterator[str]:
    for name, parts in libraries.items():
        yield name
        yield from (f"{name}@{each['label']}" for part in parts for each in part["snapshots"] if part["snapshots"][1:])


def answer_view(answer: Answer, query: str) -> View:
    shown, further = answers.shown(answer)
    places = {(answers.citation(each), each["source"]): each for each in reversed([*shown, *further])}
    return {
        "verdict": answer["verdict"],
        "verdict_line": answers.verdict_line(answer),
        "warning": answer.get("warning"),
        "upgrade": (upgrade := answer.get("upgrade")) and upgrade | {"line": upgrade_line(upgrade)},
        "passages": [_passage_view(each, query) for each in shown],
        # Sections without an anchor of their own share a citation, which is listed once.
        "places": [
            _place_view(each, each["heading"])
            for each in further
            if places[answers.citation(each), each["source"]] is each
        ],
        "words": matches_pattern("\n".join(f"{each['heading']}\n{each['text']}" for each in shown), query),
    }


def _place_view(place: Passage | FurtherPlace, heading: str) -> View:
    return {
        "steps": [answers.short_name(step) for step in (heading or place["location"]).split(HEADING_SEPARATOR)],
        "status": place.get("status"),
        "citation": answers.citation(place),
        "source": place["source"],
        "full_name": answers.full_name(place["source"], place["version"]),
        "quote": "",
    }


def _passage_view(passage: Passage, query: str) -> View:
    # The citation of code names its lines, while that of a page names only a section.
    quoted = "" if "start_line" in passage else telling_line(passage_markdown(passage), query, passage["heading"])
    return _place_view(passage, answers.passage_title(passage)) | {"html": _passage_html(passage), "quote": quoted}


def _passage_html(passage: Passage) -> str:
    location, kind = passage["location"], passage["kind"]
    if not is_markdown(location, kind):
        # Lines can be numbered only while none is left out between them.
        text = passage["text"].removeprefix(f"{GAP}\n").removesuffix(f"\n{GAP}")
        return source_html(text, location, None if GAP in text else passage.get("start_line"), kind)
    document = split_location(location)[0] if "://" in location else location
    text, name = passage_markdown(passage), passage["heading"].rpartition(HEADING_SEPARATOR)[2]
    return markdown_html(text, document, passage["source"], entry_lines=[1] if name and text.startswith(name) else [])


def grep_view(report: GrepReport, pattern: LinePattern) -> View:
    documents = []
    for document in report["documents"]:
        location, source = document["location"], document["source"]
        lines = [each for each in report["matches"] if (each["location"], each["source"]) == (location, source)]
        sections = [
            (
                " › ".join(map(answers.short_name, heading.split(HEADING_SEPARATOR)[-2:])),
                [_line_view(each, pattern) for each in group],
            )
            for heading, group in groupby(lines, lambda each: each["heading"])
        ]
        # As a `.gitignore` pattern, this selects the document alone.
        path = "/" * ("://" not in location) + re.sub(r"[*?\[\\]", r"\\\g<0>", location)
        name = answers.full_name(source, document["version"])
        documents.append({**document, "full_name": name, "path": path, "lines": lines, "sections": sections})
    return {"documents": documents, "total": report["total"], "files": report["files"]}


def _line_view(match: GrepMatch, pattern: LinePattern) -> View:
    data = match["text"].encode()
    start, end = pattern.first_match(data)
    before, found, after = (each.decode(errors="ignore") for each in (data[:start], data[start:end], data[end:]))
    return {"number": match["line"], "before": before.lstrip(), "match": found, "after": after}


def api_view(report: ApiReport) -> View:
    return {
        "summary": list(summary_lines(report)),
        "compared": report["sources"][0],
        "groups": [(heading, list(map(_name_view, rows))) for heading, rows in groupby(report["api"], group_of)],
        "changelog": list(map(_notes_view, report["changelog"])),
    }


def _name_view(row: ApiChange) -> View:
    before, after = row["before"], row["after"]
    sides = [f"{sign} {signature}" for sign, signature in (("-", before), ("+", after)) if signature]
    # The signature of a module or a constant only repeats its name.
    is_telling = {before, after} - {None, "module", row["name"].rpartition(".")[2]}
    return {**row, "html": diff_html(f"  {after}" if before == after else "\n".join(sides)) if is_telling else ""}


def _notes_view(notes: ReleaseNotes) -> View:
    text, location = notes["text"], notes["location"].partition("#")[0]
    if text and not is_markdown(location, "doc"):
        return {**notes, "html": source_html(text, location, None, "doc")}
    return {**notes, "html": markdown_html(text, location, notes["source"])}


def crawl_view(report: CrawlReport) -> View:
    """The page draws its own tables and lists, so its lines are those before the first blank one, less the failures."""
    rounds, in_a_list = report["round_history"], set(failure_lines(report))
    scores = ["confidence", "coverage", "consistency", "saturation"] * ("query" in report)
    columns = ["number", "pages", *scores, "committed_at"]
    tables: list[tuple[str, list[str], Any]] = [
        ("Rounds", columns, [map(each.get, columns) for each in rounds]),
        ("Query terms", ["term", "pages"], report["query_terms"].items()),
        ("Top terms", ["term", "times", "pages"], [each.values() for each in report["top_terms"]]),
    ]
    for name, value in report["strategy_details"].items():
        rows = [[each] for each in (value if isinstance(value, list) else [value])]
        tables.append((name.replace("_", " ").capitalize(), ["value"], rows))
    confidences = [each["confidence"] or 0 for each in rounds]
    return {
        "crawl": report,
        "lines": [line for line in takewhile(bool, crawl_report_lines(report)) if line not in in_a_list],
        "progress": confidences if scores else list(accumulate(each["pages"] for each in rounds)),
        "tables": [(title, header, [list(map(cell_text, row)) for row in rows]) for title, header, rows in tables],
    }


def document_view(part: Part, query: str = "", stored: Mapping[str, str] | None = None) -> View:
    """`stored` gives the source of each page outside the document's own site that the file holds."""
    document, cited = part.document, part.cited
    content, location = document.content, document.location
    sections = [each for each in document.sections if part.start <= each.start < part.end]
    aliases = [each for each in content.outline if each.level == ALIAS_LEVEL and part.start <= each.offset < part.end]
    places = [(each.start, each.anchor) for each in sections] + [(each.offset, each.anchor) for each in aliases]
    # The prefix keeps a stored anchor from passing for one of the page's own ids.
    used: Counter[str] = Counter()
    ids = [distinct_anchor(f"at-{quote(anchor)}", used) for _, anchor in places]
    addresses = {}
    for target in {link_target(location, link.address) for link in content.links}:
        page, _, anchor = target.partition("#")
        if page == location and (name := f"at-{quote(unquote(anchor))}") in used:
            addresses[target] = f"#{name}"
        elif stored and page in stored:
            addresses[target] = reader_address(target, stored[page])
    html = with_places(
        _part_html(part, addresses),
        [(document.line_at(offset), name) for (offset, _), name in zip(places, ids, strict=True)],
        cited and document.line_span(cited.start, cited.end),
        matches_pattern(content.text[cited.start : cited.end], query) if cited else "",
    )
    return {
        "location": location,
        "source": part.version.name,
        "full_name": part.version.full_name,
        "status": status_of(document.content),
        "title": content.title or location,
        "html": html,
        "outline": [
            {"title": answers.short_name(each.title), "id": name, "depth": each.depth}
            for each, name in zip(sections, ids, strict=False)
            if not each.is_minor
        ],
        "warning": cited and cited.warning,
        "is_earlier": part.is_earlier,
        "part": part.number,
        "parts": part.total,
    }


def _part_html(part: Part, addresses: Mapping[str, str]) -> str:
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
        addresses=addresses,
    )
