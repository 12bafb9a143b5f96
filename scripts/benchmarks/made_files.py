"""The files of a made site, kept between runs: as release 0.2.0 crawled it, and upgraded, refreshed and added to."""

import shutil
import sqlite3
from contextlib import closing
from functools import cache
from urllib.parse import urlsplit

from common import KBSTORE, LAST_RELEASE, WORK, free_port, last_release, new_database, serving_folder, timed
from made_package import PACKAGE, VERSIONS, made_package
from made_site import made_site, revise

from kbstore import KnowledgeBase
from kbstore.extract.reading import READERS


def origin_in(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        return connection.execute("SELECT origin FROM sources ORDER BY id").fetchone()[0].rstrip("/")


def serving_site(size):
    """At the address that its files have."""
    return serving_folder(made_site(size), urlsplit(origin_in(old_file(size))).port)


def old_file(size):
    path = WORK / "db" / f"made-{size}-{LAST_RELEASE}.db"
    if not path.exists():
        unfinished = new_database("made-unfinished")
        with serving_folder(revise(size, 0), free_port()) as origin:
            options = ["--concurrency", 16, "--render", "never", "--db", unfinished]
            timed(*last_release(), "-m", "kbstore", "crawl", f"{origin}/index.html", *options)
        unfinished.rename(path)
    return path


@cache
def current_file(size):
    """The site and the made package. After a change to a reader, it is refreshed, or `sync` would have work to do."""
    path = WORK / "db" / f"made-{size}.db"
    if not path.exists():
        shutil.copy(old_file(size), new_database("made-unfinished")).rename(path)
    with KnowledgeBase(path) as kb:
        for version in VERSIONS:
            kb.snapshot(made_package(version), name=PACKAGE, label=version)
        [first] = kb.sql("SELECT reader FROM urls WHERE state = 'page' LIMIT 1")
        last_crawl = kb.status()["crawls"][-1]["crawl_id"]
    if first["reader"] not in READERS.values():
        revise(size, last_crawl)
        with serving_site(size):
            timed(*KBSTORE, "refresh", "--db", path)
    return path
