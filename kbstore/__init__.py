"""A knowledge base in one SQLite file."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kbstore.config import AdaptiveConfig as AdaptiveConfig
    from kbstore.config import FetchConfig as FetchConfig
    from kbstore.config import LLMConfig as LLMConfig
    from kbstore.crawl.crawler import AdaptiveCrawler as AdaptiveCrawler
    from kbstore.crawl.state import CrawlState as CrawlState
    from kbstore.crawl.strategies.base import Assessment as Assessment
    from kbstore.crawl.strategies.base import Choice as Choice
    from kbstore.crawl.strategies.base import CrawlStrategy as CrawlStrategy
    from kbstore.errors import FetchError as FetchError
    from kbstore.errors import KbstoreError as KbstoreError
    from kbstore.fetch.messages import Fetcher as Fetcher
    from kbstore.fetch.messages import Request as Request
    from kbstore.fetch.messages import Response as Response
    from kbstore.knowledge_base import KnowledgeBase as KnowledgeBase

__version__ = "0.1.0"

# Names load on first use, so that `ask` and the worker processes do not pay for the crawler's imports.
_HOMES = {
    "AdaptiveConfig": "config",
    "AdaptiveCrawler": "crawl.crawler",
    "Assessment": "crawl.strategies.base",
    "Choice": "crawl.strategies.base",
    "CrawlState": "crawl.state",
    "CrawlStrategy": "crawl.strategies.base",
    "FetchConfig": "config",
    "FetchError": "errors",
    "Fetcher": "fetch.messages",
    "KbstoreError": "errors",
    "KnowledgeBase": "knowledge_base",
    "LLMConfig": "config",
    "Request": "fetch.messages",
    "Response": "fetch.messages",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'kbstore' has no attribute {name!r}")
        return getattr(import_module(f"kbstore.{_HOMES[name]}"), name)
