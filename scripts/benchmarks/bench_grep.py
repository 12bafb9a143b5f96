"""A warm `grep` beside ripgrep over the same text as files: time, the count of lines, and the length of the output."""

import argparse
import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from common import database_of, say

from kbstore import KnowledgeBase
from kbstore.core.config import GREP_CHARS
from kbstore.render.grep import grep_text

SEARCHES = [
    ("", "with_capacity"),
    ("", "HashMap"),
    ("", "Option"),
    ("", "no_such_name"),
    ("-w", "spawn"),
    ("-w", "Vec"),
    ("-i", "hashmap"),
    ("", r"fn \w+_mut\("),
    ("", "TcpStream|UdpSocket"),
    ("", r"[A-Z]{4,}_\d+"),
    ("", r"\w"),
]


def write_files(kb, folder):
    """Returns their size in bytes."""
    size = 0
    query = "SELECT url, content FROM pages UNION ALL "
    query += "SELECT path, content FROM files JOIN document_texts ON id = document_id"
    with kb.sql_rows(query) as (_, rows):
        for location, text in rows:
            # The suffix keeps a page apart from a folder of the same name.
            file = Path(folder, location.split("/", 3)[-1] + "~" if "://" in location else location)
            file.parent.mkdir(parents=True, exist_ok=True)
            size += file.write_bytes(text.encode())
    return size


def cpu_seconds():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def best_of(runs, function, *arguments):
    """The least CPU and wall time in milliseconds, and the result."""
    times = []
    for _ in range(runs):
        cpu, wall = cpu_seconds(), time.perf_counter()
        result = function(*arguments)
        times.append((1000 * (cpu_seconds() - cpu), 1000 * (time.perf_counter() - wall)))
    return *map(min, zip(*times, strict=True)), result


def ours(kb, flag, pattern):
    report = kb.grep(pattern, word=flag == "-w", ignore_case=flag == "-i", max_chars=GREP_CHARS)
    return report["total"], len(grep_text(report))


def ripgrep(folder, flag, pattern):
    command = ["rg", "--no-config", "-uuu", "-n", *flag.split(), "-e", pattern]
    return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", default="rust")
    parser.add_argument("--db", help="a file to search in place of the site's")
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    with KnowledgeBase(given.db or database_of(given.site)) as kb, TemporaryDirectory() as folder:
        say("text", f"{write_files(kb, folder) / 1e6:.0f} MB")
        say("the first search", "CPU {:.0f} ms, wall {:.0f} ms".format(*best_of(1, ours, kb, *SEARCHES[0])))
        for search in SEARCHES:
            cpu, wall, (total, length) = best_of(given.runs, ours, kb, *search)
            their_cpu, their_wall, output = best_of(given.runs, ripgrep, folder, *search)
            their_total = output.count(b"\n")
            say(
                " ".join(search).strip(),
                f"CPU {cpu:.0f}/{their_cpu:.0f} ms = {cpu / their_cpu:.2f}, "
                f"wall {wall:.0f}/{their_wall:.0f} ms = {wall / their_wall:.2f}, "
                f"lines {total:,}/{their_total:,}, characters {length:,}/{len(output.decode()):,}",
            )


if __name__ == "__main__":
    main()
