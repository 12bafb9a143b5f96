import csv
from io import StringIO

import pytest
from helpers import write_tree
from hypothesis import given
from hypothesis import strategies as st
from readers import pieces, read_text

from kbstore.errors import ContentError
from kbstore.extract.formats.sheets import Merged, Sheet, parse
from kbstore.render.markdown import parser_for

ROWS = [["Glaze", "Price", "Note"], ["Tenmoku", "4,50", 'Dark, "oily"'], ["Celadon", "n/a", ""], ["Ash", "7,25", "a|b"]]
TABLE = """| Glaze | Price | Note |
| --- | --- | --- |
| Tenmoku | 4,50 | Dark, "oily" |
| Celadon | n/a |  |
| Ash | 7,25 | a\\|b |
"""


def written(rows, separator=",", **dialect):
    csv.writer(text := StringIO(), delimiter=separator, **dialect).writerows(rows)
    return text.getvalue()


def stored(text):
    return read_text(text, "csv").text


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [[], *(each for row in ROWS for each in (row, []))],
        [each for row in ROWS for each in (row, ["", "", ""])],
        [["", *row, ""] for row in ROWS],
    ],
)
def test_separators_and_empty_rows_and_columns_change_nothing(rows, separator):
    text = written(rows, separator)
    assert stored(text) == stored(f"sep={separator}\n{text}") == TABLE
    assert stored(written(rows, separator, quoting=csv.QUOTE_ALL)) == TABLE


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("above", [[["Prices, by glaze"]], [["Prices", "", ""], [], ["Printed", "2026-03-04"], []]])
def test_a_title_stays_above_the_header(above, separator):
    titles = "".join(f"{' '.join(row).strip()}\n\n" for row in above if row)
    assert stored(written(above + ROWS, separator)) == titles + TABLE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",a,b\n0,1,2\n", "|  | a | b |\n| --- | --- | --- |\n| 0 | 1 | 2 |\n"),
        ('a, b\n1, "2, 3"\n4, 5;6\n', "| a | b |\n| --- | --- |\n| 1 | 2, 3 |\n| 4 | 5;6 |\n"),
        ('a,b\n"one\ntwo",*x*\n', "| a | b |\n| --- | --- |\n| one<br>two | `*x*` |\n"),
        ('a\tb\n"5 inch\t1\nC:\\x_*\t2\n', '| a | b |\n| --- | --- |\n| "5 inch | 1 |\n| C:\\x_* | 2 |\n'),
        ("# names\nAsh\nTenmoku\n", "`# names`\n\nAsh\n\nTenmoku\n"),
        (
            "Glaze,Price\nAsh,7\n\nStaff\nName,Age,Since\nMia,30,2020\n",
            "| Glaze | Price |\n| --- | --- |\n| Ash | 7 |\n\n"
            "Staff\n\n| Name | Age | Since |\n| --- | --- | --- |\n| Mia | 30 | 2020 |\n",
        ),
        (
            "By,Mia,,On,Monday\na,b,c,d,e\n1,2,3,4,5\n",
            "By Mia On Monday\n\n| a | b | c | d | e |\n| --- | --- | --- | --- | --- |\n| 1 | 2 | 3 | 4 | 5 |\n",
        ),
    ],
    ids=["empty corner", "spaces", "markup", "stray quote", "one column", "two tables", "wordy note"],
)
def test_irregular_files(text, expected):
    assert stored(text) == expected


def test_a_merged_header_joins_the_one_below():
    rows = [["", "Pots", Merged("Pots"), "Cups", Merged("Cups")], ["Shop", *["2025", "2026"] * 2], ["Mill", *"1234"]]
    assert parse([Sheet("", rows)]).content.text.startswith(
        "| Shop | Pots 2025 | Pots 2026 | Cups 2025 | Cups 2026 |\n"
    )


@given(st.lists(pieces("*", "`", "~~", "\\", "|", "<br>", '"', ",", ";", "\n", " ", "a"), min_size=2, max_size=4))
def test_any_cells_are_shown_as_they_were_typed(cells):
    cells = ["".join(each for each in cell if " " <= each <= "~" or each == "\n") + "z" for cell in cells]
    tokens = parser_for("a.csv").parse(stored("sep=,\n" + written([list("abcd")[: len(cells)], cells])))
    shown = ["".join(child.content for child in token.children) for token in tokens if token.type == "inline"]
    assert ["".join(each.split()) for each in shown[len(cells) :]] == ["".join(each.split()) for each in cells]


@given(pieces(",", ";", "\t", "|", '"', "\n", "\n\n", "1", "a", "sep=", ", "))
def test_any_text_keeps_its_digits(text):
    text = text.replace("\0", "")
    assert stored(text).count("1") == text.count("1")


def test_short_rows_cannot_make_a_huge_table():
    with pytest.raises(ContentError, match="cells"):
        stored("a," * 2000 + "\n" + "1,2\n" * 2000)


def test_a_row_far_down_is_found_and_quoted_with_its_header(kb):
    header = "| Part | Name | Lead time | Remarks |\n| --- | --- | --- | --- |\n"
    rows = [[f"P{n}", "steel bolt", n % 60, "checked by the night shift, and packed in a box"] for n in range(1500)]
    rows[1400][1:3] = "zephyr coupling", 47
    kb.snapshot(write_tree("shop", {"parts.csv": written([["Part", "Name", "Lead time", "Remarks"], *rows], ";")}))
    answer = kb.answer("What is the lead time of the zephyr coupling?")
    assert answer["verdict"] == "answered"
    for text in map(answer["passages"][0].get, ("text", "excerpt")):
        assert header in text and "| P1400 | zephyr coupling | 47 |" in text
    assert "steel bolt" not in answer["passages"][0]["excerpt"]


def test_lists_of_logins_are_skipped_and_secret_columns_masked(kb):
    key, password = "qL7vX2mN9pR4tW8zB3kD6fH1", "Plum4Tree88"
    files = {
        "export.csv": "name,url,username,password\nShop,https://h.test,me,plum\n",
        "team.tsv": "Logins\n\nSite\tPassword\nShop\tplum\n",
        "passwords.xlsx": "",
        "konten.csv": "Dienst;Kennwort\nLaden;pflaume\n",
        "methods.csv": "System,SSO,Password\nWiki,yes,no\nPayroll,no,required\n",
        "services.csv": f"Service;API key;Owner\nMaps;{key};Mia\nMail;ask Mia;Tom\n",
        "settings.csv": f"Setting,Value\nDB_PASSWORD,{password}\nBuild,Plum5Tree99\n",
    }
    report = kb.snapshot(write_tree("shop", files))
    skipped = {each["path"]: each["reason"] for each in report["skipped"]}
    assert skipped == dict.fromkeys(["export.csv", "team.tsv", "passwords.xlsx", "konten.csv"], "secret")
    text = kb.read("services.csv")["text"] + kb.read("settings.csv")["text"]
    assert key not in text and password not in text
    assert "| ask Mia |" in text and "| Plum5Tree99 |" in text


@pytest.mark.parametrize(
    "text", ["<table><tr><th>Part<th>Count<tr><td>Bolt<td>4</table>", "Part\tCount\nBolt\t4\n"], ids=["html", "tabs"]
)
def test_an_xls_is_read_as_what_it_holds(text):
    assert read_text(text, "xls").text.strip() == "| Part | Count |\n| --- | --- |\n| Bolt | 4 |"
