"""Run digests over a set of questions, and measure them."""

import asyncio
import json
import os
import subprocess
import sys
import time
from itertools import groupby
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import urlopen

from common import HERE, folder_of, free_port, holds_evidence, peer, running, say, start_page

from kbstore import AdaptiveConfig, AdaptiveCrawler, KnowledgeBase


class Outcome(NamedTuple):
    question: dict
    seconds: float
    is_sufficient: bool
    reached: bool
    requests: int


def with_kbstore(url, query, **settings):
    with TemporaryDirectory() as folder, KnowledgeBase(Path(folder, "kb.db")) as kb:
        crawler = AdaptiveCrawler(kb, AdaptiveConfig(**settings))
        started = time.perf_counter()
        state = asyncio.run(crawler.digest(url, query))
        seconds = time.perf_counter() - started
        return seconds, crawler.is_sufficient, {page.url: page.content for page in state.knowledge_base}


def with_crawl4ai(url, query):
    # It caches link previews under HOME.
    with TemporaryDirectory() as home:
        command = [peer("python"), HERE / "peers/crawl4ai_digest.py", url, query, f"{home}/outcome.json"]
        subprocess.run(command, env=os.environ | {"HOME": home}, capture_output=True, check=True)
        return json.loads(Path(home, "outcome.json").read_text())


def run_digests(digest, asked, delay=0.0, hide_indexes=False):
    outcomes = []
    for site, group in groupby(asked, lambda question: question["site"]):
        port = free_port()
        with running([sys.executable, HERE / "slow_server.py", folder_of(site), port, delay, hide_indexes], port):
            served = 0
            for question in group:
                seconds, is_sufficient, pages = digest(f"http://127.0.0.1:{port}/{start_page(site)}", question["query"])
                before, served = served, int(urlopen(f"http://127.0.0.1:{port}/-/count").read())
                stored = {unquote(urlsplit(url).path[1:]) for url in pages}
                reached = bool(question.get("evidence")) and (
                    not stored.isdisjoint(question["pages"]) or holds_evidence(question, pages.values())
                )
                outcomes.append(Outcome(question, seconds, is_sufficient, reached, served - before))
    return outcomes


def report(label, outcomes):
    answerable = [each for each in outcomes if each.question.get("evidence")]
    claims = [each for each in outcomes if each.is_sufficient]
    right = sum(each.reached for each in claims)
    reached = sum(each.reached for each in answerable)
    say(
        label,
        f"reached {reached / len(answerable):.2f} ({reached} of {len(answerable)}), "
        f"honest {right / max(1, len(claims)):.2f} ({right} of {len(claims)}), decisive {right / max(1, reached):.2f}, "
        f"{mean(each.requests for each in answerable):.1f} requests, {mean(each.seconds for each in outcomes):.2f} s",
    )
    sites = groupby(answerable, lambda each: each.question["site"])
    wrong = {kind: sum(each.question["kind"] == kind for each in claims) for kind in ("offtopic", "nearmiss")}
    say(
        "",
        ", ".join(f"{site} {mean(each.reached for each in group):.2f}" for site, group in sites)
        + f"; sufficient for {wrong}",
    )
