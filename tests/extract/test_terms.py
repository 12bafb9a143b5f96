from hypothesis import given
from hypothesis import strategies as st
from readers import pieces

from kbstore.extract import terms


def test_terms():
    assert terms.words("loadUserPrefs Café 失败重试") == "load user prefs loaduserprefs cafe 失败 败重 重试 试".split()
    assert terms.words("हिन्दी C++") == ["हिन्दी", "c", "plusplus", "cplusplus"]


@given(
    st.lists(
        pieces("retries", "retrying ", "hoping", "keys ", "Café", "_", " ", "possibility", "重试", "getURL"), max_size=3
    )
)
def test_finding_stems_agrees_with_splitting(texts):
    wanted = set(terms.stems("key retry hope cafe possible 重试 url"))
    found = [[each for _, each in places] for places in terms.find_stems(texts, wanted)]
    assert found == [[each for each in terms.stems(text) if each in wanted] for text in texts]
