"""What commands report: the values that `KnowledgeBase` returns, and that `--json` prints."""

from typing import Any, Literal, NotRequired, TypedDict

from kbstore.core.content import Kind, Status
from kbstore.core.values import PartVerdict

Verdict = Literal["answered", "related", "not_found"]
Change = Literal["removed", "changed", "moved", "added"]


class Passage(TypedDict):
    """Quoted text, with where it comes from."""

    kind: Kind
    text: str
    # The part of it that most likely answers. If excerpts were asked for, `text` is this too.
    excerpt: str
    score: float
    source: str
    version: str
    location: str
    title: str
    heading: str
    # What the document says of itself, if it is not current.
    status: NotRequired[Status]
    # Code has the first two of these, and a tree's document has the third.
    start_line: NotRequired[int]
    end_line: NotRequired[int]
    line: NotRequired[int]
    # The page, slide or sheet that holds that line, as it follows `#` in a citation.
    anchor: NotRequired[str]
    truncated: NotRequired[bool]
    # With `explain`: what each feature adds to the score.
    parts: NotRequired[dict[str, float]]
    # With `highlight` on `/ask`: the words of the text that match the query.
    matches: NotRequired[list[str]]


class FurtherPlace(TypedDict):
    """A matching place for which the reply had no room."""

    source: str
    version: str
    location: str
    heading: str
    status: NotRequired[Status]
    line: NotRequired[int]
    anchor: NotRequired[str]


class Upgrade(TypedDict):
    """The two versions that a question asks about, each as `NAME@LABEL`."""

    old: str
    new: str
    # Those of the two that are not stored.
    missing: list[str]
    # The command that compares them, or else the commands that store the missing ones where that is known.
    commands: list[str]
    # Whether a stored changelog tells of the releases between them.
    has_changelog: bool


class Answer(TypedDict):
    """The result of a search, which every interface prints. Code and documents share one list, best first."""

    verdict: Verdict
    confidence: float
    passages: list[Passage]
    further: list[FurtherPlace]
    # The question's distinctive words that no searched passage holds.
    missing_words: list[str]
    # The same for the names in the other wordings, unless the question is answered.
    missing_guesses: NotRequired[list[str]]
    # The question's names that the best passages say nothing about, if any. Then the verdict is never `answered`.
    uncovered_names: NotRequired[list[str]]
    # For a question about what changed in a library.
    upgrade: NotRequired[Upgrade]
    # With a language model: the other wordings that it wrote, or why there are none.
    wordings: NotRequired[list[str]]
    warning: NotRequired[str]


class SkippedFile(TypedDict):
    path: str
    reason: str


class SnapshotReport(TypedDict):
    source: str
    label: str
    # The label of the version that is now searched by default.
    default: str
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


class TextReport(TypedDict):
    source: str
    location: str
    # How many secrets were masked in it.
    masked: int


class VersionReport(TypedDict):
    label: str
    is_default: bool
    commit_hash: str | None
    created_at: str
    checked_at: str | None
    files: int


class SourceReport(TypedDict):
    name: str
    description: str | None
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
    # Where there are any: the other wordings, the subjects that the query compares, and a language model's failure.
    wordings: NotRequired[list[str]]
    parts: NotRequired[list[PartVerdict]]
    warning: NotRequired[str]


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


class OutsideLead(TypedDict):
    """A link out of scope that looks better than any within it."""

    url: str
    text: str
    follow_with: str


class CrawlSummary(CrawlOverview, CrawlOutcomes):
    outside_lead: NotRequired[OutsideLead]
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


class KeptDefault(TypedDict):
    """A source whose default version stays, though the imported file has another."""

    source: str
    default: str
    # The label that theirs has here.
    theirs: str


class KeptText(TypedDict):
    """A text of your own that stays, since the imported copy differs and is not known to be newer."""

    source: str
    location: str


class ImportReport(TypedDict):
    format: str
    sources: list[str]
    added: int
    updated: int
    unchanged: int
    crawl_ids: list[int]
    kept_defaults: list[KeptDefault]
    kept_texts: list[KeptText]


class RemoveReport(TypedDict):
    removed: str


class CheckReport(TypedDict):
    ok: bool
    problems: list[str]


class EmbedReport(TypedDict):
    model: str
    embedded: int


class ReindexReport(TypedDict):
    documents: int
    chunks: int


class LinkReport(TypedDict):
    text: str
    location: str


class ReadReport(TypedDict):
    location: str
    source: str
    version: str
    title: str
    text: str
    start_line: int
    end_line: int
    offset: int
    # Where the document goes on, or None at its end.
    next_offset: int | None
    total_chars: int
    # Whether `max_chars` cut off a part of what was asked for.
    truncated: bool
    links: list[LinkReport]
    links_left_out: int
    status: NotRequired[Status]
    # Says that a traceback's line does not fit this version.
    warning: NotRequired[str]


