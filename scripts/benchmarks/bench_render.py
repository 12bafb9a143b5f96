"""Rendered pages: a crawl with `--render always`, beside four tabs of bare Playwright and Crawl4AI's browser mode."""

import argparse
import json
import os
import shutil
import sys
from statistics import median

from common import HERE, KBSTORE, new_database, nginx, peer, say, timed

from kbstore import KnowledgeBase


def compare(site, count, repeats, with_crawl4ai):
    browser = os.environ.get("KBSTORE_BROWSER") or shutil.which("chromium")
    peers = {"bare Playwright": (sys.executable, HERE / "peers/bare_playwright.py")}
    if with_crawl4ai:
        peers["Crawl4AI"] = (peer("python"), HERE / "peers/crawl4ai_render.py")
    seconds = {name: [] for name in ("kbstore", *peers)}
    os.environ["KBSTORE_BROWSER"] = browser
    with nginx(site) as url:
        for _ in range(repeats):
            path = new_database("render")
            run = timed(*KBSTORE, "crawl", url, "--render", "always", "--max-pages", count, "--json", "--db", path)
            assert json.loads(run.output)["pages_crawled"] == count
            seconds["kbstore"].append(run.seconds)
            with KnowledgeBase(path) as kb:
                urls = [row["url"] for row in kb.sql("SELECT url FROM pages")]
            for name, command in peers.items():
                seconds[name].append(timed(*command, browser, *urls).seconds)
    for name, times in seconds.items():
        ratio = median(times) / median(seconds["bare Playwright"])
        say(f"{site}: {count} pages, {name}", f"{median(times):.1f} s, {ratio:.2f}x bare Playwright")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sites", nargs="*", default=["python", "django"])
parser.add_argument("--pages", type=int, default=40)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--no-crawl4ai", action="store_true")
arguments = parser.parse_args()
for name in arguments.sites:
    compare(name, arguments.pages, arguments.repeats, not arguments.no_crawl4ai)
