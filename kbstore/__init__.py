"""A knowledge base in one SQLite file."""

import ast
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

# The public names. Each is imported on first use, so that `ask` and the worker processes never load the crawler.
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
    from kbstore.reports import Answer as Answer
    from kbstore.reports import ChangesReport as ChangesReport
    from kbstore.reports import CheckReport as CheckReport
    from kbstore.reports import CrawlDetails as CrawlDetails
    from kbstore.reports import CrawlOutcomes as CrawlOutcomes
    from kbstore.reports import CrawlOverview as CrawlOverview
    from kbstore.reports import CrawlReport as CrawlReport
    from kbstore.reports import CrawlSummary as CrawlSummary
    from kbstore.reports import DiffReport as DiffReport
    from kbstore.reports import EmbedReport as EmbedReport
    from kbstore.reports import ExportReport as ExportReport
    from kbstore.reports import Failure as Failure
    from kbstore.reports import FurtherPlace as FurtherPlace
    from kbstore.reports import HistoryReport as HistoryReport
    from kbstore.reports import ImportReport as ImportReport
    from kbstore.reports import KeptDefault as KeptDefault
    from kbstore.reports import KeptText as KeptText
    from kbstore.reports import LinkReport as LinkReport
    from kbstore.reports import ListReport as ListReport
    from kbstore.reports import OutlineEntry as OutlineEntry
    from kbstore.reports import OutlineReport as OutlineReport
    from kbstore.reports import OutsideLead as OutsideLead
    from kbstore.reports import PageReport as PageReport
    from kbstore.reports import Passage as Passage
    from kbstore.reports import ReadReport as ReadReport
    from kbstore.reports import RefreshOutcome as RefreshOutcome
    from kbstore.reports import RefreshReport as RefreshReport
    from kbstore.reports import ReindexReport as ReindexReport
    from kbstore.reports import RemoveReport as RemoveReport
    from kbstore.reports import RoundReport as RoundReport
    from kbstore.reports import SkippedFile as SkippedFile
    from kbstore.reports import SkippedLinks as SkippedLinks
    from kbstore.reports import SnapshotReport as SnapshotReport
    from kbstore.reports import SourceChanges as SourceChanges
    from kbstore.reports import SourceReport as SourceReport
    from kbstore.reports import StatusReport as StatusReport
    from kbstore.reports import SyncOutcome as SyncOutcome
    from kbstore.reports import SyncReport as SyncReport
    from kbstore.reports import TermReport as TermReport
    from kbstore.reports import TextReport as TextReport
    from kbstore.reports import TreeRefresh as TreeRefresh
    from kbstore.reports import VersionReport as VersionReport

__version__ = "0.1.0"


@cache
def _modules_by_name() -> dict[str, str]:
    """Read the imports above from this file's source, so that each public name is listed once."""
    tree = ast.parse(Path(__file__).read_bytes())
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    return {alias.name: node.module for node in imports for alias in node.names if alias.asname and node.module}


# A type checker that saw this function would accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return list(_modules_by_name())
        if name not in _modules_by_name():
            raise AttributeError(f"module 'kbstore' has no attribute {name!r}")
        return getattr(import_module(_modules_by_name()[name]), name)
