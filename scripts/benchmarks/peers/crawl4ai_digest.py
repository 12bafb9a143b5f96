"""Runs one digest with Crawl4AI's defaults, in its HTTP mode, and writes the outcome as JSON."""

import asyncio
import json
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

url, query, outcome_file = sys.argv[1:]


def stay_on_the_site(event, arguments):
    """Crawl4AI takes every port of a host for the same site, and documentation is full of links to localhost."""
    if event == "socket.connect" and tuple(arguments[1][:2]) != ("127.0.0.1", urlsplit(url).port):
        raise OSError("not the site")
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError("not the site")


async def main():
    from crawl4ai import AdaptiveCrawler, AsyncWebCrawler
    from crawl4ai.async_crawler_strategy import AsyncHTTPCrawlerStrategy

    class WithoutXmlPrologue(AsyncHTTPCrawlerStrategy):
        async def crawl(self, *arguments, **options):
            response = await super().crawl(*arguments, **options)
            if response.html.startswith("<?xml"):
                response.html = response.html.partition("?>")[2]
            return response

    async with AsyncWebCrawler(crawler_strategy=WithoutXmlPrologue()) as web:
        crawler = AdaptiveCrawler(web)
        started = time.perf_counter()
        state = await crawler.digest(url, query)
        seconds = time.perf_counter() - started
    pages = {page.url: str(page.markdown) for page in state.knowledge_base}
    Path(outcome_file).write_text(json.dumps([seconds, bool(crawler.is_sufficient), pages]))


sys.addaudithook(stay_on_the_site)
asyncio.run(main())
