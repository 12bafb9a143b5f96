"""Run digests over a set of questions, and measure them.

`main` runs the questions on its input, with whichever kbstore its process imports.
"""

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

from common import (
    HERE,
    SITES,
    folder_of,
    free_port,
    holds_evidence,
    last_release,
    peer,
    questions,
    running,
    say,
    start_page,
    wordings_of,
)

from kbstore import AdaptiveConfig, AdaptiveCrawler, KnowledgeBase

SHOWN_CHARS = 3000


class Outcome(NamedTuple):
    question: dict
    is_sufficient: bool
    reached: bool
    shown: bool
    requests: int
    seconds: float = 0.0
    cpu_seconds: float = 0.0


def with_wordings(group):
    """The plain-word questions, near misses included, each with its `keywords` and `expected`."""
    written = wordings_of(group)
    return [
        each | {"also": [written[each["id"]]["keywords"], written[each["id"]]["expected"]]}
        for each in questions(f"{group}-docs")
        if each["id"] in written and each["kind"] in ("question", "nearmiss")
    ]


def with_kbstore(url, question, **settings):
    wordings = {"also": question["also"]} if "also" in question else {}
    with TemporaryDirectory() as folder, KnowledgeBase(Path(folder, "kb.db")) as kb:
        crawler = AdaptiveCrawler(kb, AdaptiveConfig(**settings))
        started = time.perf_counter()
        state = asyncio.run(crawler.digest(url, question["query"], **wordings))
        seconds = time.perf_counter() - started
        pages = {page.url: page.content for page in state.knowledge_base}
        return seconds, crawler.is_sufficient, pages, [passage["text"] for passage in state.passages()]


def with_crawl4ai(url, question):
    """It gives pages, and no passages."""
    # It caches link previews under HOME.
    with TemporaryDirectory() as home:
        command = [peer("python"), HERE / "peers/crawl4ai_digest.py", url, question["query"], f"{home}/outcome.json"]
        subprocess.run(command, env=os.environ | {"HOME": home}, capture_output=True, check=True)
        return *json.loads(Path(home, "outcome.json").read_text()), []


def is_reached(question, pages):
    stored = {unquote(urlsplit(url).path[1:]) for url in pages}
    return bool(question.get("evidence")) and (
        not stored.isdisjoint(question["pages"]) or holds_evidence(question, pages.values())
    )


def is_shown(question, texts):
    first, left = [], SHOWN_CHARS
    for text in texts:
        first.append(text[:left])
        left -= len(first[-1])
    return bool(question.get("evidence")) and holds_evidence(question, first)


def run_digests(digest, asked, delay=0.0, hide_indexes=False):
    outcomes = []
    for site, group in groupby(asked, lambda question: question["site"]):
        port = free_port()
        options = ["--hide-indexes"] if hide_indexes else []
        with running([sys.executable, HERE / "slow_server.py", folder_of(site), port, delay, *options], port):
            served = 0
            for question in group:
                started = sum(os.times()[:4])
                seconds, is_sufficient, pages, texts = digest(f"http://127.0.0.1:{port}/{start_page(site)}", question)
                cpu = sum(os.times()[:4]) - started
                before, served = served, int(urlopen(f"http://127.0.0.1:{port}/-/count").read())
                found = is_reached(question, pages), is_shown(question, texts)
                outcomes.append(Outcome(question, is_sufficient, *found, served - before, seconds, cpu))
    return outcomes


def run_old_digests(asked, hide_indexes=False):
    command = [*last_release(), "-c", f"import sys; sys.path.append({str(HERE)!r}); import digests; digests.main()"]
    done = subprocess.run(
        command, input=json.dumps([asked, hide_indexes]), stdout=subprocess.PIPE, text=True, check=True
    )
    return [Outcome(*each) for each in json.loads(done.stdout)]


def measures(outcomes):
    answerable = [each for each in outcomes if each.question.get("evidence")]
    claims = [each.shown for each in outcomes if each.is_sufficient]
    return (
        f"reached {mean(each.reached for each in answerable):.2f}, "
        f"shown {mean(each.shown for each in answerable):.2f}, "
        f"honest {sum(claims) / max(1, len(claims)):.2f} ({sum(claims)} of {len(claims)}), "
        f"decisive {sum(claims) / len(answerable):.2f}, {mean(each.requests for each in answerable):.1f} requests, "
        f"{mean(each.seconds for each in outcomes):.2f} s, {mean(each.cpu_seconds for each in outcomes):.2f} s of CPU "
        f"({len(answerable)} answerable of {len(outcomes)})"
    )


def report(label, outcomes):
    say(label, measures(outcomes))
    for name, is_deep in (("flat", False), ("deep", True)):
        part = [each for each in outcomes if SITES[each.question["site"]].is_deep == is_deep]
        if 0 < len(part) < len(outcomes):
            say(f"  {name} sites", measures(part))


def main():
    asked, hide_indexes = json.load(sys.stdin)
    json.dump(run_digests(with_kbstore, asked, hide_indexes=hide_indexes), sys.stdout)
