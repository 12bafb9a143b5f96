"""The reports of `read`, `outline` and `changes`, as lines of text."""

from collections.abc import Iterator

from kbstore.core.text import escaped
from kbstore.extract.names import squeezed
from kbstore.render.answers import full_name, status_tag
from kbstore.render.lists import tally
from kbstore.reports import ChangesReport, DiffReport, OutlineEntry, OutlineReport, ReadReport

# How the terminal spells the argument with which to go on. MCP spells it otherwise.
_OFFSET = "--offset "


def read_heading(report: ReadReport, *, is_brief: bool = False) -> str:
    lines = "" if "://" in report["location"] else f":{report['start_line']}-{report['end_line']}"
    place = f"{escaped(report['location'])}{lines}"
    return _heading(place, report["source"], report["version"], is_brief) + status_tag(report)


def _heading(place: str, source: str, version: str, is_brief: bool) -> str:
    is_plain_page = "://" in place and version == "latest"
    return place if is_brief and is_plain_page else f"{place}  ({full_name(source, version)})"


def link_lines(report: ReadReport) -> Iterator[str]:
    if report["links"]:
        yield "\nLinks:"
    yield from (f"  {link['text']}: {link['location']}" for link in report["links"])
    if report["links_left_out"]:
        yield f"  and {report['links_left_out']:,} more"


def more_lines(next_offset: int | None, option: str = _OFFSET) -> Iterator[str]:
    if next_offset is not None:
        yield f"More with: {option}{next_offset}"


def outline_lines(report: OutlineReport, option: str = _OFFSET, *, is_brief: bool = False) -> Iterator[str]:
    if "source" in report:
        yield _heading(escaped(report["location"] or ""), report["source"], report["version"], is_brief)
    if not report["total"]:
        yield "It has no headings or definitions." if "source" in report else "The file holds no documents."
    last_name = ""
    for entry in report["entries"]:
        if "source" in entry and (name := full_name(entry["source"], entry["version"])) != last_name:
            yield (last_name := name)
        yield _entry_line(entry, report["location"] if "source" in report else None, is_brief)
    yield from more_lines(report["next_offset"], option)


def _entry_line(entry: OutlineEntry, document: str | None, is_brief: bool) -> str:
    place = entry["location"].removeprefix(document or "")
    is_title_plain = squeezed(entry["title"]) in squeezed(place) if is_brief else place.endswith(entry["title"])
    parts = [
        escaped(place),
        "" if is_title_plain else entry["title"],
        f"lines {entry['start_line']}-{entry['end_line']}" if "start_line" in entry else "",
        f"({entry['folded']:,} inside)" if "folded" in entry else "",
    ]
    return "  " * entry.get("depth", 1) + "  ".join(filter(None, parts))


def diff_lines(report: DiffReport, option: str = _OFFSET) -> Iterator[str]:
    yield report["diff"].removesuffix("\n") or "No change."
    yield from more_lines(report["next_offset"], option)


def changes_lines(report: ChangesReport, option: str = _OFFSET) -> Iterator[str]:
    for each in report["sources"]:
        counts = tally(each["counts"]) or "no change"
        against = f"against {each['old']}" if each["old"] else "with no earlier version kept"
        yield f"{each['new']} ({each['kind']}), {against}: {counts}."
        for sign, listed in (("+", each["added"]), ("~", each["changed"]), ("-", each["removed"])):
            yield from (f"  {sign} {escaped(location)}" for location in listed)
    yield from more_lines(report["next_offset"], option)
