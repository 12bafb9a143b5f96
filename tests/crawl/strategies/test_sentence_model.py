"""The default strategy uses the sentence model only if it is on the machine."""

import pytest
from helpers import filler, page

from kbstore import AdaptiveConfig, AdaptiveCrawler
from kbstore.models.embedders import load_embedder


@pytest.fixture
def embedded(monkeypatch):
    """The texts that the real model is given."""
    model, texts = load_embedder(None), []
    embed = model.embed
    monkeypatch.setattr(type(model), "embed", lambda _, new: texts.extend(new) or embed(new))
    return texts


def remove_model(monkeypatch):
    monkeypatch.setattr("kbstore.models.embedders.DEFAULT_MODEL", "nobody/absent")


@pytest.fixture
def library(serve):
    titles = ["Banking", "Graphics", "Databases", "Astronomy", "Sailing", "Veterinary care"]
    links = [(f"/{name}/", each) for name, each in zip("abcdef", titles, strict=True)]
    site = serve({"/": page("Library", links=links)})
    site.routes["*"] = lambda request: page("Manual", filler(request.path)) if request.path.endswith("/") else None
    return site


async def test_it_chooses_the_manual_whose_title_is_closest(library, digest, embedded):
    report = await digest(library.url(), "My cat keeps vomiting", top_k_links=1, max_pages=2)
    assert report["pages"][1]["url"] == library.url("/f/")
    assert any("Veterinary" in text for text in embedded)


async def test_a_digest_that_began_without_it_resumes_without_it(library, kb, embedded, monkeypatch):
    with monkeypatch.context() as patch:
        remove_model(patch)
        config = AdaptiveConfig(top_k_links=1, max_pages=2)
        await AdaptiveCrawler(kb, config).digest(library.url(), "My cat keeps vomiting")
    assert len((await AdaptiveCrawler(kb).resume(max_pages=4)).crawl_order) == 4
    assert not embedded
