"""The reports of `sync`, as lines of text."""

from collections.abc import Iterator

from kbstore.reports import ListReport, SyncOutcome, SyncReport
from kbstore.wording.crawls import counted, left_out_lines, listed, masked_lines
from kbstore.wording.storage import skipped_lines

_SHOWN_PROBLEMS = 5


def sync_lines(report: SyncReport) -> Iterator[str]:
    for each in report["sources"]:
        name = f"{each['source']}@{each['version']}" if each["version"] else each["source"]
        counts = ", ".join(f"{count:,} {change}" for change, count in each["changes"].items())
        state = each["action"] if each["status"] == "finished" else each["status"].upper()
        yield f"{name} ({each['address']}): {state}{f'; {counts}' if counts else ''}."
        yield from (f"  {line}" for line in _not_stored_lines(each))
        yield from (f"  {problem}" for problem in each["problems"][:_SHOWN_PROBLEMS])
        if (more := len(each["problems"]) - _SHOWN_PROBLEMS) > 0:
            yield f"  ...and {more:,} more (--json lists them)"
    if report["removed"]:
        yield f"Removed, since they are not listed: {listed(report['removed'])}"
    if causes := report["not_pruned_because"]:
        yield f"Nothing was pruned, since {' and '.join(causes)}. Not listed: {listed(report['unlisted'])}"
    elif report["unlisted"]:
        yield f"Not listed (--prune removes them, if every source finishes): {listed(report['unlisted'])}"


def _not_stored_lines(outcome: SyncOutcome) -> Iterator[str]:
    yield from masked_lines(outcome["masked"])
    yield from skipped_lines(outcome["skipped"])
    yield from left_out_lines(outcome["skipped_links"])


def list_lines(report: ListReport) -> Iterator[str]:
    yield f"Wrote {counted(report['sources'], 'source')} to {report['path']}."
    if report["left_out"]:
        yield f"Left out, since they have no address: {listed(report['left_out'])}"
