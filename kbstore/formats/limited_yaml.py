"""YAML as plain values, within limits of size and nesting."""

import re
from typing import Any

import yaml

from kbstore.errors import ContentError

DEEPEST = 100
MOST_VALUES = 2_000_000


class _Loader(yaml.CSafeLoader):
    """With JSON's scalars only: `no`, `1.10` and a date stay as they were written."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for _tag, _pattern, _first in (
    ("bool", "true|false|True|False|TRUE|FALSE", "tfTF"),
    ("null", "null|~", "n~"),
    ("int", r"0|-?[1-9][0-9]{0,17}", "-0123456789"),
    ("float", r"-?(?:0|[1-9][0-9]{0,8})\.[0-9]{0,5}[1-9]", "-0123456789"),
    ("merge", "<<", "<"),
):
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), list(_first))


def load_yaml(text: str) -> Any:
    """The first document."""
    try:
        _measure(text)
        return next(yaml.load_all(text, _Loader), None)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise ContentError(f"it is not valid YAML: {cause[:300]}") from None


def _measure(text: str) -> None:
    """The loader recurses, and each alias counts as all that it stands for."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    count = 0
    for event in yaml.parse(text, _Loader):
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        if len(opened) > DEEPEST:
            raise ContentError(f"the YAML is nested over {DEEPEST} levels deep")
        if count > MOST_VALUES:
            raise ContentError(f"the YAML holds over {MOST_VALUES:,} values, with its aliases expanded")
