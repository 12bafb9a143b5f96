"""The reports of `read`, `outline` and `changes`, as lines of text."""

from collections.abc import Iterator

from kbstore.render.answers import full_name
from kbstore.render.lists import tally
from kbstore.reports import ChangesReport, OutlineEntry, OutlineReport, ReadReport


def read_heading(report: ReadReport) -> str:
    lines = "" if "://" in report["location"] else f":{report['start_line']}-{report['end_line']}"
    return f"{report['location']}{lines}  ({full_name(report['source'], report['version'])})"


def link_lines(report: ReadReport) -> Iterator[str]:
    if report["links"]:
        yield "\nLinks:"
    yield from (f"  {link['text']}: {link['location']}" for link in report["links"])
    if report["links_left_out"]:
        yield f"  and {report['links_left_out']:,} more"


def more_lines(next_offset: int | None) -> Iterator[str]:
    if next_offset is not None:
        yield f"More with: --offset {next_offset}"


def outline_lines(report: OutlineReport) -> Iterator[str]:
    if "source" in report:
        yield f"{report['location']}  ({full_name(report['source'], report['version'])})"
    if not report["total"]:
        yield "It has no headings or definitions." if "source" in report else "The file holds no documents."
    last_name = ""
    for entry in report["entries"]:
        if "source" in entry and (name := full_name(entry["source"], entry["version"])) != last_name:
            yield (last_name := name)
        yield _entry_line(entry, report["location"] if "source" in report else None)
    yield from more_lines(report["next_offset"])


def _entry_line(entry: OutlineEntry, document: str | None) -> str:
    place = entry["location"].removeprefix(document or "")
    parts = [
        place,
        entry["title"] if not place.endswith(entry["title"]) else "",
        f"lines {entry['start_line']}-{entry['end_line']}" if "start_line" in entry else "",
        f"({entry['folded']:,} inside)" if "folded" in entry else "",
    ]
    return "  " * entry.get("depth", 1) + "  ".join(filter(None, parts))


def changes_lines(report: ChangesReport) -> Iterator[str]:
    for each in report["sources"]:
        counts = tally(each["counts"]) or "no change"
        against = f"against {each['old']}" if each["old"] else "with no earlier version kept"
        yield f"{each['new']} ({each['kind']}), {against}: {counts}."
        for sign, listed in (("+", each["added"]), ("~", each["changed"]), ("-", each["removed"])):
            yield from (f"  {sign} {location}" for location in listed)
    yield from more_lines(report["next_offset"])
