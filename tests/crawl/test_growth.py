"""What a crawl keeps in memory does not grow with its pages."""

import gc
import tracemalloc
from functools import partial
from pathlib import Path

from helpers import filler, page

import kbstore
from kbstore import KnowledgeBase, Response
from kbstore.core.url_marks import marks_of

ORIGIN = "http://127.0.0.1:1"
OWN_CODE = tracemalloc.Filter(True, str(Path(kbstore.__file__).with_name("*")))
LIMITS = ("round_builder._REMEMBERED_URLS", "traps._REMEMBERED_PAGES", "languages_and_versions._REMEMBERED_PARTS")


class NumberedSite:
    """Each page has a numbered folder, which might be a version or a trap. Unlike `Site`, it keeps no log."""

    def __init__(self, size):
        self.size = size

    async def fetch(self, request):
        name = request.url.removeprefix(ORIGIN).strip("/") or "0"
        if not name.isdecimal():
            return Response(404)
        number = int(name)
        links = [f"/{each}/" for each in range(20 * number + 1, min(20 * number + 21, self.size))]
        return Response(200, {"content-type": "text/html"}, page("A page", filler(number, 8), links).encode())


def objects_held(size, run):
    """How many of those that kbstore has made are alive after the last round."""
    counts = []

    def count(progress):
        if progress.pages == size:
            marks_of.cache_clear()
            gc.collect()
            counts.append(len(tracemalloc.take_snapshot().filter_traces([OWN_CODE]).traces))

    tracemalloc.start()
    try:
        run(fetcher=NumberedSite(size), on_progress=count)
    finally:
        tracemalloc.stop()
    return counts[-1]


def crawled_and_resumed(size):
    with KnowledgeBase(f"{size}.db") as kb:
        return objects_held(size, partial(kb.crawl, ORIGIN)), objects_held(size, kb.resume)


def test_a_larger_crawl_or_its_resume_holds_no_more_objects(monkeypatch):
    for limit in LIMITS:
        monkeypatch.setattr(f"kbstore.crawl.{limit}", 20)
    # The first crawl also imports modules.
    _, small, large = map(crawled_and_resumed, (2, 100, 900))
    # An object for each further page would make 800.
    assert all(more - fewer < 400 for fewer, more in zip(small, large, strict=True)), (small, large)
