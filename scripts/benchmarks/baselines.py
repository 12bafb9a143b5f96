"""The methods that `ask` is compared with."""

import ast
import re
import sqlite3

from rank_bm25 import BM25Okapi

BUDGET = 8000


def within_budget(texts):
    kept, left = [], BUDGET
    for text in texts:
        if left > 0:
            kept.append(text[:left])
            left -= len(text)
    return kept


def documents_of(kb):
    return [row["content"] for row in kb.sql("SELECT content FROM document_texts ORDER BY id")]


def sections_of(text):
    return re.split(r"(?m)^(?=#{1,6}\s)", text)


def definitions_of(source):
    try:
        nodes = ast.parse(source).body
    except SyntaxError:
        return []
    lines = source.splitlines()
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return ["\n".join(lines[node.lineno - 1 : node.end_lineno]) for node in nodes if isinstance(node, kinds)]


def crawl4ai_method(documents, is_code, query):
    """Cut and index anew for each request; code best first, and sections with their neighbours in file order."""
    pieces = [piece for text in documents for piece in (definitions_of if is_code else sections_of)(text) if piece]
    scores = BM25Okapi([piece.split() for piece in pieces]).get_scores(query.split())
    good = (scores >= scores.max() / 2).nonzero()[0]
    if is_code:
        return within_budget(pieces[at] for at in sorted(good, key=lambda at: -scores[at])[:20])
    around = sorted({at + step for at in good for step in (-1, 0, 1) if 0 <= at + step < len(pieces)})
    return within_budget(pieces[at] for at in around[:20])


def or_query(query):
    return " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))


def plain_fts(kb):
    """A ranked OR query over kbstore's own chunks and index."""
    connection = sqlite3.connect(f"file:{kb.database.path}?mode=ro", uri=True)
    statement = "SELECT text FROM chunks_fts WHERE chunks_fts MATCH ? ORDER BY rank LIMIT 20"
    return lambda query: within_budget(text for (text,) in connection.execute(statement, [or_query(query)]))
