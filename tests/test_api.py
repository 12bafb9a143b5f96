"""The Python names that users rely on."""

import subprocess
import sys
from pathlib import Path
from typing import get_type_hints, is_typeddict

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
    StatisticalStrategy,
    UsageError,
    errors,
    reports,
)
from kbstore.core.keywords import AskOptions, DigestOptions, RefreshOptions


def test_the_public_names():
    names = """KnowledgeBase AdaptiveCrawler AdaptiveConfig CrawlState CrawlStrategy LLMConfig FetchConfig Assessment
    Choice Fetcher Request Response CrawlContext Progress Page Document Chunk Link Lead SiteMap Passage Answer
    FurtherPlace StatisticalStrategy EmbeddingStrategy RefreshReport""".split()
    names += [name for name, value in vars(errors).items() if isinstance(value, type) and issubclass(value, Exception)]
    names += [name for name, value in vars(reports).items() if is_typeddict(value)]
    assert set(kbstore.__all__) == set(names)
    assert all(getattr(kbstore, name).__name__ == name for name in set(names) - {"RefreshReport"})
    assert kbstore.RefreshReport is reports.RefreshReport
    assert not hasattr(kbstore, "KnowledgeBass")


def test_the_typed_keywords_match_the_configs():
    adaptive, fetch = get_type_hints(AdaptiveConfig), get_type_hints(FetchConfig)
    fields = {name: kind for name, kind in (adaptive | fetch).items() if name not in ("strategy", "_PRIVATE")}
    assert get_type_hints(DigestOptions) == fields
    assert get_type_hints(RefreshOptions).keys() == {*vars(FetchConfig()), "max_depth"}
    of_answer, of_ask = get_type_hints(KnowledgeBase.answer), get_type_hints(KnowledgeBase.ask)
    assert get_type_hints(AskOptions) == {name: kind for name, kind in of_answer.items() if name not in of_ask}


USERS_PROGRAM = """
from typing import assert_type
from kbstore import AdaptiveCrawler, Answer, CrawlSummary, KnowledgeBase, StatisticalStrategy
from kbstore import KnowledgeBass  # wrong

kb = KnowledgeBase()
assert_type(kb.answer("q"), Answer)
assert_type(kb.crawl("u", max_pages=3, exclude=["/a"], headers={"A": "b"}), CrawlSummary)
kb.digest("u", "q", strategy=StatisticalStrategy(), top_k_links=2)
kb.resume(strategy="statistical", max_pages=None)
kb.refresh(force=True, delay=1)
kb.ask("q", max_results=3)
kb.crawl("u", max_page=3)  # wrong
kb.crawl("u", top_k_links=3)  # wrong
kb.digest("u", "q", max_pages="3")  # wrong
kb.resume(fetcher=3)  # wrong
kb.refresh(max_pages=3)  # wrong
kb.ask("q", max_result=3)  # wrong
resuming = AdaptiveCrawler().resume(delay="1")  # wrong
"""


def test_a_type_checker_sees_every_name_and_finds_exactly_the_wrong_calls(monkeypatch):
    Path("program.py").write_text(f"{USERS_PROGRAM}from kbstore import {', '.join(kbstore.__all__)}\n")
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    # Other installed packages are left unread, which saves most of the time.
    options = ["--strict", "--follow-imports=silent", "--no-site-packages", "--cache-dir=cache"]
    done = subprocess.run([sys.executable, "-m", "mypy", *options, "program.py"], capture_output=True, text=True)
    found = {int(line.split(":")[1]) for line in done.stdout.splitlines() if ": error:" in line}
    assert found == {at for at, line in enumerate(USERS_PROGRAM.split("\n"), 1) if line.endswith("wrong")}, done.stdout


def test_importing_the_package_loads_none_of_its_modules():
    script = "import sys, kbstore; print([name for name in sys.modules if name.startswith('kbstore.')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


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


def test_the_facade_takes_a_strategy_and_a_fetcher(kb):
    routes, url = tree_site(30), "http://site.invalid/"

    class FromMemory:
        async def fetch(self, request):
            html = routes.get(request.url.removeprefix("http://site.invalid"))
            return Response(200, {"Content-Type": "text/html"}, html.encode()) if html else Response(404)

    own = {"strategy": LastLinkFirst(), "fetcher": FromMemory()}
    first = kb.digest(url, "x", max_pages=2, **own)
    assert (first["strategy"], first["pages_crawled"]) == ("LastLinkFirst", 2)
    assert kb.resume(max_pages=9, **own)["stop_reason"] == "confident"
    for given, name in ((StatisticalStrategy(), "statistical"), ("evidence", "evidence")):
        assert kb.resume(first["crawl_id"], strategy=given, fetcher=FromMemory())["strategy"] == name
    assert kb.crawl(url, fetcher=FromMemory())["pages_crawled"] == 30
    with pytest.raises(UsageError, match="strategy must be one of"):
        kb.digest(url, "x", strategy=LastLinkFirst)
