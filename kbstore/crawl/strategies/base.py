"""The interface between the crawl loop and a strategy."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kbstore.core.values import Link, Page, PartVerdict
from kbstore.crawl.context import CrawlContext

# A strategy need rank no more links than this, or than a round takes.
RANKED_LINKS = 30


class Choice(NamedTuple):
    url: str
    score: float
    reason: str = ""


@dataclass(slots=True)
class Assessment:
    confidence: float
    is_sufficient: bool = False
    coverage: float = 0.0
    consistency: float = 0.0
    saturation: float = 0.0
    # The passage behind the verdict: a page's URL, and the position of one of its chunks.
    support: tuple[str, int] | None = None
    # Any JSON, for `status --detailed`.
    details: dict[str, Any] = field(default_factory=dict)
    # The passages to show, each as a URL, a position and a score. If there are none, the crawl's pages are searched.
    shown: list[tuple[str, int, float]] = field(default_factory=list)
    parts: list[PartVerdict] = field(default_factory=list)
    # Whether more pages might help, and a link out of scope that looks better than any within it.
    has_promise: bool = True
    outside_lead: Link | None = None


class CrawlStrategy(ABC):
    """Each round the loop calls `take_in`, `rank_links`, `assess` and `stop_reason`, in that order.

    A resumed crawl calls `start` and then gives `take_in` its stored pages, in their order. So a strategy that
    derives its state from pages, and keeps anything else with `context.remember`, survives a crash.
    """

    context: CrawlContext

    @property
    def name(self) -> str:
        return type(self).__name__

    async def start(self, context: CrawlContext) -> None:
        """Begin a crawl, and forget any earlier one."""
        self.context = context

    def prepare(self, page: Page) -> None:  # noqa: B027
        """Work ahead on a page while its round is being read. The page may not be stored, and a resume skips this."""

    async def take_in(self, pages: Sequence[Page]) -> None:  # noqa: B027
        """Learn from newly stored pages."""

    @abstractmethod
    async def rank_links(self, pending: Mapping[str, Link]) -> list[Choice]:
        """Return the best links, best first. They may include a URL that no page has linked."""

    @abstractmethod
    async def assess(self) -> Assessment: ...

    def stop_reason(self, assessment: Assessment, ranked: Sequence[Choice]) -> str | None:
        """Say why to stop, or return None. The loop itself stops at the budgets, and when no link is ranked."""
        return "confident" if assessment.is_sufficient else None

    def _ranking_size(self) -> int:
        return max(RANKED_LINKS, self.context.config.top_k_links)
