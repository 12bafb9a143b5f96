"""The reports of snapshots, exports and imports, as lines of text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import cast

from kbstore.advice import Adviser
from kbstore.reports import CrawlSummary, ExportReport, ImportReport, RefreshReport, SkippedFile, SnapshotReport
from kbstore.wording.crawls import counted, listed, masked_lines, outcome_lines


def snapshot_lines(report: SnapshotReport) -> Iterator[str]:
    counts = {name: report[name] for name in ("added", "changed", "removed", "unchanged")}
    changes = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    yield f"{report['source']}@{report['label']}: {counted(report['files'], 'file')} ({changes})."
    if report["default"] != report["label"]:
        yield f"The default version is still {report['default']}."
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
