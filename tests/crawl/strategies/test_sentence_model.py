"""The default strategy uses the sentence model only if it is on the machine."""

import pytest
from helpers import filler, page

from kbstore import AdaptiveConfig, AdaptiveCrawler, KnowledgeBase
from kbstore.models.embedders import load_embedder

QUESTION = "How often should I feed my puppy?"
ANSWER = "Feed a puppy four times a day until it is three months old, and twice a day after that."


@pytest.fixture
def embedded(monkeypatch):
    """The texts that the real model is given."""
    model, texts = load_embedder(None), []
    embed = model.embed
    monkeypatch.setattr(type(model), "embed", lambda _, new: texts.extend(new) or embed(new))
    return texts


def remove_model(monkeypatch):
    monkeypatch.setattr("kbstore.models.embedders.DEFAULT_MODEL", "nobody/absent")


def site_with(text):
    links = [(f"/{n}", filler(n, 2)) for n in range(9)]
    routes = {"/": page("Home", links=[*links, ("/food", "Feeding a puppy")]), "/food": page("Feeding a puppy", text)}
    return routes | {f"/{n}": page("Other", filler(n)) for n in range(9)}


async def confidence(url, name):
    with KnowledgeBase(f"{name}.db") as kb:
        crawler = AdaptiveCrawler(kb, AdaptiveConfig(confidence_threshold=1))
        await crawler.digest(url, QUESTION)
        return crawler.confidence


async def test_it_reads_each_passage_once_and_changes_the_confidence(serve, embedded, monkeypatch):
    url = serve(site_with(ANSWER)).url()
    with_model = await confidence(url, "with")
    assert any(ANSWER in text for text in embedded)
    assert len(embedded) == len(set(embedded))
    remove_model(monkeypatch)
    assert 0 < await confidence(url, "without") != with_model


async def test_a_digest_that_began_without_it_resumes_without_it(serve, kb, embedded, monkeypatch):
    with monkeypatch.context() as patch:
        remove_model(patch)
        config = AdaptiveConfig(max_pages=7, confidence_threshold=1)
        await AdaptiveCrawler(kb, config).digest(serve(site_with(ANSWER)).url(), QUESTION)
    assert len((await AdaptiveCrawler(kb).resume(max_pages=10)).crawl_order) == 10
    assert not embedded


async def test_other_wordings_make_it_needless(serve, kb, embedded):
    state = await AdaptiveCrawler(kb).digest(serve(site_with(ANSWER)).url(), QUESTION, also=["puppy feeding times"])
    assert ANSWER in state.passages()[0]["text"]
    assert not embedded


async def test_it_chooses_the_manual_whose_title_is_closest(serve, digest, embedded):
    titles = ["Banking", "Graphics", "Databases", "Astronomy", "Sailing", "Veterinary care"]
    site = serve(
        {"/": page("Library", links=[(f"/{name}/", each) for name, each in zip("abcdef", titles, strict=True)])}
    )
    site.routes["*"] = lambda request: page("Manual", filler(request.path)) if request.path.endswith("/") else None
    report = await digest(site.url(), "My cat keeps vomiting", top_k_links=1, max_pages=2)
    assert report["pages"][1]["url"] == site.url("/f/")
    assert any("Veterinary" in text for text in embedded)
