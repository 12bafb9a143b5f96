"""The strategies that have a name in `AdaptiveConfig`."""

from kbstore.crawl.strategies.base import CrawlStrategy
from kbstore.crawl.strategies.evidence import EvidenceStrategy
from kbstore.crawl.strategies.statistical import StatisticalStrategy


def built_in_strategy(name: str) -> CrawlStrategy:
    if name == "embedding":
        from kbstore.crawl.strategies.embedding import EmbeddingStrategy

        return EmbeddingStrategy()
    return StatisticalStrategy() if name == "statistical" else EvidenceStrategy()
