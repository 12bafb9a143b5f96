import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbstore.core.text import decode_file, unix_lines
from kbstore.extract.formats.reader import Body

TEXTS = {
    "gbk": "窑炉每小时升温八十度，然后保温十五分钟。",
    "big5": "窯爐每小時升溫八十度，然後保溫十五分鐘。",
    "cp932 euc-jp": "窯の温度をゆっくり上げてください。",
    "euc-kr": "가마의 온도를 천천히 올립니다.",
    "cp1251 koi8-r utf-16 utf-8-sig": "Печь нагревают медленно, а затем выдерживают.",
    "cp1250": "Piec należy ogrzewać powoli, aż stożek się zegnie.",
    "cp1252": "Größe ändern – für 5 €",
}


@pytest.mark.parametrize(("encoding", "text"), [(each, text) for key, text in TEXTS.items() for each in key.split()])
def test_a_legacy_encoding_is_read(encoding, text):
    source = f"// {text}\nint cone = 6;\n"
    assert Body(source.encode(encoding), "c").text() == source


@pytest.mark.parametrize(
    "text", ['Write <meta charset="koi8-r"> für', "\x1b[31mred\x1b(B\x1b[m", "x" * 10**6 + "é"], ids=range(3)
)
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert decode_file(text.encode()) == text


@given(st.text())
def test_any_utf_8_is_read_as_it_is(text):
    assert decode_file(f"a{text}".encode()) == unix_lines(f"a{text}")
