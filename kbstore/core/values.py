"""The values that pass between layers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple, Self, TypedDict

from kbstore.core.content import Kind, Status

HEADING_SEPARATOR = " > "
# Stands for the part of a section that comes before a passage.
GAP = "[…]"
# A chunk with this percentage of link text is a menu or a list of links.
LINK_LIST_SHARE = 50
# A page's only map hint, if its generator is known to write no maps.
NO_MAPS = "none"
SHOWN_PASSAGES = 5
REUSE_WINDOW = timedelta(days=1)


def timestamp(moment: datetime | None = None) -> str:
    """ISO 8601 in UTC at a fixed width, so that times sort as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def is_recent(time: str) -> bool:
    now = datetime.now(UTC)
    return timestamp(now - REUSE_WINDOW) < time <= timestamp(now)


class Chunk(NamedTuple):
    heading: str
    text: str
    anchor: str
    start_line: int
    # Words that the index's tokenizer cannot see for itself: identifier parts, CJK bigrams and other languages' roots.
    # If the chunk starts within a table, the lines of that table's header come before them.
    extra_terms: str
    # How much of the text is link text, in percent.
    link_share: int
    digest: int
    # A paragraph that most pages of its site repeat. It belongs to no section.
    is_boilerplate: bool = False

    @property
    def table_header(self) -> str:
        return header_in(self.extra_terms)


def header_in(extra_terms: str) -> str:
    return extra_terms[: extra_terms.rfind("\n") + 1]


class StoredChunk(NamedTuple):
    id: int
    kind: Kind
    start_line: int
    link_share: int
    digest: int
    anchor: str
    heading: str
    text: str
    is_boilerplate: bool = False
    # The header of the table within which it starts.
    table_header: str = ""


def navigation_share(chunk: Chunk | StoredChunk) -> int:
    """The percentage of a chunk that is not content of its own: its link text, or all of it if it is boilerplate."""
    return 100 if chunk.is_boilerplate else chunk.link_share


