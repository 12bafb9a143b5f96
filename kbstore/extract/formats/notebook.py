"""A Jupyter notebook as Markdown: its cells, and the start of what they printed."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from kbstore.core.text import storable, unix_lines
from kbstore.errors import ContentError
from kbstore.extract.formats.fences import fenced
from kbstore.extract.formats.markdown import read_markdown, with_code_closed
from kbstore.extract.formats.reader import Body, Parsed
from kbstore.extract.formats.structured import as_dict, as_list, as_text, load_json

LONGEST_OUTPUT = 2000
_EMBEDDED = re.compile(r"data:[\w/+.-]{1,100};base64,[\w+/=%]*+(?:\n[A-Za-z0-9+/=]{40,}+)*+|[A-Za-z0-9+/]{400,}+=*")
# Pictures are most of a large notebook, and one emoji would make their text take four times their size.
_PICTURE = re.compile(rb'(?<=[{,\s])("image/\w+": ?)"(?:[^"\\]++|\\n)*+"')
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
# An inner progress bar is drawn on the next line, and then the cursor goes back up.
_INNER_BAR = re.compile(r"\n[^\n]*\x1b\[A")
# What stands for a picture or a widget, as `<Figure size 640x480 with 1 Axes>`.
_STAND_IN = re.compile(r"\[?<[^<>\n]*>\]?")


def read(body: Body) -> Parsed:
    notebook = as_dict(load_json(body._replace(data=_PICTURE.sub(rb'\1""', body.data)).text()))
    # Before version 4, cells were kept in worksheets.
    sheets = [as_dict(sheet).get("cells") for sheet in as_list(notebook.get("worksheets")) or [notebook]]
    if not all(isinstance(cells, list) for cells in sheets):
        raise ContentError("it is not a Jupyter notebook: it has no list of cells")
    metadata = as_dict(notebook.get("metadata"))
    declared = as_dict(metadata.get("language_info")).get("name") or as_dict(metadata.get("kernelspec")).get("language")
    language = re.sub(r"[^\w+#-]", "", as_text(declared).lower())[:30]
    blocks = (block for cells in sheets for cell in as_list(cells) for block in _blocks(as_dict(cell), language))
    text = "".join(f"{block}\n\n" for block in blocks if block.strip())
    return Parsed(read_markdown(text, storable(as_text(metadata.get("title")))[:300]))


def _joined(value: Any) -> str:
    return "".join(line for line in (value if isinstance(value, list) else [value]) if isinstance(line, str))


def _text(value: Any) -> str:
    return _EMBEDDED.sub("…", storable(unix_lines(_TERMINAL_CODE.sub("", _joined(value))))).strip("\n").rstrip()


def _as_last_drawn(stream: str) -> str:
    """A progress bar goes back to its line's start, by a carriage return or by backspaces, and draws it again."""
    lines = _TERMINAL_CODE.sub("", _INNER_BAR.sub("", stream)).replace("\b\b", "\r").replace("\b", "").split("\n")
    return "\n".join(line.rstrip("\r ").rpartition("\r")[2] if "\r" in line else line for line in lines)


def _blocks(cell: dict[str, Any], language: str) -> Iterator[str]:
    source = _text(cell.get("source") or cell.get("input"))
    if cell.get("cell_type") != "code":
        yield f"## {source}" if cell.get("cell_type") == "heading" else with_code_closed(source)
        return
    if source:
        yield fenced(source, language)
    printed = "\n".join(filter(None, _outputs(as_list(cell.get("outputs")))))
    if printed:
        yield "Output:\n\n" + fenced(printed[:LONGEST_OUTPUT] + "\n…" * (len(printed) > LONGEST_OUTPUT))


def _outputs(outputs: list[Any]) -> Iterator[str]:
    """What is written to one stream may be saved in many pieces."""
    for stream, run in groupby(map(as_dict, outputs), lambda output: output.get("name") or output.get("stream")):
        if stream:
            yield _text(_as_last_drawn("".join(_joined(output.get("text")) for output in run)))
        else:
            yield from map(_printed, run)


def _printed(output: dict[str, Any]) -> str:
    if "ename" in output:
        return _text([output["ename"], ": ", output.get("evalue")])
    data = as_dict(output.get("data"))
    text = _text(output.get("text") or data.get("text/markdown") or data.get("text/plain"))
    return "" if data and _STAND_IN.fullmatch(text) else text
