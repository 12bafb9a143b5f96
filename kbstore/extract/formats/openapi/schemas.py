"""Schemas as lines of a list, with the references between them followed within the document."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any
from urllib.parse import unquote

from kbstore.errors import ContentError
from kbstore.extract.formats.fences import in_one_line
from kbstore.extract.formats.structured import as_dict, as_list, as_text

MOST_STEPS = 3_000_000
_DEEPEST = 6
_LONGEST_CHAIN = 20
_LONGEST_VALUE = 500
_LONGEST_EXAMPLE = 2000
_MOST_CHOICES, _MOST_EXAMPLES = 200, 20
_FLAGS = {
    "deprecated": "deprecated",
    "readOnly": "read-only",
    "writeOnly": "write-only",
    "nullable": "nullable",
    "uniqueItems": "unique items",
}
_FACTS = {
    "default": "Default",
    "const": "Always",
    "minimum": "Minimum",
    "maximum": "Maximum",
    "exclusiveMinimum": "Greater than",
    "exclusiveMaximum": "Less than",
    "multipleOf": "Multiple of",
    "pattern": "Pattern",
    "minLength": "Minimum length",
    "maxLength": "Maximum length",
    "minItems": "Minimum items",
    "maxItems": "Maximum items",
    "minProperties": "Minimum fields",
    "maxProperties": "Maximum fields",
}
_EXCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


def prose(value: Any) -> str:
    return " ".join(as_text(value).split())


def literal(value: Any, longest: int = _LONGEST_VALUE) -> str:
    # The value is encoded piece by piece, since a YAML alias can make a value endless.
    encoder = json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True, check_circular=False)
    text = ""
    with suppress(RecursionError):
        for piece in [value] if isinstance(value, str) else encoder.iterencode(value):
            if len(text := text + piece[: longest + 1]) > longest:
                break
        else:
            return in_one_line(text.strip() or '""')
    return in_one_line(f"{text[:longest]}…")


def _limits(schema: dict[Any, Any]) -> list[str]:
    stated = {key: schema[key] for key in _FACTS if key in schema}
    # Before OpenAPI 3.1, a flag made the bound beside it exclusive.
    for flag, bound in _EXCLUSIVE.items():
        if isinstance(stated.get(flag), bool) and stated.pop(flag) and bound in stated:
            stated[flag] = stated.pop(bound)
    return [f"{label}: {literal(stated[key])}." for key, label in _FACTS.items() if key in stated]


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
        items = self.resolved(own.get("items"))
        facts = [*_limits(own), *(f"Each item: {limit}" for limit in _limits(items))]
        if choices := list(dict.fromkeys(islice(chain(*map(self._choices, (own, items))), _MOST_CHOICES + 1))):
            facts.append(f"One of: {', '.join(choices[:_MOST_CHOICES])}{', …' * (len(choices) > _MOST_CHOICES)}.")
        facts += (f"{example}." for example in self.examples(own))
        kinds = ", ".join(dict.fromkeys(filter(None, [self.type_of(schema), *notes, *flags])))
        said = " ".join(filter(None, [prose(description or own.get("description")), *facts]))
        return name + f" ({kinds})" * bool(kinds) + f": {said}" * bool(said)

    def _choices(self, schema: dict[Any, Any]) -> Iterator[str]:
        """The values of an enum, which may also be written as alternatives that each have a constant."""
        alternatives = as_list(schema.get("oneOf") or schema.get("anyOf"))[:_MOST_CHOICES]
        for part in (schema, *map(self.resolved, alternatives)):
            values = [part["const"]] if "const" in part and part is not schema else as_list(part.get("enum"))
            meanings = as_list(part.get("x-enum-descriptions"))
            if part is not schema and len(values) == 1:
                meanings = [": ".join(filter(None, map(prose, [part.get("title"), part.get("description")])))]
            for at, value in enumerate(values):
                self.spend(1)
                meaning = prose(meanings[at]) if at < len(meanings) else ""
                yield literal(value) + f" ({meaning[:_LONGEST_VALUE]})" * bool(meaning)

    def examples(self, holder: dict[Any, Any]) -> Iterator[str]:
        """A schema lists its examples, a parameter or a body names them, and Swagger 2 has one for each media type."""
        listed = [holder["example"]] if "example" in holder else []
        found = [("", value) for value in listed + as_list(holder.get("examples"))[:_MOST_EXAMPLES]]
        for name, value in islice(as_dict(holder.get("examples")).items(), _MOST_EXAMPLES):
            own = self.resolved(value)
            about = ": ".join(filter(None, map(prose, [own.get("summary") or name, own.get("description")])))
            found.append((f" ({about[:_LONGEST_VALUE]})", own.get("value", own.get("externalValue", value))))
        for about, value in found:
            written = literal(value, _LONGEST_EXAMPLE)
            self.spend(1 + len(written) // 20)
            yield f"Example{about}: {written}"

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
