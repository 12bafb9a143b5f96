"""A digest's question and its other wordings."""

import json
from pathlib import Path

import pytest
from helpers import Answer, bytes_in, column, demo_routes, run

from kbstore import LLMConfig, UsageError

PASSWORD = "Xq7vKm29TzLp4w"
TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
QUESTION = f"retry backoff for postgres://app:{PASSWORD}@db.internal/orders"
MASKED = QUESTION.replace(PASSWORD, "REDACTED")


def assert_no_secret(*printed):
    everything = bytes_in().decode("latin-1") + json.dumps(printed).lower()
    # Terms are parts of words.
    assert [part for part in (PASSWORD, TOKEN[4:]) if part[:8].lower() in everything] == []


def test_one_text_is_one_wording(serve, kb):
    def stored():
        return json.loads(column("SELECT config FROM crawls")[0])["also"]

    url = serve(demo_routes()).url("/index.html")
    kb.digest(url, "retry delay", also="backoff jitter", max_pages=1)
    assert stored() == ["backoff jitter"]
    kb.resume(also="wait between tries")
    assert stored() == ["wait between tries"]
    with pytest.raises(UsageError, match="also"):
        kb.digest(url, "retry delay", also=5)


def test_a_secret_in_a_question_is_neither_stored_nor_sent_to_a_model(serve, kb):
    reply = {"choices": [{"message": {"content": "backoff jitter"}}]}
    asked = []
    model = serve({"*": lambda request: asked.append(request.body.decode()) or Answer(json.dumps(reply))})
    summary = kb.digest(
        serve(demo_routes()).url("/index.html"),
        QUESTION,
        also=[f"jitter {TOKEN}", f"login with {PASSWORD} fails"],
        max_pages=2,
        query_llm_config=LLMConfig("local/model", base_url=model.url("/v1")),
        save_state=True,
        state_path="state.json",
    )
    assert summary["query"] == MASKED
    assert MASKED in asked[0]
    kb.export("pages.jsonl")
    kb.write_list()
    files = [Path(name).read_text() for name in ("pages.jsonl", "state.json", "kbstore.toml")]
    assert_no_secret(summary, asked, files, kb.status(detailed=True))


def test_nor_is_one_in_a_later_question(serve):
    run("digest", serve(demo_routes()).url("/index.html"), "install", "--max-pages", 1)
    done = run("resume", "--query", QUESTION, "--also", f"token {TOKEN}", "--json")
    assert column("SELECT query FROM crawls") == [MASKED]
    assert_no_secret(done.stdout, done.stderr)


def test_nor_is_one_in_a_list_and_its_digest_is_known_again(serve, kb):
    url = serve(demo_routes()).url("/index.html")
    Path("kbstore.toml").write_text(f'[[source]]\nname = "demo"\ncrawl = "{url}"\nquestions = ["{QUESTION}"]\n')
    reports = [kb.sync() for _ in range(2)]
    assert [each["sources"][0]["action"] for each in reports] == ["added", "refreshed"]
    assert_no_secret(reports)


def test_a_password_that_is_a_word_is_masked_only_where_it_stands(serve, kb):
    question = "keycloak cannot reach postgres://app:keycloak@db.internal/orders"
    summary = kb.digest(serve(demo_routes()).url("/index.html"), question, max_pages=1)
    assert summary["query"].startswith("keycloak cannot reach postgres://app:")
