"""Meaning: with the real local model, and with a loopback server that speaks the OpenAI protocol."""

import json
import os
import threading
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from threading import Event

import pytest
from helpers import (
    Answer,
    change,
    column,
    filler,
    kill,
    page,
    paths,
    run,
    run_json,
    start,
    texts,
    wait_until,
    write_tree,
)

from kbstore import AdaptiveCrawler, KbstoreError, KnowledgeBase, LLMConfig
from kbstore.models.embedders import load_embedder
from kbstore.models.wordings import write_wordings

DOCS = {
    "pets.md": "A puppy needs a walk each day, and food twice.",
    "jobs.md": "A job is run each day by the scheduler, which needs a walk of the queue.",
    "cars.md": "Automobiles burn petrol.",
    "code.py": "def walk_tree():\n    pass\n\n\ndef stroll():\n    'Walk a tree, walk_tree style.'\n",
}
QUESTION = "How do I look after my dog each day?"


@pytest.fixture
def lib(kb):
    kb.snapshot(write_tree("lib", DOCS))
    return kb


def first(found, kind="doc"):
    return found[f"{kind}_results"][0]


def parts(kb, **options):
    return first(kb.ask("Automobiles walk", explain=True, **options))["parts"]


def test_semantic_works_at_once_and_writes_nothing(lib):
    before = Path("kb.db").read_bytes()
    assert first(run_json("ask", "Which animal needs a walk of the day?", "--semantic"))["location"] == "pets.md"
    assert first(lib.ask("walk_tree", semantic=True), "code")["title"] == "walk_tree"
    assert Path("kb.db").read_bytes() == before


def test_embed_reports_its_progress(lib, monkeypatch):
    shown = []
    monkeypatch.setattr("kbstore.activity.watcher", lambda: nullcontext(shown.append))
    lib.embed()
    assert [line for line in shown if line.startswith("Embedding")] == ["Embedding", "Embedding: 0 of 5 passages"]


def test_after_embed_meaning_is_the_default_and_travels(lib):
    assert "sentence_model" not in parts(lib)
    assert [lib.embed()["embedded"] for _ in range(2)] == [5, 0]
    lib.export("team.db")
    with KnowledgeBase("other.db") as other:
        other.import_file("team.db")
        assert first(other.ask("gasoline vehicle"))["location"] == "cars.md"
        assert "sentence_model" in parts(other)
    assert "sentence_model" not in parts(lib, semantic=False)
    assert not texts(lib.ask("zqxj"))
    lib.remove("lib")
    assert column("SELECT count(*) FROM vectors") == [0]


def test_content_added_after_embed_is_found_in_other_words(kb):
    kb.snapshot(write_tree("lib", DOCS))
    kb.embed()
    noise = {f"{n}.md": filler(n, 5) for n in range(450)}
    kb.snapshot(write_tree("later", noise | {"ill.md": "Physicians prescribe antibiotics against infections."}))
    found = kb.ask("doctor medicine disease")
    assert first(found)["location"] == "ill.md"
    assert found["verdict"] != "not_found"


def test_without_the_model_ask_stays_lexical_and_downloads_nothing(lib, serve):
    lib.embed()
    hub = serve()
    elsewhere = os.environ | {"HF_HUB_CACHE": "empty", "HF_ENDPOINT": hub.url("")}
    assert run_json("ask", "petrol", env=elsewhere) == lib.ask("petrol", semantic=False)
    assert hub.seen == []
    assert "is not available" in run("ask", "petrol", "--semantic", env=elsewhere, status=1).stderr
    assert "does not exist" in run("embed", "--embedding-model", "./none", status=1).stderr


def test_a_model_folder(lib):
    from huggingface_hub import try_to_load_from_cache

    folder = Path(try_to_load_from_cache(load_embedder(None).name, "tokenizer.json")).parent
    assert run_json("embed", "--embedding-model", folder)["model"].startswith("folder:")
    assert first(run_json("ask", "gasoline vehicle", "--embedding-model", folder))["location"] == "cars.md"


