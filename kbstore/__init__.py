"""A knowledge base in one SQLite file."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kbstore.core.config import AdaptiveConfig as AdaptiveConfig
    from kbstore.core.config import FetchConfig as FetchConfig
    from kbstore.core.config import LLMConfig as LLMConfig
    from kbstore.core.values import Chunk as Chunk
    from kbstore.core.values import Document as Document
    from kbstore.core.values import Lead as Lead
    from kbstore.core.values import Link as Link
    from kbstore.core.values import Page as Page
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
    from kbstore.reports import Passage as Passage

__version__ = "0.1.0"

# Names load on first use, so that `ask` and the worker processes do not pay for the crawler's imports.
_NAMES = {
    "core.config": "AdaptiveConfig FetchConfig LLMConfig",
    "crawl.context": "CrawlContext",
    "crawl.crawler": "AdaptiveCrawler",
    "crawl.loop": "Progress",
    "crawl.state": "CrawlState",
    "crawl.strategies.base": "Assessment Choice CrawlStrategy",
    "crawl.strategies.embedding": "EmbeddingStrategy",
    "crawl.strategies.statistical": "StatisticalStrategy",
    "errors": "ContentError CrawlError FetchError KbstoreError ModelError NotFoundError "
    "ReaderError RefusedError StoreError UsageError",
    "fetch.messages": "Fetcher Request Response",
    "knowledge_base": "KnowledgeBase",
    "core.values": "Chunk Document Lead Link Page SiteMap",
    "reports": "Passage",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'kbstore' has no attribute {name!r}")
        return getattr(import_module(f"kbstore.{_HOMES[name]}"), name)
