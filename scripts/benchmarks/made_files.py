"""The files of a made site, kept between runs: as release 0.1.0 crawled it, and upgraded and then refreshed."""

import shutil
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

from common import FIRST_RELEASE, KBSTORE, WORK, first_release, free_port, new_database, serving_folder, timed
from made_site import made_site, revise


def origin_in(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        return connection.execute("SELECT origin FROM sources").fetchone()[0].rstrip("/")


def serving_site(size):
    """At the address that its files have."""
    return serving_folder(made_site(size), urlsplit(origin_in(old_file(size))).port)


def old_file(size):
    path = WORK / "db" / f"made-{size}-{FIRST_RELEASE}.db"
    if not path.exists():
        unfinished = new_database("made-unfinished")
        with serving_folder(revise(size, 0), free_port()) as origin:
            options = ["--concurrency", 16, "--render", "never", "--db", unfinished]
            timed(*first_release(), "-m", "kbstore", "crawl", f"{origin}/index.html", *options)
        unfinished.rename(path)
    return path


def current_file(size):
    path = WORK / "db" / f"made-{size}.db"
    if not path.exists():
        unfinished = shutil.copy(old_file(size), new_database("made-unfinished"))
        revise(size, 1)
        with serving_site(size):
            timed(*KBSTORE, "refresh", "--db", unfinished)
        unfinished.rename(path)
    return path
