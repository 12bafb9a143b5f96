import gc
import json
from pathlib import Path

import pytest
from helpers import demo_routes, tree_site

from kbstore import AdaptiveConfig, AdaptiveCrawler, CrawlState, EmbeddingStrategy, StatisticalStrategy, UsageError


async def test_crawling_without_await_while_a_loop_runs_as_in_a_notebook(kb, serve):
    site = serve(demo_routes())
    assert kb.crawl(site.url("/index.html"), max_pages=2, name="demo")["pages_crawled"] == 2
    assert kb.resume(max_pages=3)["pages_crawled"] == 3
    assert kb.digest(site.url("/index.html"), "retry backoff", also=["jitter"], concurrency=1)["passages"]
    with pytest.raises(UsageError, match="no setting named max_page"):
        kb.crawl(site.url(), max_page=2)


async def test_a_crawler_with_no_arguments_leaves_no_file(serve, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    crawler = AdaptiveCrawler()
    await crawler.digest(serve(demo_routes()).url("/index.html"), "retry backoff jitter")
    scores = [each["score"] for each in crawler.get_relevant_content()]
    assert 0 <= scores[-1] < scores[0] <= 1
    del crawler
    gc.collect()
    assert list(Path.cwd().iterdir()) == []


async def test_a_state_file_is_saved_loaded_and_resumed(serve):
    site, options = serve(tree_site(12, 1)), {"min_gain_threshold": 0, "saturation_threshold": 1}
    config = AdaptiveConfig(max_pages=3, save_state=True, state_path="out/state.json", **options)
    state = await AdaptiveCrawler(config=config, strategy=StatisticalStrategy()).digest(site.url(), "zebra")
    assert (state.metrics["depth_reached"], state.summary()["strategy"]) == (2, "statistical")
    assert json.loads(Path("out/state.json").read_text())["metrics"] == state.metrics
    loaded = CrawlState.load("out/state.json")
    assert (loaded.query, loaded.crawl_order) == ("zebra", state.crawl_order)
    site.seen.clear()
    crawler = AdaptiveCrawler(config=AdaptiveConfig(max_pages=5, strategy="statistical", **options))
    resumed = await crawler.digest(site.url(), "zebra", resume_from="out/state.json")
    assert (len(resumed.crawl_order), site.requested()) == (5, ["/p3", "/p4"])


def test_a_strategys_own_arguments_reach_the_config():
    config = AdaptiveCrawler(strategy=EmbeddingStrategy("my/model")).config
    assert (config.strategy, config.embedding_model) == ("embedding", "my/model")
