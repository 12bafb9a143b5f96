"""What commands report: the values that `KnowledgeBase` returns, and that `--json` prints."""

from typing import Any, NotRequired, TypedDict

from kbstore.values import Passage


class SkippedFile(TypedDict):
    path: str
    reason: str


class SnapshotReport(TypedDict):
    source: str
    label: str
    commit_hash: str | None
    files: int
    added: int
    changed: int
    removed: int
    unchanged: int
    skipped: list[SkippedFile]
    # Files whose reader failed. Where there was an earlier copy, it stays.
    failed: list[SkippedFile]
    # How many secrets were masked, by path.
    masked: dict[str, int]


class VersionReport(TypedDict):
    label: str
    is_default: bool
    commit_hash: str | None
    created_at: str
    checked_at: str | None
    files: int


class SourceReport(TypedDict):
    name: str
    kind: str
    origin: str
    needs_login: bool
    documents: int
    snapshots: list[VersionReport]


class CrawlOverview(TypedDict):
    crawl_id: int
    kind: str
    source: str
    start_url: str
    scope: str | None
    status: str
    stop_reason: str | None
    error: str | None
    started_at: str
    finished_at: str | None
    pages_crawled: int
    pages_failed: int
    pending_links: int
    rounds: int
    # These come with a query.
    query: NotRequired[str]
    strategy: NotRequired[str | None]
    is_sufficient: NotRequired[bool]
    confidence: NotRequired[float]
    coverage: NotRequired[float]
    consistency: NotRequired[float]
    saturation: NotRequired[float]
    unseen_terms: NotRequired[list[str]]


class Failure(TypedDict):
    url: str
    error: str | None


class SkippedLinks(TypedDict):
    count: int
    example: str


class CrawlOutcomes(TypedDict):
    failures: list[Failure]
    skipped: dict[str, SkippedLinks]
    changes: dict[str, int]
    # How many secrets were masked, by URL.
    masked: dict[str, int]


class CrawlSummary(CrawlOverview, CrawlOutcomes):
    passages: NotRequired[list[Passage]]
    continue_with: str | None


class RoundReport(TypedDict):
    number: int
    pages: int
    confidence: float | None
    coverage: float | None
    consistency: float | None
    saturation: float | None
    committed_at: str


class TermReport(TypedDict):
    term: str
    tf: int
    df: int


class PageReport(TypedDict):
    url: str
    round: int
    outcome: str
    new_terms: int | None
    chosen_because: str | None


class CrawlDetails(TypedDict, total=False):
    config: dict[str, Any]
    query_terms: dict[str, int]
    top_terms: list[TermReport]
    pages: list[PageReport]
    strategy_details: dict[str, Any]


class CrawlReport(CrawlSummary, CrawlDetails):
    round_history: list[RoundReport]


class StatusReport(TypedDict):
    sources: list[SourceReport]
    crawls: list[CrawlOverview]
    newest_crawl: NotRequired[CrawlReport]


class RefreshOutcome(TypedDict):
    source: str
    kind: str
    # finished, failed or skipped
    status: str
    reason: NotRequired[str]
    error: NotRequired[str]


class TreeRefresh(RefreshOutcome, SnapshotReport):
    pass


RefreshReport = CrawlSummary | TreeRefresh | RefreshOutcome


class HistoryReport(TypedDict):
    """What a `.db` export holds beyond its current documents."""

    other_versions: int
    earlier_pages: int


class ExportReport(TypedDict):
    path: str
    format: str
    documents: int
    bytes: int
    history: HistoryReport


class ImportReport(TypedDict):
    format: str
    sources: list[str]
    added: int
    updated: int
    unchanged: int
    crawl_ids: list[int]


class RemoveReport(TypedDict):
    removed: str


class CheckReport(TypedDict):
    ok: bool
    problems: list[str]


class ReindexReport(TypedDict):
    documents: int
    chunks: int
