"""A knowledge base in one SQLite file."""

from importlib import import_module
from typing import TYPE_CHECKING

# The public names, for type checkers and editors. A test compares them with the table below.
if TYPE_CHECKING:
    from kbstore.core.config import AdaptiveConfig as AdaptiveConfig
    from kbstore.core.config import FetchConfig as FetchConfig
    from kbstore.core.config import LLMConfig as LLMConfig
    from kbstore.core.values import Chunk as Chunk
    from kbstore.core.values import Document as Document
    from kbstore.core.values import Lead as Lead
    from kbstore.core.values import Link as Link
    from kbstore.core.values import Page as Page
    from kbstore.core.values import PartVerdict as PartVerdict
    from kbstore.core.values import SiteMap as SiteMap
    from kbstore.crawl.context import CrawlContext as CrawlContext
    from kbstore.crawl.crawler import AdaptiveCrawler as AdaptiveCrawler
    from kbstore.crawl.loop import Progress as Progress
    from kbstore.crawl.state import CrawlState as CrawlState
    from kbstore.crawl.strategies.base import Assessment as Assessment
    from kbstore.crawl.strategies.base import Choice as Choice
    from kbstore.crawl.strategies.base import CrawlStrategy as CrawlStrategy
    from kbstore.crawl.strategies.embedding import EmbeddingStrategy as EmbeddingStrategy
    from kbstore.crawl.strategies.statistical import StatisticalStrategy as StatisticalStrategy
    from kbstore.errors import ContentError as ContentError
    from kbstore.errors import CrawlError as CrawlError
    from kbstore.errors import FetchError as FetchError
    from kbstore.errors import KbstoreError as KbstoreError
    from kbstore.errors import ModelError as ModelError
    from kbstore.errors import NotFoundError as NotFoundError
    from kbstore.errors import ReaderError as ReaderError
    from kbstore.errors import RefusedError as RefusedError
    from kbstore.errors import StoreError as StoreError
    from kbstore.errors import UsageError as UsageError
    from kbstore.fetch.messages import Fetcher as Fetcher
    from kbstore.fetch.messages import Request as Request
    from kbstore.fetch.messages import Response as Response
    from kbstore.knowledge_base import KnowledgeBase as KnowledgeBase
    from kbstore.reports import *  # noqa: F403

__version__ = "0.3.0"

# Each name is imported on first use, so that `ask` and the worker processes never load the crawler.
_NAMES_BY_MODULE = {
    "core.config": "AdaptiveConfig FetchConfig LLMConfig",
    "core.values": "Chunk Document Lead Link Page PartVerdict SiteMap",
    "crawl.context": "CrawlContext",
    "crawl.crawler": "AdaptiveCrawler",
    "crawl.loop": "Progress",
    "crawl.state": "CrawlState",
    "crawl.strategies.base": "Assessment Choice CrawlStrategy",
    "crawl.strategies.embedding": "EmbeddingStrategy",
    "crawl.strategies.statistical": "StatisticalStrategy",
    "errors": "ContentError CrawlError FetchError KbstoreError ModelError NotFoundError ReaderError RefusedError "
    "StoreError UsageError",
    "fetch.messages": "Fetcher Request Response",
    "knowledge_base": "KnowledgeBase",
    "reports": "Answer ChangesReport CheckReport CrawlDetails CrawlOutcomes CrawlOverview CrawlReport CrawlSummary "
    "DiffReport EmbedReport ExportReport Failure FurtherPlace HistoryReport ImportReport KeptDefault "
    "GrepDocument GrepMatch GrepReport "
    "ApiChange ApiReport ApiSummary ReleaseNotes Upgrade "
    "KeptText LinkReport ListReport OutlineEntry OutlineReport OutsideLead PageReport Passage ReadReport "
    "RefreshOutcome RefreshReport ReindexReport RemoveReport RoundReport SkippedFile SkippedLinks "
    "SnapshotReport SourceChanges SourceReport StatusReport SyncOutcome SyncReport TermReport TextReport "
    "InitReport LockReport TreeRefresh VersionReport",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

# A type checker that saw `__getattr__` would accept any misspelt name.
if not TYPE_CHECKING:
    __all__ = list(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'kbstore' has no attribute {name!r}")
        return getattr(import_module(f"kbstore.{_MODULE_OF[name]}"), name)