class GrepMatch(TypedDict):
    source: str
    version: str
    location: str
    kind: Kind
    line: int
    # The whole line, or for a long one the part around the match, with `…` at each cut.
    text: str
    # The headings or definitions that enclose it, and the nearest anchor if there is one.
    heading: str
    anchor: str
    # With `context`: the lines on each side.
    before: NotRequired[list[str]]
    after: NotRequired[list[str]]


class GrepDocument(TypedDict):
    source: str
    version: str
    location: str
    # How many of its lines match.
    count: int


class GrepReport(TypedDict):
    matches: list[GrepMatch]
    # Best first. It includes documents for whose lines there was no room.
    documents: list[GrepDocument]
    # These count all matching lines and all documents that have any, listed or not.
    total: int
    files: int
    next_offset: int | None


class OutlineEntry(TypedDict):
    location: str
    title: str
    # How many documents or sections it stands for; its own outline lists them.
    folded: NotRequired[int]
    # These two come with a document or folder, and the rest with a section.
    source: NotRequired[str]
    version: NotRequired[str]
    depth: NotRequired[int]
    start_line: NotRequired[int]
    end_line: NotRequired[int]


class OutlineReport(TypedDict):
    location: str | None
    # These two come with the outline of one document.
    source: NotRequired[str]
    version: NotRequired[str]
    entries: list[OutlineEntry]
    total: int
    next_offset: int | None


class SourceChanges(TypedDict):
    source: str
    kind: str
    # What was compared. `old` is empty where no earlier version is kept.
    old: str
    new: str
    counts: dict[str, int]
    added: list[str]
    changed: list[str]
    removed: list[str]


class ChangesReport(TypedDict):
    sources: list[SourceChanges]
    next_offset: int | None


class ApiChange(TypedDict):
    name: str
    change: Change
    # Its signatures, with None where it has none.
    before: str | None
    after: str | None
    # Where it is defined now, or where it was if it is gone. `source` is `NAME@LABEL`.
    location: str
    source: str
    # Whether code that used it may fail now, and why.
    breaks: bool
    note: str
    # Its other public names.
    also: list[str]
    # Where the project's own code mentions it, as citations.
    used_at: list[str]


class ReleaseNotes(TypedDict):
    """A changelog's section on one release."""

    release: str
    source: str
    location: str
    text: str
    truncated: bool


class ApiSummary(TypedDict):
    old: str
    new: str
    counts: dict[str, int]
    # The files that do not parse, whose names are not compared.
    unread: list[str]
    # Whether a stored changelog tells of the releases between them.
    has_changelog: bool


class ApiReport(TypedDict):
    sources: list[ApiSummary]
    api: list[ApiChange]
    # It comes with the first page.
    changelog: list[ReleaseNotes]
    next_offset: int | None


class DiffReport(TypedDict):
    location: str
    source: str
    old: str
    new: str
    diff: str
    next_offset: int | None
    total_chars: int


class SyncOutcome(TypedDict):
    source: str
    # None for a source that failed before it had one.
    version: str | None
    address: str
    # The lock file that it came from, as the list names it.
    lock: str | None
    # finished; incomplete, if some pages or files could not be read; failed; skipped, for a dependency that is not
    # from your index; or in a dry run, planned
    status: str
    # added, resumed or refreshed
    action: str | None
    # The version that a lock file has just moved on from, which is kept.
    previous: str | None
    changes: dict[str, int]
    problems: list[str]
    # How many secrets were masked, by path or URL.
    masked: dict[str, int]
    # A tree's files, and a site's links by reason.
    skipped: list[SkippedFile]
    skipped_links: dict[str, SkippedLinks]


class SyncReport(TypedDict):
    ok: bool
    dry_run: bool
    sources: list[SyncOutcome]
    notes: list[str]
    unlisted: list[str]
    removed: list[str]
    # Why nothing was removed, though pruning was asked for.
    not_pruned_because: list[str]


class LockReport(TypedDict):
    path: str
    dependencies: int


class InitReport(TypedDict):
    path: str
    # The name of the source that holds the project's own files.
    source: str
    locks: list[LockReport]
    notes: list[str]
    sync_command: str
    # What to add to .gitignore, and to an agent's configuration as a command or as JSON.
    gitignore: list[str]
    mcp_command: str
    mcp_config: dict[str, Any]


class ListReport(TypedDict):
    path: str
    sources: int
    left_out: list[str]
