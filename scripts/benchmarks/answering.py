"""Answers from this checkout, from release 0.2.0 and from bm25s, in one form.

`main` answers the requests on its input, with whichever kbstore its process imports.
"""

import json
import subprocess
import sys
import time
from functools import lru_cache

from common import HERE, last_release

from kbstore import KnowledgeBase


def one_list(reply):
    return sorted([*reply["code_results"], *reply["doc_results"]], key=lambda passage: -passage["score"])


def answers(requests):
    """Each request is a file, a query and options for `ask`."""
    opened = lru_cache(1)(KnowledgeBase)
    replies = []
    for path, query, options in requests:
        started, cpu = time.perf_counter(), time.process_time()
        reply = opened(str(path)).ask(query, **{"semantic": False} | options)
        times = {"ms": 1000 * (time.perf_counter() - started), "cpu_ms": 1000 * (time.process_time() - cpu)}
        replies.append({"passages": one_list(reply), "verdict": reply.get("verdict"), **times})
    return replies


def old_answers(requests):
    command = [
        *last_release(),
        "-c",
        f"import sys; sys.path.append({str(HERE)!r}); import answering; answering.main()",
    ]
    given = json.dumps(requests, default=str)
    return json.loads(subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout)


@lru_cache(1)
def bm25s_search(path):
    """In memory, over kbstore's own chunks with their headings, with bm25s's stop words and an English stemmer."""
    import bm25s
    import Stemmer

    with KnowledgeBase(path) as kb:
        rows = kb.sql("SELECT document_id, heading, text FROM chunks ORDER BY id")
        paths = {row["document_id"]: row["path"] for row in kb.sql("SELECT document_id, path FROM files")}
    quietly = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    index = bm25s.BM25()
    index.index(bm25s.tokenize([f"{row['heading']}\n{row['text']}" for row in rows], **quietly), show_progress=False)

    def search(query, count):
        [found], _ = index.retrieve(bm25s.tokenize(query, **quietly), k=min(count, len(rows)), show_progress=False)
        return [{"text": rows[at]["text"], "location": paths.get(rows[at]["document_id"])} for at in found]

    return search


def bm25s_answers(requests):
    """Other wordings are joined to the query."""
    replies = []
    for path, query, options in requests:
        search = bm25s_search(path)
        started, cpu = time.perf_counter(), time.process_time()
        found = search(" ".join([query, *options.get("also", [])]), options.get("max_results", 20))
        times = {"ms": 1000 * (time.perf_counter() - started), "cpu_ms": 1000 * (time.process_time() - cpu)}
        left = options.get("max_chars", 20_000)
        for passage in found:
            passage["text"] = passage["text"][:left]
            left -= len(passage["text"])
        replies.append({"passages": found, **times})
    return replies


# Each method, and whether it reads the files that 0.2.0 wrote.
METHODS = {"kbstore": (answers, False), "0.2.0": (old_answers, True), "bm25s": (bm25s_answers, False)}


def main():
    json.dump(answers(json.load(sys.stdin)), sys.stdout)
