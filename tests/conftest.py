import gc
import os

import pytest
from helpers import Site
from hypothesis import settings

from kbstore import AdaptiveConfig, AdaptiveCrawler, FetchConfig, KnowledgeBase

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


# The tests of pure code. All others start servers, browsers or processes, and are marked as slow.
PURE = ("core/test_default_version", "core/test_urls", "extract/", "ingest/test_decision", "render/", "search/ranking/")


def pytest_addoption(parser):
    parser.addoption("--firefox", metavar="PATH", help="test the web page in this Firefox, and not in Chromium")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if not item.nodeid.removeprefix("tests/").startswith(PURE) or {"kb", "serve"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - {"KBSTORE_BROWSER", "KBSTORE_NO_SANDBOX"}:
        if name.startswith("KBSTORE_"):
            monkeypatch.delenv(name)
    monkeypatch.setattr("kbstore.fetch.retries.FIRST_BACKOFF", 0.02)


@pytest.fixture(autouse=True)
def thawed_objects():
    """Loading a command freezes all objects, and Hypothesis then warns that nothing refers to its own."""
    gc.unfreeze()


@pytest.fixture
def serve():
    sites = []

    def serve(routes=None, **options):
        sites.append(Site(routes, **options))
        return sites[-1]

    yield serve
    for site in sites:
        site.stop()


@pytest.fixture
def kb(own_folder):
    with KnowledgeBase("kb.db") as kb:
        yield kb


@pytest.fixture
def crawl(kb):
    async def crawl(url, max_pages=None, max_depth=None, **fetch):
        crawler = AdaptiveCrawler(kb, fetch=FetchConfig(**fetch))
        return (await crawler.crawl(url, max_pages=max_pages, max_depth=max_depth)).summary()

    return crawl


@pytest.fixture
def digest(kb):
    async def digest(url, query, **settings):
        crawler = AdaptiveCrawler(kb, AdaptiveConfig.restore({}, settings), fetch=FetchConfig.restore({}, settings))
        return (await crawler.digest(url, query)).report(detailed=True)

    return digest
