"""The Python names that users rely on."""

import subprocess
import sys

import pytest
from helpers import ROOT, demo_routes, page, tree_site

import kbstore
from kbstore import (
    AdaptiveConfig,
    AdaptiveCrawler,
    Assessment,
    Choice,
    CrawlStrategy,
    FetchConfig,
    KnowledgeBase,
    LLMConfig,
    Response,
    errors,
)


def test_the_public_names():
    assert sorted(kbstore.__all__) == sorted(
        """KnowledgeBase AdaptiveCrawler AdaptiveConfig CrawlState CrawlStrategy LLMConfig FetchConfig Assessment Choice
        Fetcher Request Response CrawlContext Progress Page Document Chunk Link Lead SiteMap Passage
            StatisticalStrategy EmbeddingStrategy""".split()
        + [name for name, value in vars(errors).items() if isinstance(value, type) and issubclass(value, Exception)]
    )
    assert all(getattr(kbstore, name).__name__ == name for name in kbstore.__all__)


def test_ask_imports_nothing_heavy(kb):
    kb.snapshot(ROOT / "scripts" / "demo-site")
    heavy = "{'aiohttp', 'alembic', 'playwright', 'rich', 'mcp', 'onnxruntime', 'selectolax'}"
    ask = "from kbstore.cli import cli; cli(['ask', 'retry'], standalone_mode=False)"
    script = f"import sys; {ask}; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


@pytest.mark.parametrize(
    "settings",
    [
        {"coverage_weight": 0.5},
        {"novelty_weight": 0},
        {"max_pages": 0},
        {"strategy": "x"},
        {"confidence_threshold": "a"},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        AdaptiveConfig(**settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"headers": ["Accept: text/html"]},
        {"headers": {"X-Key": None}},
        {"include": None},
        {"exclude": [1]},
        {"selector": 5},
        {"user_agent": None},
        {"ignore_robots": "false"},
    ],
)
def test_a_setting_of_the_wrong_type_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        FetchConfig(**settings)


def test_endpoint_tokens(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "usual")
    monkeypatch.setenv("MINE", "named")
    tokens = [LLMConfig("openai/m", token).token() for token in (None, "env:MINE", "literal")]
    assert tokens == ["usual", "named", "literal"]
    assert LLMConfig("other/m", base_url="http://localhost:1").token() is None
    assert "literal" not in repr(LLMConfig("openai/m", "literal"))


async def test_the_crawler_and_its_state(serve, kb, capsys):
    site = serve(demo_routes())
    crawler = AdaptiveCrawler(kb, AdaptiveConfig(top_k_links=1))
    assert (crawler.state, crawler.confidence, crawler.is_sufficient) == (None, 0, False)
    blank = crawler.coverage_stats
    state = await crawler.digest(site.url("/index.html"), "retry backoff jitter")
    order = [site.url("/index.html"), site.url("/retries.html")]
    assert (state.crawl_order, state.crawled_urls, state.query) == (order, set(order), "retry backoff jitter")
    assert crawler.is_sufficient
    assert crawler.confidence == state.metrics["confidence"] >= 0.7
    assert (state.term_frequencies["jitter"], state.document_frequencies["backoff"]) == (1, 2)
    stats = crawler.coverage_stats
    assert stats.keys() == blank.keys()
    assert stats["unique_terms"] == sum(state.new_terms_history)
    assert stats["total_content_length"] == sum(len(each.content) for each in state.knowledge_base)
    assert stats["pending_links"] == len(state.pending_links) == 3
    [best] = crawler.get_relevant_content(top_k=1)
    assert (best["url"], best["index"], best["content"]) == (order[1], 1, state.knowledge_base[1].content)
    crawler.print_stats(detailed=True)
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("Query terms", "Top terms", "Rounds", 'linked as "Retry and backoff"'))

    crawler.export_knowledge_base("pages.jsonl")
    with KnowledgeBase("other.db") as other:
        second = AdaptiveCrawler(other)
        await second.digest(serve({"/": page("Unrelated")}).url(), "retry backoff jitter")
        assert not second.is_sufficient
        await second.import_knowledge_base("pages.jsonl")
        assert (second.is_sufficient, second.coverage_stats["pages_crawled"]) == (True, 3)
        assert other.check()["ok"]


class LastLinkFirst(CrawlStrategy):
    async def start(self, context):
        await super().start(context)
        self.pages = 0

    async def take_in(self, pages):
        self.pages += len(pages)

    async def rank_links(self, pending):
        return [Choice(url, 1.0, "last") for url in sorted(pending, reverse=True)]

    async def assess(self):
        return Assessment(self.pages / 5, is_sufficient=self.pages >= 5)


async def test_a_custom_strategy_and_fetcher(kb):
    routes = tree_site(30)

    class FromMemory:
        async def fetch(self, request):
            path = request.url.removeprefix("http://site.invalid")
            if path == "/p3":
                raise RuntimeError("my own bug")
            html = routes.get(path)
            return Response(200, {"Content-Type": "text/html"}, html.encode()) if html else Response(404)

    first = await AdaptiveCrawler(kb, AdaptiveConfig(max_pages=2), LastLinkFirst(), FromMemory()).digest(
        "http://site.invalid", "x"
    )
    with pytest.raises(ValueError, match="custom strategy LastLinkFirst"):
        await AdaptiveCrawler(kb).resume()
    crawler = AdaptiveCrawler(kb, AdaptiveConfig(), LastLinkFirst(), FromMemory())
    state = await crawler.digest("http://site.invalid", "x", resume_from=first.crawl_id)
    assert (state.crawl_order[1], state.stop_reason) == ("http://site.invalid/p4", "confident")
    assert state.summary()["failures"] == [{"url": "http://site.invalid/p3", "error": "RuntimeError: my own bug"}]
