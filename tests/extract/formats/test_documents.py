import json
import re

import pytest
from helpers import ROOT, Answer, column, page, write_tree
from hypothesis import given
from readers import docx, entries, paragraph, pieces, read_text

from kbstore.errors import ContentError
from kbstore.extract.formats.reader import Body
from kbstore.extract.formats.table import file_format, page_format
from kbstore.extract.reading import read_file


def test_a_notebook_is_its_cells_without_pictures():
    picture = "iVBORw0K" * 100
    outputs = [
        {"data": {"image/png": picture, "text/plain": ["<Figure size 640x480>"]}},
        {"text": ["\x1b[31mhot\x1b[0m\n"]},
        {"ename": "ValueError", "evalue": "cracked", "traceback": ["long"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Kiln\n", f"![Curve](data:image/png;base64,{picture})"]},
        {"cell_type": "code", "source": "# no heading\nfire()", "outputs": outputs},
    ]
    document = read_text(json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": "python"}}}), "notebook")
    assert entries(document) == [("Kiln", "kiln")]
    assert document.text == (
        "# Kiln\n![Curve](…)\n\n```python\n# no heading\nfire()\n```\n\n"
        "Output:\n\n```\nhot\nValueError: cracked\n```\n\n"
    )


@pytest.mark.parametrize("cell", ["é\n\n```sh\nmake", "  ~~~~\nmake\n~~~", "```\nmake\n```", "- ```\n  make"])
def test_a_fence_that_is_left_open_ends_with_its_cell(cell):
    cells = [{"source": cell}, {"cell_type": "code", "source": "# no heading"}, {"source": "# Kiln\n\nHot."}]
    assert entries(read_text(json.dumps({"cells": cells}), "notebook")) == [("Kiln", ""), ("Kiln", "kiln")]


@pytest.mark.parametrize("text", ['{"cells": [', "[]", '{"cells": 1}', "[" * 100_000], ids=range(4))
def test_a_broken_notebook_is_refused(text):
    with pytest.raises(ContentError, match=r"JSON|notebook"):
        read_text(text, "notebook")


@pytest.mark.parametrize(
    ("matter", "title"),
    [
        ("---\ntitle: Firing\n---", "Firing"),
        ("---\nnav:\n  title: No\ntitle: 'It''s hot' # why\n---", "It's hot"),
        ("---\ntitle: >\n  Slow\n  firing\n---", "Slow firing"),
        ("---\ntitle: Firing: a guide\n---", "Firing: a guide"),
        ('+++\n# Why.\ntitle = "Firing"\n+++', "Firing"),
    ],
)
def test_front_matter_names_the_document(matter, title):
    text = f"{matter}\n\nLead.\n\n## Vents\n\nOpen them.\n"
    document = read_text(text, "markdown")
    assert (document.title, document.text) == (title, text)
    assert entries(document) == [(title, ""), (f"{title} > Vents", "vents")]


def test_components_hide_no_heading():
    text = (
        '<Tabs>\n  <Tab title="é">\n    ## Gas {/* #g */}\n    Hot.\n    ```sh\n    # no\n    ```\n  </Tab>\n</Tabs>\n'
    )
    document = read_text(text, "mdx")
    assert (document.text, entries(document)[-1]) == (text, ("Gas", "g"))


@given(
    pieces("---\n", "+++\n", "title: ", "<A é>", "\n", "  ", "## ", "```", "{/* #é */}", "\\{#a}", "[a](b)", "&a", "*a")
)
def test_any_mdx_keeps_its_text(text):
    text = text.replace("\0", "").replace("\r", "")
    assert read_text(text, "mdx").text == text


def test_a_manual_for_models_is_markdown():
    assert file_format("site/llms-full.txt").name == "markdown"
    assert page_format("http://site.test/llms-full.txt", "text/plain").name == "markdown"


@pytest.mark.parametrize(
    "text", ["café\n", "The kiln’s “cone 6” – 1222 °C, for 5 €.\n", "Größe ändern\n", "naïve résumé\n", "© 2020 Kiln\n"]
)
def test_windows_1252(text):
    assert read_file(Body(text.encode("cp1252"), "text")).text == text


def test_a_large_notebook_is_not_held_to_the_limit_of_code(kb):
    cell = {"cell_type": "code", "source": "fire()", "outputs": [{"data": {"image/png": "A" * 3 * 2**20}}]}
    report = kb.snapshot(write_tree("lab", {"a.ipynb": json.dumps({"cells": [cell]}), "b.docx": "torn"}))
    assert (report["files"], [each["path"] for each in report["skipped"]]) == (1, ["b.docx"])


async def test_a_crawl_reads_linked_documents(serve, crawl):
    notebook = json.dumps({"cells": [{"cell_type": "markdown", "source": "Glaze"}]})
    routes = {"/a.docx": docx(paragraph("Clay")), "/b.ipynb": notebook}
    answers = {path: Answer(body, type="application/octet-stream") for path, body in routes.items()}
    await crawl(serve(answers | {"/": page("Kiln", "Fire it.", routes)}).url())
    assert [text.strip() for text in column("SELECT content FROM pages ORDER BY url")[1:]] == ["Clay", "Glaze"]


async def test_a_server_that_prefers_markdown_still_gives_its_menus(serve, crawl):
    def answer(request):
        if "markdown" in request.headers["Accept"]:
            return Answer("# Kiln", type="text/markdown")
        return f'<nav><a href="/b">B</a></nav><p>This is {request.path}.</p>'

    await crawl(serve({"/": answer, "/b": answer}).url())
    assert len(column("SELECT url FROM pages")) == 2


def test_a_progress_bar_is_its_last_drawing():
    text = read_text((ROOT / "tests/samples/progress.ipynb").read_text(), "notebook").text
    assert re.search(r"Output:\n\n```\n100%\|#+\| 2/2 .*\naccuracy 0.93\n```", text)


@pytest.mark.parametrize("printed", ["1/2\b\b\b2/2\ndone", "1/2\r\x1b[K2/2\r\ndone\r\n", "1/2\r2/2\r   \r\ndone"])
def test_other_ways_to_redraw_a_line(printed):
    cell = {"cell_type": "code", "outputs": [{"name": "stdout", "text": printed}]}
    assert read_text(json.dumps({"cells": [cell]}), "notebook").text == "Output:\n\n```\n2/2\ndone\n```\n\n"
