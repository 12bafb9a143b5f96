"""A crawl's report as lines of text, for `status` and `print_stats`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kbstore.core.advice import NEEDS_LOGIN
from kbstore.core.text import counted, printable
from kbstore.core.values import PartVerdict
from kbstore.render.lists import cell_text, listed, table_lines, tally
from kbstore.reports import CrawlOverview, CrawlReport, CrawlSummary, SkippedLinks

_SHOWN_FAILURES = 10
_STOP_REASONS = {
    "confident": "the question is answered",
    "max_pages": "the page budget is spent",
    "max_rounds": "the round budget is spent",
    "no_links": "no link is left to follow",
    "low_gain": "no link looks worth following",
    "saturated": "new pages add few new terms",
    "converged_validated": "coverage stopped growing, and held-out variations of the question confirm it",
    "irrelevant": "the site does not seem to cover this",
    "unreachable": "the site cannot be reached",
    "refused": "too much of the site has vanished, failed or turned into one page",
    "superseded": "a later refresh took its place",
}
_SKIP_REASONS = {
    "out_of_scope": "out of scope (--include PATTERN adds them)",
    "other_language": "in another language (--include PATTERN adds them)",
    "other_version": "of another version (--include PATTERN adds them)",
    "whole_site": "to all of the site's pages in one file (--include PATTERN adds it)",
    "copy": "to copies of stored pages (--include with the scope's folder adds them)",
    "excluded": "excluded (by --exclude)",
    "too_deep": "too deep (raise --max-depth)",
    "robots": "forbidden by robots.txt (see --ignore-robots)",
    "noindex": "marked noindex (see --ignore-robots)",
    "unselected": "where --selector matches nothing",
    "trap": "in an endless URL space (a --max-pages limit lifts this)",
    "file_type": "of a type that kbstore does not read",
    "no_text": "to PDF pages with no text, which may be scans",
    "secret": "to sheets that list logins",
}


def masked_lines(masked: Mapping[str, int]) -> Iterator[str]:
    if masked:
        yield f"Masked {counted(sum(masked.values()), 'secret')} in: {listed(list(masked))}"


def part_lines(report: CrawlOverview) -> Iterator[str]:
    for part in report.get("parts", ()):
        yield f"  {part['question']}: {verdict_line(part).lower()}" + (f", in {part['url']}" if part["url"] else "")


def advice_lines(report: CrawlSummary) -> Iterator[str]:
    if lead := report.get("outside_lead"):
        yield f'The best lead is out of scope: "{lead["text"]}", {lead["url"]}'
        yield f"Follow it with: {lead['follow_with']}"
    if report["continue_with"]:
        yield f"Continue with: {report['continue_with']}"
    elif report.get("is_sufficient") is False and report["pending_links"] and report["status"] == "finished":
        hint = "" if lead or "wordings" in report else " Try the manual's likely words, with --also."
        yield f"No pending link promises an answer.{hint}"


def verdict_line(report: CrawlOverview | PartVerdict) -> str:
    verdict = "Sufficient" if report["is_sufficient"] else "Not sufficient"
    return f"{verdict} (confidence {report['confidence']:.2f})"


def outcome_lines(report: CrawlSummary) -> Iterator[str]:
    """What was stored, why it stopped, and what was left out."""
    reason = report["stop_reason"]
    ending = f"stopped at {reason}: {_STOP_REASONS.get(reason, 'the strategy said so')}" if reason else report["status"]
    counts = (
        f"{report['pages_crawled']:,} stored, {report['pages_failed']:,} failed, {report['pending_links']:,} pending"
    )
    yield f"Crawl {report['crawl_id']}: {counts}; {ending}."
    if any(count for name, count in report["changes"].items() if name != "new"):
        yield f"Pages: {tally(report['changes'])}."
    yield from unseen_lines(report)
    if reason == "refused":
        return
    yield from masked_lines(report["masked"])
    yield from failure_lines(report)
    if any(NEEDS_LOGIN in (failure["error"] or "") for failure in report["failures"]):
        yield "Give the login with --header or --storage-state."
    yield from left_out_lines(report["skipped"])


def unseen_lines(report: CrawlOverview) -> Iterator[str]:
    if report.get("unseen_terms"):
        yield f"Never seen on a stored page: {', '.join(report['unseen_terms'])}"


def left_out_lines(links: Mapping[str, SkippedLinks]) -> Iterator[str]:
    for name, skipped in links.items():
        if name in _SKIP_REASONS:
            yield f"Left out: {counted(skipped['count'], 'link')} {_SKIP_REASONS[name]}, such as {skipped['example']}"


def failure_lines(report: CrawlSummary) -> Iterator[str]:
    for failure in report["failures"][:_SHOWN_FAILURES]:
        yield f"Failed: {failure['url']} ({failure['error']})"
    if (more := report["pages_failed"] - _SHOWN_FAILURES) > 0:
        yield f"...and {more:,} more, in the table failed_links."


def crawl_report_lines(report: CrawlReport) -> list[str]:
    lines = [f"{report['kind'].title()} of {report['start_url']}", f"Scope: {report['scope'] or 'not known yet'}"]
    if "query" in report:
        layers = "coverage {coverage:.2f}, consistency {consistency:.2f}, saturation {saturation:.2f}".format_map(
            report
        )
        lines += [f"Query: {report['query']} (strategy {report['strategy']})", f"{verdict_line(report)}: {layers}"]
        lines += [*part_lines(report), *(f"Also: {wording}" for wording in report.get("wordings", ()))]
    lines += outcome_lines(report)
    if report["error"]:
        lines.append(f"Error: {report['error']}")
    lines += advice_lines(report)
    is_detailed = "pages" in report
    history = report["round_history"] if is_detailed else report["round_history"][-20:]
    columns = [
        "number",
        "pages",
        *(("confidence", "coverage", "consistency", "saturation") if "query" in report else ()),
    ]
    lines += _section("Rounds", history, [*columns, "committed_at"])
    if is_detailed:
        terms = [{"term": term, "pages": count} for term, count in report["query_terms"].items()]
        lines += _section("Query terms", terms, ["term", "pages"])
        lines += _section("Top terms", report["top_terms"], ["term", "tf", "df"])
        lines += _section("Pages", report["pages"], ["round", "new_terms", "url", "chosen_because"])
        for name, value in report["strategy_details"].items():
            title = name.replace("_", " ").capitalize()
            lines += ["", title, *(f"  {cell_text(item)}" for item in (value if isinstance(value, list) else [value]))]
    return [printable(line) for line in lines]


def _section(title: str, rows: Sequence[Mapping[str, Any]], columns: list[str]) -> list[str]:
    table = table_lines([name.replace("_", " ") for name in columns], ([row[name] for name in columns] for row in rows))
    return ["", title, *(f"  {line}" for line in table)] if rows else []
