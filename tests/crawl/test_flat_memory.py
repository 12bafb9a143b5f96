"""What a crawl keeps in memory does not grow with its pages."""

import gc
import sys
from asyncio import AbstractEventLoop
from functools import partial
from types import FunctionType, ModuleType

from helpers import filler, page

from kbstore import KnowledgeBase
from kbstore.crawl.loop import CrawlLoop
from kbstore.store.database import Database

LIMITS = (
    "round_builder._REMEMBERED_URLS",
    "traps._REMEMBERED_PAGES",
    "languages_and_versions._REMEMBERED_PARTS",
    "loop._WINDOW",
)
# These lead to the rest of the process, with its caches.
NOT_ITS_OWN = (type, ModuleType, FunctionType, AbstractEventLoop, Database)


def numbered_site(size):
    """Each page has a numbered folder, which might be a version or a trap, and leads to one new page."""
    paths = ["/", *(f"/{n}/" for n in range(1, size))]
    links = [paths[1:21], *([path] for path in paths[21:]), *[[]] * 20]
    return {path: page("A page", filler(n, 8), links[n]) for n, path in enumerate(paths)}


def size_of(root):
    sizes, waiting = {}, [root]
    while waiting:
        if id(each := waiting.pop()) not in sizes and not isinstance(each, NOT_ITS_OWN):
            sizes[id(each)] = sys.getsizeof(each)
            waiting += gc.get_referents(each)
    return sum(sizes.values())


def bytes_held(run, pages):
    """By the loop and all of its parts, once it has all the pages."""
    held = []

    def measure(progress):
        if progress.pages == pages:
            [loop] = (each for each in gc.get_objects() if type(each) is CrawlLoop and each._on_progress is measure)
            held.append(size_of(loop))

    run(on_progress=measure)
    return held[-1]


def test_a_larger_crawl_or_its_resume_holds_no_more(serve, monkeypatch):
    for limit in LIMITS:
        monkeypatch.setattr(f"kbstore.crawl.{limit}", 20)
    monkeypatch.setattr("kbstore.fetch.window._REMEMBERED_REPLIES", 20)

    def crawled_and_resumed(size):
        with KnowledgeBase(f"{size}.db") as kb:
            # A longer crawl would otherwise open more connections.
            crawl = partial(kb.crawl, serve(numbered_site(size)).url(), concurrency=2)
            return bytes_held(crawl, size), bytes_held(kb.resume, size)

    for small, large in zip(crawled_and_resumed(50), crawled_and_resumed(550), strict=True):
        # Less than one short string for each further page.
        assert large - small < 500 * 50
