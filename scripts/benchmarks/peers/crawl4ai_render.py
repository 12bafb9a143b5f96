"""Turns the given pages into Markdown with Crawl4AI's browser mode, four at a time."""

import asyncio
import os
import sys

from playwright.async_api import BrowserType

executable, *urls = sys.argv[1:]
# The pages' outside hosts are not asked.
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
launch = BrowserType.launch


def launch_the_same_browser(self, **options):
    """Crawl4AI has no setting for the browser's path."""
    return launch(self, **options | {"executable_path": executable, "channel": None})


async def main():
    from crawl4ai import AsyncWebCrawler, BrowserConfig, CrawlerRunConfig

    waiting = iter(urls)

    async def work(crawler):
        for url in waiting:
            result = await crawler.arun(url, CrawlerRunConfig(verbose=False))
            assert result.success, result.error_message

    config = BrowserConfig(verbose=False, extra_args=[OFFLINE, "--no-proxy-server"])
    async with AsyncWebCrawler(config=config) as crawler:
        await asyncio.gather(*(work(crawler) for _ in range(4)))


os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
BrowserType.launch = launch_the_same_browser
asyncio.run(main())