@dataclass(slots=True)
class Document:
    """A reader's content, with the chunks derived from it. Joined, they are exactly its text."""

    kind: Kind
    title: str
    chunks: list[Chunk]
    # Of the whole content, and of the text alone.
    digest: str
    text_digest: int
    packed: bytes = field(repr=False)
    # How many secrets were masked in it.
    masked: int = 0
    status: Status | None = None
    # The parts that its reader left out, as in `Parsed`. They are reported, and not stored.
    unread: Mapping[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "".join(chunk.text for chunk in self.chunks)


class Link(NamedTuple):
    url: str
    text: str = ""
    context: str = ""


def pack_links(links: list[Link]) -> str:
    return json.dumps(links, ensure_ascii=False, separators=(",", ":"))


def unpack_links(packed: str) -> list[Link]:
    return list(map(Link._make, json.loads(packed)))


@dataclass(kw_only=True)
class PageFacts:
    """What a page says apart from its content."""

    # All that it leads to, menus included.
    packed_links: str = "[]"
    description: str = ""
    # Addresses of site maps that the page gives away, such as a Sphinx search index.
    map_hints: list[str] = field(default_factory=list)
    robots: str = ""
    # Why the page is not to be stored: `noindex`, `file_type`, or `unselected` if the selector matched nothing.
    left_out: str | None = None
    asks_for_password: bool = False
    redirect: str | None = None
    is_shell: bool = False
    # As the page declares them. Languages are in lower case, as `pt-br`; `alternates` gives the URL for each.
    language: str = ""
    version: str = ""
    canonical: str | None = None
    alternates: dict[str, str] = field(default_factory=dict)


@dataclass
class Page(PageFacts):
    """What was read from one URL."""

    url: str
    document: Document
    # The format and version of the reader that made it.
    reader: str = ""

    @property
    def links(self) -> list[Link]:
        return unpack_links(self.packed_links)

    @property
    def content(self) -> str:
        return self.document.text


@dataclass
class SiteMap:
    """What a site says about its own pages. Numbers are positions in `urls`."""

    urls: list[str] = field(default_factory=list)
    # A page's name or that of something on it, and on a second line perhaps a description.
    labels: list[tuple[int, str]] = field(default_factory=list)
    pages_by_term: dict[str, list[int]] = field(default_factory=dict)
    child_maps: list[str] = field(default_factory=list)
    # Further maps, each of the names that start with one letter.
    maps_by_initial: dict[str, str] = field(default_factory=dict)
    # Where the folders that the site's other maps name really lie.
    moved_folders: dict[str, str] = field(default_factory=dict)
    # A script draws it as the site's menu.
    is_menu: bool = False
    # It is a page that lists others, and so need not be read again as a page.
    is_contents: bool = False


class Attempt(NamedTuple):
    url: str
    status: int | None
    error: str | None
    elapsed_ms: int
    fetched_at: str


class Validators(NamedTuple):
    etag: str | None = None
    last_modified: str | None = None


class KnownPage(NamedTuple):
    """What an earlier request for a URL, under the same settings, has left in the file."""

    is_fresh: bool
    validators: Validators
    redirect: str | None


# A page that is stored, but must be fetched whole again.
UNUSABLE = KnownPage(False, Validators(), None)


class Redirect(NamedTuple):
    url: str
    target: str
    is_permanent: bool
    validators: Validators


@dataclass(slots=True)
class Visit:
    """Everything that came of following one link. `url` is where its redirects ended."""

    requested: str
    url: str
    # `reused` needed no request, `unchanged` got a 304, and `offline` says nothing about the page itself.
    outcome: Literal["fetched", "unchanged", "reused", "gone", "failed", "skipped", "offline"] = "failed"
    reason: str = ""
    page: Page | None = None
    site_map: SiteMap | None = None
    validators: Validators = field(default_factory=Validators)
    redirects: list[Redirect] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)


class Lead(NamedTuple):
    """A row of a crawl's frontier."""

    url: str
    depth: int
    anchor_text: str = ""
    state: str = "pending"
    reason: str | None = None
    score: float = 0.0
    is_map: bool = False

    def with_refusal(self, refusal: str | None) -> "Lead":
        """The lead as skipped for that reason, or with None as pending."""
        return self._replace(state="skipped" if refusal else "pending", reason=refusal)


class PassageRef(NamedTuple):
    """Names a passage by its page's text, so that it stays true when the page changes or is cut anew."""

    url: str
    text_digest: int
    offset: int


class PartVerdict(TypedDict):
    """For one of the subjects that a question compares."""

    question: str
    is_sufficient: bool
    confidence: float
    # The page of its best passage.
    url: str | None


@dataclass
class CrawlVerdict:
    """A strategy's last assessment, as it is stored."""

    confidence: float = 0.0
    is_sufficient: bool = False
    coverage: float = 0.0
    consistency: float = 0.0
    saturation: float = 0.0
    support: PassageRef | None = None
    # Any JSON, from the strategy.
    details: dict[str, Any] = field(default_factory=dict)
    # On how many pages each of the query's words occurs.
    query_terms: dict[str, int] = field(default_factory=dict)
    # The passages that were judged, with their scores.
    shown: list[tuple[PassageRef, float]] = field(default_factory=list)
    parts: list[PartVerdict] = field(default_factory=list)
    has_promise: bool = True
    outside_lead: Link | None = None
    # The other wordings that were given or written, and why a language model wrote none.
    wordings: list[str] = field(default_factory=list)
    warning: str | None = None

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        saved["support"] = saved["support"] and PassageRef(*saved["support"])
        saved["shown"] = [(PassageRef(*place), float(score)) for place, score in saved.get("shown", ())]
        saved["outside_lead"] = Link(*saved["outside_lead"]) if saved.get("outside_lead") else None
        return cls(**saved)
