"""YAML as plain values, within limits of size and nesting."""

import re
import sys
from collections.abc import Iterable
from typing import Any

import yaml

from kbstore.errors import ContentError

DEEPEST = 100
MOST_VALUES = 2_000_000
# Only JSON's scalars are converted: `no`, `1.10` and a date stay as they were written.
_WORDS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|-?(?:0|[1-9][0-9]{0,8})\.[0-9]{0,5}[1-9]")
_STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:\w+")
_TYPED_TAGS = ("bool", "int", "float", "null")


def load_yaml(text: str) -> Any:
    """Load the first document in the text."""
    try:
        return _first_value(yaml.parse(text, yaml.CSafeLoader))
    except (yaml.YAMLError, ValueError, TypeError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise ContentError(f"it is not valid YAML: {cause[:300]}") from None


def _first_value(events: Iterable[Any]) -> Any:
    """PyYAML's own loader recurses, and first builds a tree that takes many times the memory of the values."""
    # For each open collection: its anchor, the count of values at its start, and its items.
    opened: list[tuple[str | None, int, list[Any]]] = []
    anchored: dict[str | None, tuple[Any, int]] = {}
    count = 0
    for event in (each for each in events if isinstance(each, yaml.NodeEvent | yaml.CollectionEndEvent)):
        count += 1
        if count > MOST_VALUES:
            raise ContentError(f"the YAML holds over {MOST_VALUES:,} values, with its aliases expanded")
        if (tag := getattr(event, "tag", None)) and not _STANDARD_TAG.fullmatch(tag):
            raise ValueError(f"the tag {tag} is not known")
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count, []))
            # A value that holds itself is cut off there.
            anchored[event.anchor] = None, 0
            if len(opened) > DEEPEST:
                raise ContentError(f"the YAML is nested over {DEEPEST} levels deep")
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, start, items = opened.pop()
            value = _mapping(items) if isinstance(event, yaml.MappingEndEvent) else items
            anchored[anchor] = value, count - start
        elif isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
            anchored[event.anchor] = value, 0
        elif event.anchor in anchored:
            value, size = anchored[event.anchor]
            count += size
        else:
            raise ValueError(f"the alias {event.anchor} is not defined")
        if not opened:
            return value
        opened[-1][2].append(value)
    return None


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if not (event.implicit[0] or (event.tag or "").endswith(_TYPED_TAGS)):
        return text
    if _NUMBER.fullmatch(text):
        return float(text) if "." in text else int(text)
    return None if text in ("null", "~") else _WORDS.get(text, sys.intern(text))


def _mapping(keys_and_values: list[Any]) -> dict[Any, Any]:
    """A mapping's own keys win over those that `<<` merges in, and an earlier merge over a later one."""
    own = dict(zip(keys_and_values[::2], keys_and_values[1::2], strict=True))
    if not isinstance(own.get("<<"), dict | list):
        return own
    merged = own.pop("<<")
    parts = merged[::-1] if isinstance(merged, list) else [merged]
    return {key: value for part in (*parts, own) for key, value in dict(part).items()}