class Endpoint:
    """Embeds with the local model, in reverse so that its vectors suit no other. `script` answers first."""

    def __init__(self, serve):
        self.script = []
        self.embedded = Counter()
        self.site = serve({"/v1/embeddings": self._embed, "/v1/chat/completions": self._chat})
        self.config = LLMConfig("mock/model", "sk-right", self.site.url("/v1"), timeout=2)

    def _embed(self, request):
        if self.script and (answer := self.script.pop(0)(request)):
            return answer
        inputs = json.loads(request.body)["input"]
        self.embedded.update(inputs)
        data = [
            {"index": n, "embedding": row[::-1].tolist()} for n, row in enumerate(load_embedder(None).embed(inputs))
        ]
        return Answer(json.dumps({"data": data[::-1]}), type="application/json")

    def _chat(self, _):
        content = "\n".join(f"{n}. caring for a puppy, part {n}" for n in range(1, 11))
        return Answer(json.dumps({"choices": [{"message": {"content": content}}]}), type="application/json")

    def options(self, *purposes):
        values = {"provider": "mock/model", "base-url": self.site.url("/v1"), "api-token": "sk-right"}
        return [f"--{purpose}-{name}={value}" for purpose in purposes for name, value in values.items()]


@pytest.fixture
def endpoint(serve):
    load_embedder(None)
    return Endpoint(serve)


def test_an_endpoint_is_used_only_when_named_and_its_vectors_stay_apart(lib, endpoint):
    endpoint.script = [lambda _: Answer("{}", 429, {"Retry-After": "0.01"})]
    assert run_json("embed", *endpoint.options("embedding"))["embedded"] == 5
    assert endpoint.site.seen[0].headers["Authorization"] == "Bearer sk-right"
    assert first(run_json("ask", "gasoline vehicle", *endpoint.options("embedding")))["location"] == "cars.md"
    endpoint.site.seen.clear()
    assert not texts(lib.ask("zqxj", semantic=True))
    assert endpoint.site.seen == []
    assert b"sk-right" not in Path("kb.db").read_bytes()


def test_a_language_model_writes_other_wordings_and_ask_goes_on_without_it(lib, endpoint):
    found = run_json("ask", "zqxj", *endpoint.options("llm"))
    assert (first(found)["location"], found["wordings"][0]) == ("pets.md", "caring for a puppy, part 1")
    endpoint.site.routes["/v1/chat/completions"] = Answer("{}", 500)
    failed = run("ask", "petrol", *endpoint.options("llm"))
    assert "cars.md" in failed.stdout
    assert "without the language model's wordings" in failed.stderr
    assert "HTTP 500" in lib.ask("petrol", llm=endpoint.config)["warning"]


def test_embed_goes_on_after_a_failure(kb, endpoint):
    kb.snapshot(write_tree("lib", {f"{n}.md": filler(n, 3) for n in range(100)}))
    endpoint.script = [lambda _: None, lambda _: Answer("{}", 401)]
    assert "refused the API key" in run("embed", *endpoint.options("embedding"), status=1).stderr
    assert run_json("embed", *endpoint.options("embedding"))["embedded"] == 36


