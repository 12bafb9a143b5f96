"""The block of YAML or TOML that opens a Markdown file."""

import re

from kbstore.core.text import one_line, storable
from kbstore.errors import ContentError
from kbstore.extract.formats.structured import as_dict, as_text

_LONGEST = 20_000
_BLOCK = re.compile(r"(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
# Only the title and its continuation lines are parsed, since the rest may be a template and not YAML.
_YAML_TITLE = re.compile(r"^title[ \t]*:.*(?:\n[ \t]+.*)*", re.MULTILINE)
_TOML_TITLE = re.compile(r"""^title\s*=\s*(["'])(.*)\1""", re.MULTILINE)


def front_matter(text: str) -> re.Match[str] | None:
    """Its groups are the delimiter and what it encloses."""
    return _BLOCK.match(text, 0, _LONGEST)


def front_matter_title(text: str) -> str:
    block = front_matter(text)
    if block and block[1] == "+++":
        title = _TOML_TITLE.search(block[2].partition("\n[")[0])
        return one_line(title[2].replace('\\"', '"'), 300) if title else ""
    title = block and _YAML_TITLE.search(block[2])
    return one_line(storable(_yaml_value(title[0])), 300) if title else ""


def _yaml_value(entry: str) -> str:
    from kbstore.extract.formats.limited_yaml import load_yaml

    try:
        return as_text(as_dict(load_yaml(entry)).get("title"))
    except ContentError:
        # As in `title: Limits: an overview`, which people write and many generators accept.
        return entry.partition(":")[2]
