"""The report of `grep` as text, for a model or a person. Each location is said once, in a form that `read` accepts."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby, zip_longest
from textwrap import dedent, shorten

from kbstore.core.text import counted, escaped
from kbstore.core.values import HEADING_SEPARATOR
from kbstore.extract.names import squeezed
from kbstore.render.answers import full_name, short_name
from kbstore.reports import GrepDocument, GrepMatch, GrepReport

_LONGEST_HEADING = 60


def grep_text(report: GrepReport) -> str:
    if not report["total"]:
        return "No line matches."
    matches: dict[tuple[str, str], list[GrepMatch]] = defaultdict(list)
    for match in report["matches"]:
        matches[match["source"], match["location"]].append(match)
    sources = set(map(_source, report["documents"]))
    # One document that is shown whole needs no count.
    is_counted = report["files"] > 1 or len(report["matches"]) < report["total"]
    # A source that all of the matches share is said once, with the count.
    shared = min(sources) if is_counted and len(sources) == 1 and len(report["documents"]) == report["files"] else ""
    count = f"{counted(report['total'], 'line')} in {counted(report['files'], 'file')}{shared and f' ({shared})'}"
    lines = [count] if is_counted else []
    for document in report["documents"]:
        listed = matches[document["source"], document["location"]]
        source = _source(document) if len(sources) > 1 or "@" in document["source"] or not is_counted else ""
        left_out = document["count"] - len(listed) if report["matches"] else 0
        notes = [f"({source})"] * bool(source and not shared) + [f"+{left_out}"] * bool(left_out)
        lines += _document_lines(escaped(document["location"]), notes, listed)
    return "\n".join([*lines, *_left_out(report)])


def _source(document: GrepDocument) -> str:
    """A URL says by itself which source it belongs to, unless it is not of the default version."""
    is_plain_page = "://" in document["location"] and "@" not in document["source"]
    return "" if is_plain_page else full_name(document["source"], document["version"])


def _document_lines(location: str, notes: list[str], matches: Sequence[GrepMatch]) -> Iterator[str]:
    """The first section's anchor is joined to the location. Each later one can be joined to it in the same way."""
    if not matches:
        yield "  ".join([location, *notes])
        return
    matching = {match["line"]: match["text"] for match in matches}
    texts: dict[int, str] = {}
    for match in matches:
        before = match.get("before", [])
        texts.update(enumerate([*before, match["text"], *match.get("after", [])], match["line"] - len(before)))
    texts |= matching
    sections = [(section, list(group)) for section, group in groupby(matches, _section)]
    done = 0
    for ((anchor, title), group), following in zip_longest(sections, sections[1:]):
        end = group[-1]["line"] + len(group[-1].get("after", []))
        end = min(end, following[1][0]["line"] - 1) if following else end
        own = {number: texts[number] for number in range(done + 1, end + 1) if number in texts}
        if squeezed(title) in squeezed(" ".join([location, *own.values()])) and (anchor or not done):
            title = ""
        head = (
            [location + anchor, *notes, title]
            if not done
            else [anchor, title]
            if anchor
            else [f"({title or 'top level'})"]
        )
        yield "  ".join(filter(None, head))
        yield from _numbered(own, matching.keys(), has_context="before" in group[0])
        done = end


def _section(match: GrepMatch) -> tuple[str, str]:
    """What `read` takes after the location, and the heading if that does not say it."""
    steps, anchor = match["heading"].split(HEADING_SEPARATOR), match["anchor"]
    if match["kind"] == "code" and match["heading"]:
        return f"#{anchor or '.'.join(steps)}", ""
    title = shorten(short_name(steps[-1]), _LONGEST_HEADING, placeholder="…")
    name = squeezed(anchor.rpartition(".")[2])
    is_said = name and (name in squeezed(title) or squeezed(title) in name)
    return anchor and f"#{anchor}", "" if is_said else title


def _numbered(texts: dict[int, str], matching: Container[int], *, has_context: bool) -> Iterator[str]:
    """Indentation is kept only between neighbouring lines of context, where it shows how they nest."""
    for _, run in groupby(enumerate(sorted(texts)), lambda pair: pair[1] - pair[0] * has_context):
        numbers = [number for _, number in run]
        for number, text in zip(numbers, dedent("\n".join(texts[each] for each in numbers)).split("\n"), strict=True):
            if text or number in matching:
                yield f"{number}{':' if number in matching else '-'}{text.rstrip()}"


def _left_out(report: GrepReport) -> Iterator[str]:
    lines = report["total"] - len(report["matches"]) if report["matches"] else 0
    files = report["files"] - len(report["documents"])
    if parts := [counted(count, noun) for count, noun in ((lines, "line"), (files, "file")) if count]:
        paging = "" if report["next_offset"] is None else f" More files: offset {report['next_offset']}."
        yield f"Not shown: {' and '.join(parts)}. Narrow the pattern or the path, or raise max chars.{paging}"