FAULTS = {
    "refused the API key": lambda _: Answer('{"error": "sk-right is wrong"}', 401),
    "rate limiting": lambda _: Answer("{}", 429, {"Retry-After": "0.01"}),
    "did not answer": None,
    "malformed": lambda _: Answer('{"data": [{"index": 0, "embedding": [null]}]}', type="application/json"),
    "malformed reply": lambda _: Answer("<html>Welcome</html>"),
}
PETS = {
    "/": page("Home", "Welcome.", [*((f"/n{n}", f"Tax form {n}") for n in range(30)), ("/pup", "Puppies")]),
    "/pup": page("Puppies", "Look after your dog with a walk each day.", ["/n1"]),
    **{f"/n{n}": page(f"Tax form {n}", f"Fill in box {n} of the income statement.") for n in range(30)},
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_failing_endpoint_leaves_the_crawl_resumable(serve, kb, digest, endpoint, fault, monkeypatch, request):
    ended = Event()
    request.addfinalizer(ended.set)

    def hang(_):
        ended.wait()

    monkeypatch.setattr("kbstore.models.endpoints._RETRIES", 0)
    endpoint.script = [lambda _: None] * 3 + [FAULTS[fault] or hang]
    with pytest.raises(KbstoreError, match=fault) as caught:
        await digest(serve(PETS).url(), QUESTION, strategy="embedding", embedding_llm_config=endpoint.config)
    assert "sk-right" not in str(caught.value)
    with pytest.raises(KbstoreError, match="give that model or endpoint again"):
        await AdaptiveCrawler(kb).resume()
    assert (await AdaptiveCrawler(kb).resume(embedding_llm_config=endpoint.config)).stop_reason == "converged_validated"


async def test_the_strategy_follows_meaning_and_shows_its_work(serve, digest):
    site = serve(PETS)
    report = await digest(site.url(), QUESTION, strategy="embedding")
    assert report["pages"][1]["url"] == report["passages"][0]["location"] == site.url("/pup")
    assert (report["stop_reason"], report["is_sufficient"]) == ("converged_validated", True)
    assert 0.7 <= report["confidence"] <= 0.95
    details = report["strategy_details"]
    assert (details["variations"][0], len(details["variations"]), len(details["held_out_variations"])) == (
        QUESTION,
        9,
        2,
    )
    assert all(title in run("status", 1, "--detailed").stdout for title in ("Variations", "Gaps", "Validation score"))


async def test_each_embedding_setting_has_an_effect(serve, digest):
    async def outcome(query=QUESTION, **settings):
        return await digest(serve(PETS).url(), query, strategy="embedding", max_pages=10, **settings)

    assert (await outcome(embedding_validation_min_score=0.99))["stop_reason"] == "max_pages"
    assert (await outcome(embedding_min_relative_improvement=1))["rounds"] < (await outcome())["rounds"]
    assert (await outcome(embedding_coverage_radius=1))["strategy_details"]["gaps"] == []
    assert len((await outcome(n_query_variations=5))["strategy_details"]["variations"]) == 5
    stops = [await outcome("quantum gluon", embedding_min_confidence_threshold=least) for least in (0.3, 0)]
    assert [each["stop_reason"] for each in stops] == ["irrelevant", "max_pages"]
    best_scores = []
    for threshold in (1, 0):
        await outcome(embedding_overlap_threshold=threshold)
        best_scores += column("SELECT max(score) FROM pending_links WHERE crawl_id = (SELECT max(id) FROM crawls)")
    assert best_scores[0] > best_scores[1]


def test_a_killed_run_repeats_no_model_call(serve, endpoint):
    release = threading.Event()
    site = serve(PETS | {"/pup": lambda _: release.wait(60) and PETS["/pup"]})
    options = endpoint.options("embedding", "llm")
    process = start("digest", site.url(), QUESTION, "--strategy", "embedding", *options)
    wait_until(lambda: "/pup" in site.requested())
    kill(process)
    release.set()
    run("resume", *options)
    assert "/pup" in paths(site)
    assert [each.path for each in endpoint.site.seen].count("/v1/chat/completions") == 1
    assert "caring for a puppy, part 1" in endpoint.embedded
    assert set(endpoint.embedded.values()) == {1}


def test_embed_keeps_to_the_files_model(lib, endpoint):
    run("embed", *endpoint.options("embedding"))
    assert "endpoint:mock/model" in run("embed", status=2).stderr
    change("UPDATE corpus SET embedded_with = 'some/model'")
    hub = os.environ | {"HF_ENDPOINT": endpoint.site.url("")}
    assert "some/model is not available" in run("embed", env=hub, status=1).stderr
    assert column("SELECT DISTINCT model FROM vectors") == ["endpoint:mock/model"]


@pytest.mark.parametrize(
    "form", ["{}\n{}\n{}", "1. {}\n2) {}\n- {}", '```json\n[\n  "{}",\n  "{}",\n  "{}"\n]\n```'], ids=range(3)
)
def test_a_models_wordings_lose_their_list_marks_and_nothing_else(serve, form):
    wordings = ["--soft a[0]", "3.11 adds it", "*args"]
    reply = json.dumps({"choices": [{"message": {"content": form.format(*wordings)}}]})
    site = serve({"/v1/chat/completions": Answer(reply, type="application/json")})
    assert write_wordings(LLMConfig("mock/model", "sk-right", site.url("/v1")), "undo") == wordings
