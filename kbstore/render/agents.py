"""The replies of the MCP tools: plain text for a model, which pays for each character."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from kbstore.core.text import counted, one_line, printable
from kbstore.errors import NotFoundError
from kbstore.extract.formats.front_matter import front_matter
from kbstore.render.answers import answer_text, excerpt_text
from kbstore.render.api import api_lines
from kbstore.render.browsing import changes_lines, diff_lines, link_lines, more_lines, outline_lines, read_heading
from kbstore.render.crawls import failure_lines, part_lines, unseen_lines, verdict_line
from kbstore.render.grep import grep_text
from kbstore.reports import (
    Answer,
    ApiReport,
    ChangesReport,
    CrawlSummary,
    DiffReport,
    GrepReport,
    OutlineReport,
    ReadReport,
    SourceReport,
)

_OFFSET = "offset="
_NO_SOURCES = "No source is stored yet."
_MOST_SOURCES, _MOST_VERSIONS = 200, 20
_SUMMARY_CHARS, _DESCRIPTION_CHARS = 600, 120
_MOST_LINKS = 3
_MOST_WORDS = 20
# This many characters may be shown before the words that were looked for.
_LEAD_IN = 200
_MARKDOWN_ENDINGS = (".md", ".mdx", ".markdown")


def _reply(lines: Iterable[str]) -> str:
    return printable("\n".join(lines))


def answer_reply(answer: Answer, *, has_wordings: bool) -> str:
    needs_hint = not (has_wordings or answer.get("wordings") or answer["verdict"] == "answered")
    return _reply([answer_text(answer, for_tools=True), *["\nAsk again with `keywords` and `expected`."] * needs_hint])


def read_reply(report: ReadReport, room: int, words: str, *, shows_front_matter: bool) -> str:
    """Show `room` characters of the report's text, from its start or from near `words`."""
    if words:
        start = _start_near(report, words, min(_LEAD_IN, room // 4))
    else:
        start = 0 if shows_front_matter else _past_front_matter(report)
    part = _part(report, start, room)
    warning = [f"Warning: {part['warning']}"] if "warning" in part else []
    more = more_lines(part["next_offset"] if part["truncated"] else None, _OFFSET)
    return _reply([read_heading(part, is_brief=True), *warning, part["text"].rstrip("\n"), *link_lines(part), *more])


def _past_front_matter(report: ReadReport) -> int:
    text = report["text"]
    is_at_top = report["offset"] == 0 and report["location"].lower().endswith(_MARKDOWN_ENDINGS)
    matter = front_matter(text) if is_at_top else None
    body = text[matter.end() :].lstrip("\n") if matter else ""
    return len(text) - len(body) if body else 0


def _start_near(report: ReadReport, words: str, lead_in: int) -> int:
    """Where to start so as to show the phrase, or else the first line with the most of its words."""
    text, pieces = report["text"], [re.escape(word) for word in words.split()[:_MOST_WORDS]]
    phrase = r"\s+".join(pieces)
    # A line that holds only the phrase is likely its heading or its term in a list, and so beats a mere mention.
    if match := re.search(rf"(?im)^[#*` ]{{0,9}}{phrase}[*`:]*$", text) or re.search(f"(?i){phrase}", text):
        at = match.start()
    else:
        patterns = [re.compile(piece, re.IGNORECASE) for piece in pieces]
        by_line = (
            [found.start() for pattern in patterns if (found := pattern.search(text, *line.span()))]
            for line in re.finditer(".+", text)
        )
        if not (places := max(by_line, key=len, default=[])):
            raise NotFoundError(f"none of those words is in {read_heading(report, is_brief=True)}; try `ask`")
        at = min(places)
    if at <= lead_in:
        return 0
    return text.find("\n", at - lead_in, at) + 1 or text.find(" ", at - lead_in, at) + 1 or at


def _part(report: ReadReport, start: int, room: int) -> ReadReport:
    """Narrow a report to a part of its text. Where that is cut, it ends with a line, or else with a word."""
    text, end = report["text"], start + room
    is_cut = report["truncated"] or end < len(text)
    if is_cut:
        end = min(end, len(text))
        middle = (start + end) // 2
        end = text.rfind("\n", middle, end) + 1 or text.rfind(" ", middle, end) + 1 or end
    shown, first_line = text[start:end], report["start_line"] + text.count("\n", 0, start)
    # A file shows its links' addresses in its text, and a page does not.
    links = [
        link
        for link in report["links"]
        if "://" in report["location"]
        and link["text"] in shown
        and link["location"].partition("#")[0] != report["location"]
    ]
    return report | {
        "text": shown,
        "start_line": first_line,
        "end_line": first_line + shown.rstrip("\n").count("\n"),
        "next_offset": report["offset"] + end,
        "truncated": is_cut,
        "links": links if len(links) <= _MOST_LINKS and not is_cut else [],
        "links_left_out": 0,
    }


def grep_reply(report: GrepReport) -> str:
    return _reply([grep_text(report)])


def outline_reply(report: OutlineReport) -> str:
    return _reply(outline_lines(report, _OFFSET, is_brief=True))


def changes_reply(report: ChangesReport) -> str:
    return _reply(changes_lines(report, _OFFSET)) or _NO_SOURCES


def api_reply(report: ApiReport) -> str:
    return _reply([*api_lines(report), *more_lines(report["next_offset"], _OFFSET)])


def diff_reply(report: DiffReport) -> str:
    return _reply(diff_lines(report, _OFFSET))


def digest_reply(summary: CrawlSummary, *, larger_budget: int) -> str:
    """`larger_budget` is the `max_pages` to suggest, or 0 if there can be no larger one."""
    lines = [f"{verdict_line(summary)}, from {counted(summary['pages_crawled'], 'page')}.", *part_lines(summary)]
    if summary["status"] == "running":
        lines.append("The site is slow, and the crawl goes on. Repeat this call to wait for it, or `ask` later.")
    elif not summary["is_sufficient"]:
        lines += [*unseen_lines(summary), *islice(failure_lines(summary), 1)]
        if lead := summary.get("outside_lead"):
            lines.append(f'Digest this next: {lead["url"]} ("{one_line(lead["text"], 60)}")')
        if summary["continue_with"]:
            lines.append("More pages may help" + (f": try max_pages={larger_budget}." if larger_budget else "."))
        elif not lead:
            lines.append("More pages are unlikely to help.")
    return _reply([*lines, *(f"\n{excerpt_text(passage)}" for passage in summary.get("passages", ()))])


def sources_summary(sources: Sequence[SourceReport]) -> str:
    """Name the sources for a tool's description, as fully as fits."""
    if not sources:
        return _NO_SOURCES
    for names in (map(_described, sources), map(_default_name, sources)):
        if len(summary := "; ".join(names)) <= _SUMMARY_CHARS:
            return printable(f"Sources: {summary}")
    return f"`list_sources` names the {len(sources):,} sources."


def sources_reply(sources: Sequence[SourceReport]) -> str:
    more = [f"and {len(sources) - _MOST_SOURCES:,} more"] * (len(sources) > _MOST_SOURCES)
    return _reply([*("; ".join(_source_facts(each)) for each in sources[:_MOST_SOURCES]), *more]) or _NO_SOURCES


def _source_facts(source: SourceReport) -> Iterator[str]:
    yield _described(source)
    yield counted(source["documents"], "document")
    versions = source["snapshots"]
    yield from (f"checked {each['checked_at'][:10]}" for each in versions if each["is_default"] and each["checked_at"])
    if others := [each["label"] for each in versions if not each["is_default"]]:
        yield f"other versions: {', '.join(others[-_MOST_VERSIONS:])}"


def _default_name(source: SourceReport) -> str:
    return "@".join([source["name"], *(each["label"] for each in source["snapshots"] if each["is_default"])])


def _described(source: SourceReport) -> str:
    description = one_line(source["description"] or "", _DESCRIPTION_CHARS)
    return f"{_default_name(source)} ({description})" if description else _default_name(source)
