"""Schemas as lines of a list, with the references between them followed within the document."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import unquote

from kbstore.errors import ContentError
from kbstore.extract.formats.fences import in_one_line
from kbstore.extract.formats.structured import as_dict, as_list, as_text

MOST_STEPS = 3_000_000
_DEEPEST = 6
_LONGEST_CHAIN = 20
_LONGEST_VALUE = 500
_MOST_CHOICES = 200
_FLAGS = {"deprecated": "deprecated", "readOnly": "read-only", "writeOnly": "write-only", "nullable": "nullable"}
_FACTS = {
    "default": "Default",
    "const": "Always",
    "minimum": "Minimum",
    "maximum": "Maximum",
    "pattern": "Pattern",
    "minLength": "Minimum length",
    "maxLength": "Maximum length",
    "minItems": "Minimum items",
    "maxItems": "Maximum items",
    "example": "Example",
}


def prose(value: Any) -> str:
    return " ".join(as_text(value).split())


def literal(value: Any) -> str:
    if isinstance(value, str):
        return in_one_line(value[:_LONGEST_VALUE].strip() or '""')
    # The value is encoded piece by piece, since a YAML alias can make a value endless.
    encoder = json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True, check_circular=False)
    pieces = (piece[:_LONGEST_VALUE] for piece in islice(encoder.iterencode(value), 200))
    return in_one_line("".join(pieces)[:_LONGEST_VALUE])


def _name_of(schema: Any) -> str:
    return unquote(as_text(as_dict(schema).get("$ref")).rpartition("/")[2])


class Schemas:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._steps = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise ContentError(f"its references expand to over {MOST_STEPS:,} parts")

    def resolved(self, value: Any) -> dict[Any, Any]:
        """A reference to another file is left as it is: nothing is fetched."""
        found = as_dict(value)
        for _ in range(_LONGEST_CHAIN):
            self.spend(1 + len(found) // 20)
            reference = as_text(found.get("$ref"))
            target = self._at(reference) if reference.startswith("#/") else None
            if not target:
                break
            found = target | {key: beside for key, beside in found.items() if key != "$ref"}
        return found

    def _at(self, pointer: str) -> dict[Any, Any]:
        node: Any = self._document
        for escaped in unquote(pointer[:1000]).split("/")[1:]:
            step = escaped.replace("~1", "/").replace("~0", "~")
            number = int(step) if step.isdecimal() else None
            if isinstance(node, list):
                node = node[number] if number is not None and number < len(node) else None
            else:
                node = as_dict(node).get(step, as_dict(node).get(number))
        return as_dict(node)

    def type_of(self, schema: Any, depth: int = 0) -> str:
        self.spend(1)
        schema = as_dict(schema)
        if "$ref" in schema or depth > _DEEPEST:
            return _name_of(schema)
        if "items" in schema:
            return f"array of {self.type_of(schema['items'], depth + 1) or 'values'}"
        for key, joint in (("oneOf", " or "), ("anyOf", " or "), ("allOf", " and ")):
            if names := [name for part in as_list(schema.get(key)) if (name := self.type_of(part, depth + 1))]:
                return joint.join(dict.fromkeys(names))[:_LONGEST_VALUE]
        if values := self.type_of(schema.get("additionalProperties"), depth + 1):
            return f"map of {values}"
        kind = " or ".join(map(prose, as_list(schema.get("type"))[:10] or [schema.get("type")]))
        return f"{kind} as {form}" if (form := prose(schema.get("format"))) else kind

    def line(self, name: str, schema: Any, notes: list[str], description: Any = None) -> str:
        """As "`limit` (query, integer, required): How many. Default: `10`." """
        own = self.resolved(schema)
        # An optional value is often written as a choice between itself and null.
        options = [part for part in map(as_dict, as_list(own.get("anyOf"))[:3]) if part.get("type") != "null"]
        own = self.resolved(options[0]) | own if len(options) == 1 else own
        flags = [word for key, word in _FLAGS.items() if own.get(key) is True]
        facts = [f"{label}: {literal(own[key])}." for key, label in _FACTS.items() if key in own]
        if choices := as_list(own.get("enum") or self.resolved(own.get("items")).get("enum"))[:_MOST_CHOICES]:
            self.spend(len(choices))
            facts.append(f"One of: {', '.join(map(literal, choices))}.")
        kinds = ", ".join(dict.fromkeys(filter(None, [self.type_of(schema), *notes, *flags])))
        said = " ".join(filter(None, [prose(description or own.get("description")), *facts]))
        return name + f" ({kinds})" * bool(kinds) + f": {said}" * bool(said)

    def fields(self, schema: Any, indent: str = "", depth: int = 0, *, is_nested: bool = False) -> Iterator[str]:
        """A field's own named schema is only named, since it has an entry of its own."""
        if depth > _DEEPEST or not schema or (is_nested and "$ref" in as_dict(schema)):
            return
        own = self.resolved(schema)
        required = set(map(as_text, as_list(own.get("required"))))
        self.spend(len(required))
        for name, field in as_dict(own.get("properties")).items():
            yield f"{indent}- " + self.line(literal(as_text(name)), field, ["required"] * (as_text(name) in required))
            yield from self.fields(field, indent + "  ", depth + 1, is_nested=True)
        whole, choices = as_list(own.get("allOf")), as_list(own.get("oneOf")) + as_list(own.get("anyOf"))
        self.spend(len(whole) + len(choices))
        for part in (own.get("items"), *whole):
            yield from self.fields(part, indent, depth + 1, is_nested=is_nested)
        for part in choices:
            yield from self.fields(part, indent, depth + 1, is_nested=True)
