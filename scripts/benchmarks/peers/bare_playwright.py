"""Loads the given pages in four tabs, and takes their HTML. It converts and stores nothing."""

import asyncio
import sys

from playwright.async_api import async_playwright

executable, *urls = sys.argv[1:]
# The pages' outside hosts are not asked.
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


async def work(context, waiting):
    page = await context.new_page()
    for url in waiting:
        await page.goto(url)
        assert await page.content()


async def main():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=[OFFLINE, "--no-proxy-server"])
        context, waiting = await browser.new_context(), iter(urls)
        await asyncio.gather(*(work(context, waiting) for _ in range(4)))
        await browser.close()


asyncio.run(main())
