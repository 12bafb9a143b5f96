"""The scorer on chunks in memory. Each case is one that a single feature decides."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import filler, write_tree
from readers import read_text
from threadpoolctl import threadpool_info, threadpool_limits

from kbstore.search.ranking.index import MemoryIndex
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.relevance import K1, B, CorpusBM25
from kbstore.search.ranking.retrieval import idf
from kbstore.search.ranking.scorer import rank
from kbstore.search.ranking.verdict import judge
from kbstore.search.ranking.weights import WEIGHTS

PAD = " It is described here at some length, so that the passage has the size of an ordinary paragraph in a manual."
TIMEOUT = "The pool timeout is how long a caller waits." + PAD


def index_of(files):
    index = MemoryIndex()
    for location, text in files.items():
        document = read_text(text, "python" if location.endswith(".py") else "markdown")
        index.add(location, document.kind, document.chunks)
    return index


def ranked(files, query, *also):
    return [hit.location for hit in rank(index_of(files), Query(query), list(map(Query, also))).hits]


def function(name, comment):
    return f"def {name}():\n    '''{comment}{PAD}'''\n"


# A feature, a query, a text that is wanted, and a rival that the feature scores lower.
CASES = [
    ("words", "pool timeout", {"b.md": TIMEOUT}, {"a.md": "The pool is how long a caller waits." + PAD}),
    ("similar_words", "shut the automobile", {"b.md": "Shut the car." + PAD}, {"a.md": "Shut the oven." + PAD}),
    ("meaning", "open a sick patient", {"b.md": "Open hospital doctor." + PAD}, {"a.md": "Open guitar song." + PAD}),
    ("document_meaning", "open a sick patient", {"b.md": "Open hospital." + PAD}, {"a.md": "Open guitar." + PAD}),
    ("coverage", "pool timeout", {"b.md": TIMEOUT}, {"a.md": f"Pool, pool and pool.{PAD}"}),
    ("phrase", "--dry-run", {"b.md": f"Pass --dry-run.{PAD}"}, {"a.md": f"A dry first run.{PAD}"}),
    ("word_pairs", "pool timeout", {"b.md": "A pool timeout." + PAD}, {"a.md": "A timeout pool." + PAD}),
    ("close_together", "pool timeout", {"b.md": f"pool of timeout {filler(1)}"}, {"a.md": f"pool {filler(1)} timeout"}),
    ("heading", "pool timeout", {"b.md": f"# Pool\n\nThe timeout.{PAD}"}, {"a.md": f"# The\n\nPool timeout.{PAD}"}),
    ("heading_asked", "pool", {"b.md": f"# A pool\n\nSize.{PAD}"}, {"a.md": f"# A pool size\n\n{PAD}"}),
    ("name", "get_pool", {"b.py": function("get_pool", "")}, {"a.py": function("pool_get", "get_pool get_pool")}),
    ("name_spelled", "Pool", {"b.md": f"# Pool\n\n{TIMEOUT}"}, {"a.md": f"# pool\n\nA pool.{PAD}"}),
    (
        "name_owner",
        "Pool::size",
        {"http://x/struct.Pool.html": f"# Pool\n\n## fn size(&self)\n\nHow many it holds.{PAD}"},
        {"http://x/struct.Queue.html": f"# Queue\n\n## fn size(&self)\n\nThe size of its pool.{PAD}"},
    ),
    (
        "quoted",
        "Why does my mail just sit there?\n08:30 defer: retry time not reached",
        {"b.md": "The log says retry time not reached." + PAD},
        {"a.md": "Time is reached, but not a retry, says the log." + PAD},
    ),
    ("literal", "the ->> operator", {"b.md": f"An operator: ->>.{PAD}"}, {"a.md": f"An operator: @>.{PAD}"}),
    ("name_listed", "max_idle", {"b.md": f"Options:\n\nmax_idle = 5\n\n{PAD}"}, {"a.md": f"See max_idle for it.{PAD}"}),
    (
        "opens_section",
        "timeout",
        {"b.md": f"# Limits\n\n{PAD * 6} {TIMEOUT}"},
        {"a.md": f"# Limits\n\n{PAD * 10}\n\n{PAD * 6} {TIMEOUT}"},
    ),
    ("place_meaning", "size of a car", {"vehicles/b.md": "Its size." + PAD}, {"music/a.md": "The size." + PAD}),
    (
        "document_words",
        "pool timeout",
        {"b.md": f"# A\n\n{TIMEOUT}\n# B\n\nPool timeout: {filler(1)}"},
        {"a.md": f"# C\n\n{TIMEOUT}"},
    ),
    ("path_spelled", "web/core.py", {"web/core.py": function("f", "")}, {"a.py": function("g", "See web/core.py")}),
    ("changelog", "pool timeout", {"b.md": TIMEOUT}, {"CHANGES.md": f"Pool timeout. {TIMEOUT}"}),
    ("changelog", "pool timeout", {"b.md": TIMEOUT}, {"History.md": f"Pool timeout. {TIMEOUT}"}),
    ("changelog", "What changed in 2.2?", {"CHANGES.md": f"# 2.2\n\n{PAD}"}, {"a.md": f"Changed in 2.2.{PAD}"}),
    (
        "tests",
        "pool timeout",
        {"b.py": function("f", TIMEOUT)},
        {"tests/a.py": function("g", f"Pool timeout. {TIMEOUT}")},
    ),
    ("tests", "pool timeout", {"b.md": TIMEOUT}, {"tests/a.csv": f"Pool timeout. {TIMEOUT}"}),
    (
        "tests",
        "tests for the pool",
        {"test_b.py": function("f", TIMEOUT)},
        {"a.py": function("f", f"Tests. {TIMEOUT}")},
    ),
    (
        "imports",
        "pool timeout",
        {"b.py": f"x = '{TIMEOUT}'"},
        {"a.py": "from pool import Pool, timeout\nimport os\nimport sys\nimport time\n"},
    ),
    ("not_a_definition", "Where is pool defined?", {"b.py": function("pool", "")}, {"a.md": f"# pool\n\n{TIMEOUT}"}),
    ("repeating_page", "pool timeout", {"http://x/b": TIMEOUT}, {"http://x/_modules/a": f"{TIMEOUT}."}),
    ("links", "pool timeout", {"b.md": TIMEOUT}, {"a.md": "- [The pool timeout](c.md)\n" * 6}),
    ("listing", "How long is the pool timeout?", {"b.md": TIMEOUT}, {"a.md": f"```\n{TIMEOUT}\n```"}),
    ("short", "pool timeout", {"b.md": TIMEOUT * 2}, {"a.md": "Timeout, in a pool of any other kind."}),
    (
        "boilerplate",
        "timeout",
        {"b.md": "The timeout of a request is thirty seconds, unless the caller gives another." * 2},
        {f"{n}.md": f"{TIMEOUT} {n}" for n in range(9)},
    ),
    ("opening", "pool timeout", {"b.md": f"# A\n\n{TIMEOUT}"}, {"a.md": "# C\n\nx\n" * 9 + f"# B\n\n{TIMEOUT}"}),
]


@pytest.mark.parametrize(("feature", "query", "wanted", "rivals"), CASES, ids=[case[0] for case in CASES])
def test_each_feature_pulls_its_way(feature, query, wanted, rivals):
    hits = rank(index_of(rivals | wanted), Query(query)).hits
    rival = next(hit for hit in hits if hit.location in rivals)
    best = next(hit for hit in hits if hit.location in wanted)
    assert best.parts[feature] > rival.parts[feature]
    assert best is hits[0]


def test_each_weighted_feature_has_a_case():
    assert {case[0] for case in CASES} == set(WEIGHTS["scorer"])


def test_bm25_uses_the_corpus_statistics():
    rarity = idf(2, 1000)
    assert rarity == pytest.approx(math.log(1 + 998.5 / 2.5))
    scores = CorpusBM25(np.array([[3], [1]]), np.array([100, 100]), np.array([rarity]), 200).scores()
    assert list(scores) == pytest.approx([rarity * tf * (K1 + 1) / (tf + K1 * (1 - B / 2)) for tf in (3, 1)])


@pytest.mark.parametrize(
    ("query", "text"), [("colour", "color"), ("serialize", "serialise"), ("roll back", "rollback")]
)
def test_another_spelling_counts_as_the_word_itself(query, text):
    index = index_of({"a.md": f"Go back to the {text}.{PAD}", "b.md": TIMEOUT})
    ranking = rank(index, Query(query))
    assert (ranking.hits[0].location, judge(ranking).missing_words) == ("a.md", [])
    assert ranking.hits[0].features["coverage"] == pytest.approx(1)


def test_meaning_finds_a_text_that_shares_no_word():
    assert ranked({"a.md": "Tune the guitar.", "b.md": "Automobiles burn petrol."}, "gasoline vehicle") == ["b.md"]


def test_a_traceback_is_searched_by_its_message_and_a_ticket_by_its_title():
    frames = "".join(f'  File "/srv/site-packages/werkzeug/local.py", line {n}, in get_object\n' for n in range(200))
    files = {
        "a.md": "The local module of werkzeug is in site-packages. Its get_object reads a file, line by line." + PAD,
        "b.md": "Push a context, or you are working outside of application context." + PAD,
    }
    error = f"Traceback (most recent call last):\n{frames}RuntimeError: Working outside of application context."
    assert ranked(files, error)[0] == "b.md"
    assert (
        ranked(files, f"Pushing an application context\n{filler(1, 300)}\nI use werkzeug's local module")[0] == "b.md"
    )


@pytest.mark.parametrize(
    "query",
    ["Where is res.redirect defined in express?", "definition of `res.redirect`", "where's res.redirect declared"],
)
def test_a_question_for_a_definition_is_a_search_for_its_name(query):
    assert (Query(query).subject, Query(query).wants_definition) == ("res.redirect", True)


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("Vec<T>::len", "Vec::len"),
        ("List#add(int, E)", "List.add"),
        ("Map<K, List<V>>.get(Object)", "Map.get"),
        ("`println!`", "println"),
        ("What does url_for do?", "url_for"),
        ("how does res.json work", "res.json"),
        ("which file defines res.redirect", "res.redirect"),
        ("Map<K>::Entry<V>", "Map::Entry"),
        ("What is caching?", None),
        ("a<b>." * 55 + "(", None),
    ],
)
def test_a_name_is_found_however_it_is_written(query, name):
    assert (Query(query).subject if Query(query).form == "name" else None) == name


def test_a_member_is_found_on_its_own_class_among_many_that_mention_that_class():
    def page(name, signature, text):
        return f"# {name}\n\n{filler(1)}\n\n## Methods\n\n{filler(2)}\n\n### fn map(self){signature}\n\n{text}{PAD}"

    files = {f"http://x/T{n}.html": page(f"T{n}", " -> Option", f"Map {n} to an Option.") for n in range(40)}
    files["http://x/enum.Option.html"] = page("Enum Option", "", "Applies a function.")
    assert ranked(files, "Option::map")[0] == "http://x/enum.Option.html"


def test_a_description_is_the_entry_of_the_class_above_it():
    page = f"# Timer Class Reference\n\n## Detailed Description\n\nIt ticks.{PAD}"
    assert all(hit.is_exact for hit in rank(index_of({"a.md": page}), Query("Timer")).hits)


def test_prose_in_a_pasted_text_counts_for_more_than_code():
    query = Query("(define dlg (new dialog%))\n(send frame resize #t)\nIt blocks until I close the window.")
    weights = {term.word: term.weight for term in query.terms}
    assert weights["blocks"] > weights["dlg"] > weights["resize"]


def test_a_text_that_nearly_repeats_a_better_one_gives_way():
    files = {
        "a.md": TIMEOUT,
        "b.md": f"{TIMEOUT} So it is.",
        "c.md": "Raise the pool timeout if requests fail under load, or add workers to the cluster.",
    }
    hits = rank(index_of(files), Query("pool timeout")).hits
    assert [hit.location for hit in hits if hit.parts["like_a_better_hit"]] in (["a.md"], ["b.md"])


def test_a_wording_about_something_else_is_hardly_trusted():
    index = index_of({"a.md": TIMEOUT, "b.md": "Tune the guitar pool, string by string, before a song is played."})
    right, wrong = (rank(index, Query("pool timeout"), [Query(each)]) for each in ("caller waits", "tune guitar song"))
    assert wrong.shares[1] < 0.1 < 0.4 < right.shares[1]
    assert wrong.hits[0].location == "a.md"


def test_memory_and_the_file_rank_alike(kb):
    files = {f"{n}.md": f"# Pool {n}\n\n{TIMEOUT} {filler(n, n)}" for n in range(9)}
    kb.snapshot(write_tree("d", files))
    ranking, answer = (
        rank(index_of(files), Query("caller's pool timeout")),
        kb.answer("caller's pool timeout"),
    )
    assert [each["score"] for each in answer["passages"]] == pytest.approx(
        [hit.score for hit in ranking.hits], abs=1e-3
    )
    assert judge(ranking)[:2] == (answer["verdict"], answer["confidence"])


@pytest.mark.parametrize(("query", "entry"), [("url_for", "url_for(endpoint)"), ("dict.get", "get(key)")])
def test_an_entry_is_found_among_more_mentions_than_the_scorer_reads(query, entry):
    files = {f"{n}.md": f"# Recipe {n}\n\n" + f"## Step\n\nCall {query} here, {n}.{PAD}\n\n" * 3 for n in range(40)}
    files["api.md"] = (
        f"# API\n\n{filler(1)}\n\n## Types\n\n{filler(2)}\n\n## class dict\n\n{PAD}\n\n### {entry}\n\n{PAD}"
    )
    assert ranked(files, query)[0] == "api.md"


@pytest.mark.parametrize(
    ("query", "terms"),
    [("python -m", "python m"), ("re module", "re module"), ("the `is` test", "is test"), ("we're to re-run", "run")],
)
def test_a_stop_word_counts_where_it_is_a_name(query, terms):
    assert [term.word for term in Query(query).terms] == terms.split()


def test_ranking_leaves_the_programs_own_thread_count_as_it_was():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as callers:
        assert list(callers.map(lambda _: ranked({"a.md": TIMEOUT}, "pool"), range(20))) == [["a.md"]] * 20
        assert all(pool["num_threads"] == 2 for pool in threadpool_info() if pool["user_api"] == "blas")


def test_a_column_in_its_tables_section_is_no_made_up_member():
    index = index_of({"a.md": f"# pg_locks\n\n| Column |\n|---|\n| `granted` True if it is held |\n\n{PAD}"})
    assert judge(rank(index, Query("pg_locks.granted"))).missing_words == []
    assert judge(rank(index, Query("pg_locks.held"))).missing_words == ["pg_locks.held"]
