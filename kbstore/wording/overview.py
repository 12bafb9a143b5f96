"""A file's sources and crawls, as lines of text."""

from collections.abc import Iterator

from kbstore.reports import SourceReport, StatusReport
from kbstore.wording.crawls import crawl_report_lines, table_lines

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


def overview_lines(report: StatusReport) -> Iterator[str]:
    if not report["sources"]:
        yield "The file holds no sources."
        return
    header = ["source", "kind", "documents", "labels", "checked", "origin"]
    yield from table_lines(header, map(_source_row, report["sources"]))
    if report["crawls"]:
        rows = ([crawl.get(key) for key in _CRAWL_COLUMNS.values()] for crawl in report["crawls"])
        yield ""
        yield from table_lines(list(_CRAWL_COLUMNS), rows)
    if "newest_crawl" in report:
        yield ""
        yield from crawl_report_lines(report["newest_crawl"])


def _source_row(source: SourceReport) -> list[object]:
    """Of several labels, a star marks the one that is searched by default."""
    versions = source["snapshots"]
    labels = " ".join(each["label"] + "*" * (each["is_default"] and len(versions) > 1) for each in versions)
    checked_at = next((each["checked_at"] for each in versions if each["is_default"]), None)
    checked = f"{checked_at[:16].replace('T', ' ')} UTC" if checked_at else "never"
    return [source["name"], source["kind"], source["documents"], labels, checked, source["origin"]]
