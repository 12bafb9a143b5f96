import gzip
import json
import zlib

from hypothesis import given
from hypothesis import strategies as st
from readers import pieces

from kbstore.fetch.site_maps import read_site_map


def test_site_maps():
    base = "http://site.test/docs/"
    sitemap = f"<urlset><url><loc> {base}a?x=1&amp;y=2 </loc><image:loc>{base}i.png</image:loc></url></urlset>"
    assert read_site_map(base + "s.xml.gz", gzip.compress(sitemap.encode())).urls == [base + "a?x=1&y=2"]
    assert read_site_map(base + "llms.txt", b"# T\n- [Retry](r.md): backoff\n").labels == [(0, "Retry backoff")]
    old_sphinx = b'Search.setIndex({docnames:["a","b/index"],titles:["A","B"],terms:{retri:1,job:[0,1]},titleterms:{}})'
    sphinx = read_site_map(base + "searchindex.js", old_sphinx, "/")
    assert (sphinx.urls, sphinx.pages_by_term["retri"]) == ([base + "a/", base + "b/"], [1])
    inventory = b"#\n#\n#\n#\n" + zlib.compress(b"m.f py:function 1 api.html#$ -\n")
    assert read_site_map(base + "objects.inv", inventory).labels == [(0, "m.f")]
    mkdocs = json.dumps({"docs": [{"location": "g/#x", "title": "T", "text": "retries"}]}).encode()
    assert read_site_map(base + "search/search_index.json", mkdocs).urls == [base + "g/"]
    assert read_site_map(base + "llms.txt", b"<!DOCTYPE html><a href=x>[a](b)</a>").urls == []


JSON = st.recursive(st.none() | st.integers(-2, 3) | st.text(max_size=3), lambda inner: st.lists(inner, max_size=3))


INDEXES = st.fixed_dictionaries(
    dict.fromkeys(("docnames", "titles", "docs"), JSON)
    | dict.fromkeys(("terms", "titleterms", "alltitles"), st.dictionaries(st.text(max_size=2), JSON, max_size=2))
)


@given(
    st.binary()
    | pieces("<url>", "<loc>", "http://a/", "\x1f\x8b").map(str.encode)
    | INDEXES.map(json.dumps).map(str.encode),
    st.sampled_from(["sitemap.xml", "llms.txt", "searchindex.js", "objects.inv", "search_index.json"]),
)
def test_any_map_is_read_as_consistent_data(body, name):
    site_map = read_site_map(f"http://site.test/{name}", body)
    positions = [at for at, _ in site_map.labels] + [at for pages in site_map.pages_by_term.values() for at in pages]
    assert all(0 <= at < len(site_map.urls) for at in positions)
