"""The reports about sources as lines of text: `snapshot`, `refresh`, `export`, `import`, `status` and others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import cast

from kbstore.core.advice import Adviser
from kbstore.core.text import counted
from kbstore.render.crawls import crawl_report_lines, masked_lines, outcome_lines
from kbstore.render.lists import listed, table_lines, tally
from kbstore.reports import (
    CrawlOverview,
    CrawlSummary,
    ExportReport,
    ImportReport,
    ListReport,
    RefreshReport,
    SkippedFile,
    SnapshotReport,
    SourceReport,
    StatusReport,
)

_CRAWL_COLUMNS = {
    "crawl": "crawl_id",
    "kind": "kind",
    "status": "status",
    "stop reason": "stop_reason",
    "pages": "pages_crawled",
    "failed": "pages_failed",
    "confidence": "confidence",
    "source": "source",
    "query": "query",
}


def snapshot_lines(report: SnapshotReport) -> Iterator[str]:
    changes = tally({name: report[name] for name in ("added", "changed", "removed", "unchanged")})
    yield f"{report['source']}@{report['label']}: {counted(report['files'], 'file')} ({changes})."
    if report["default"] != report["label"]:
        yield f"The default version is {report['default']}."
    yield from masked_lines(report["masked"])
    yield from skipped_lines(report["skipped"])
    for failed in report["failed"]:
        yield f"Failed: {failed['path']} ({failed['reason']})"


def skipped_lines(skipped: Sequence[SkippedFile]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for each in skipped:
        by_reason[each["reason"]].append(each["path"])
    for reason, paths in by_reason.items():
        yield f"Skipped ({reason}): {listed(paths)}"


def refresh_lines(report: RefreshReport) -> Iterator[str]:
    if "crawl_id" in report:
        yield f"{report['source']}:"
        yield from (f"  {line}" for line in outcome_lines(cast(CrawlSummary, report)))
    elif "files" in report:
        yield from snapshot_lines(cast(SnapshotReport, report))
    elif report["status"] == "skipped":
        yield f"{report['source']}: left alone, since {report.get('reason')}."


def export_lines(report: ExportReport) -> Iterator[str]:
    yield f"Wrote {counted(report['documents'], 'document')} to {report['path']} ({report['bytes'] / 1e6:,.1f} MB)."
    history = report["history"]
    counts = {"other version": history["other_versions"], "earlier page": history["earlier_pages"]}
    if held := [counted(count, noun) for noun, count in counts.items() if count]:
        yield f"It also holds history: {' and '.join(held)}, with text since deleted. --no-history leaves that out."


def import_lines(report: ImportReport, adviser: Adviser) -> Iterator[str]:
    counts = "{added:,} added, {updated:,} updated, {unchanged:,} unchanged".format_map(report)
    yield f"Imported {', '.join(report['sources']) or 'nothing'}: {counts}."
    for kept in report["kept_defaults"]:
        yield "Your default version stays {source}@{default}; theirs is stored as {source}@{theirs}.".format_map(kept)
    if locations := [each["location"] for each in report["kept_texts"]]:
        yield f"Your text stays, and theirs is in an earlier version: {listed(locations)}"
    if report["format"] == "state":
        yield f"Continue its crawl with: {adviser.command('resume', report['crawl_ids'][0])}"


def overview_lines(report: StatusReport) -> Iterator[str]:
    if not report["sources"]:
        yield "The file holds no sources."
        return
    header = ["source", "kind", "documents", "labels", "checked", "origin"]
    header += ["description"] * any(each["description"] for each in report["sources"])
    yield from table_lines(header, (_source_row(each)[: len(header)] for each in report["sources"]))
    if crawls := report["crawls"] if "newest_crawl" in report else _without_old_refreshes(report["crawls"]):
        yield ""
        yield from table_lines(list(_CRAWL_COLUMNS), (list(map(each.get, _CRAWL_COLUMNS.values())) for each in crawls))
    if folded := len(report["crawls"]) - len(crawls):
        yield f"...and {folded:,} earlier refresh{'es' * (folded > 1)}, which --detailed lists."
    if "newest_crawl" in report:
        yield ""
        yield from crawl_report_lines(report["newest_crawl"])


def _without_old_refreshes(crawls: Sequence[CrawlOverview]) -> list[CrawlOverview]:
    """Keep the newest refresh of each site, and any that has not finished."""
    newest = {(each["source"], each["start_url"]): each for each in crawls if each["kind"] == "refresh"}
    return [
        each
        for each in crawls
        if each["kind"] != "refresh"
        or each["status"] in ("running", "interrupted")
        or each is newest[each["source"], each["start_url"]]
    ]


def _source_row(source: SourceReport) -> list[object]:
    """Of several labels, a star marks the one that is searched by default."""
    versions = source["snapshots"]
    labels = " ".join(each["label"] + "*" * (each["is_default"] and len(versions) > 1) for each in versions)
    checked_at = next((each["checked_at"] for each in versions if each["is_default"]), None)
    checked = f"{checked_at[:16].replace('T', ' ')} UTC" if checked_at else "never"
    return [
        source["name"],
        source["kind"],
        source["documents"],
        labels,
        checked,
        source["origin"],
        source["description"],
    ]


def list_lines(report: ListReport) -> Iterator[str]:
    yield f"Wrote {counted(report['sources'], 'source')} to {report['path']}."
    if report["left_out"]:
        yield f"Left out, since they have no address: {listed(report['left_out'])}"
