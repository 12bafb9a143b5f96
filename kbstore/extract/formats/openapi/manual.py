"""An OpenAPI document as Markdown, with an entry for each operation and each named schema."""

from collections.abc import Iterable, Iterator
from typing import Any

from kbstore.core.content import Content, Mark
from kbstore.core.text import storable, unix_lines
from kbstore.errors import ContentError
from kbstore.extract.formats.markdown import read_markdown, slug, with_code_closed
from kbstore.extract.formats.openapi.schemas import Schemas, literal, prose
from kbstore.extract.formats.structured import as_dict, as_list, as_text
from kbstore.extract.formats.table import MB

LONGEST_MANUAL = 20 * MB
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")


def is_openapi(document: Any) -> bool:
    found = as_dict(document)
    has_parts = any(isinstance(found.get(part), dict) for part in ("paths", "webhooks", "components"))
    return has_parts and as_text(found.get("openapi") or found.get("swagger")).startswith(("2", "3"))


def write_manual(document: dict[str, Any]) -> Content:
    return _Manual(document).write()


class _Manual:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._schemas = Schemas(document)
        self._pieces: list[str] = []
        self._length = 0
        self._marks: list[Mark] = []

    def write(self) -> Content:
        info, components = as_dict(self._document.get("info")), as_dict(self._document.get("components"))
        title = storable(prose(info.get("title")))[:300] or "API"
        self._heading(0, title, "")
        self._list("", self._addresses(info))
        self._guide(info.get("description"), 0)
        self._security(as_dict(components.get("securitySchemes") or self._document.get("securityDefinitions")))
        for tag in map(as_dict, as_list(self._document.get("tags"))):
            if tag.get("description"):
                self._heading(1, prose(tag.get("name")), f"tag/{prose(tag.get('name'))}")
                self._guide(tag["description"], 1)
        for part, prefix in (("paths", ""), ("webhooks", "Webhook "), ("x-webhooks", "Webhook ")):
            for path, item in as_dict(self._document.get(part)).items():
                self._path(prefix, prose(path), self._schemas.resolved(item))
        for name, schema in as_dict(components.get("schemas") or self._document.get("definitions")).items():
            self._heading(1, f"Schema {prose(name)}", f"schema/{prose(name)}")
            self._list(self._schemas.line(prose(name), schema, []), self._schemas.fields(schema), may_be_empty=True)
        return Content("doc", "".join(self._pieces), title, self._marks)

    def _add(self, text: str) -> None:
        self._pieces.append(storable(text))
        self._length += len(text)
        if self._length > LONGEST_MANUAL:
            raise ContentError(f"it is larger than {LONGEST_MANUAL // MB} MB with its references expanded")

    def _heading(self, level: int, title: str, anchor: str) -> None:
        self._marks.append(Mark(self._length, level, storable(title), storable(anchor.replace(" ", "-"))))
        self._add(f"{'#' * (level + 1)} {title}\n\n")

    def _guide(self, description: Any, level: int) -> None:
        """Markdown that may have sections of its own."""
        if text := with_code_closed(storable(unix_lines(as_text(description)))):
            for mark in read_markdown(text).outline if "#" in text else ():
                self._marks.append(mark._replace(offset=self._length + mark.offset, level=level + max(1, mark.level)))
            self._add(f"{text}\n\n")

    def _list(self, lead: str, lines: Iterable[str], *, may_be_empty: bool = False) -> None:
        is_empty = True
        for line in lines:
            self._add(f"{lead}\n\n" * bool(is_empty and lead) + f"{line}\n")
            is_empty = False
        self._add("\n" if not is_empty else f"{lead}\n\n" * may_be_empty)

    def _addresses(self, info: dict[str, Any]) -> Iterator[str]:
        if version := prose(info.get("version")):
            yield f"- Version: {version}"
        for server in map(as_dict, as_list(self._document.get("servers"))):
            yield f"- Server: {prose(server.get('url'))} {prose(server.get('description'))}".rstrip()
            for name, variable in as_dict(server.get("variables")).items():
                yield "  - " + self._schemas.line(literal(name), variable, [])
        if base := prose(self._document.get("host")) + prose(self._document.get("basePath")):
            yield f"- Server: {base}"

    def _security(self, schemes: dict[Any, Any]) -> None:
        if schemes:
            self._heading(1, "Authentication", "section/Authentication")
            self._list("", (line for name, scheme in schemes.items() for line in self._scheme(name, scheme)))

    def _scheme(self, name: Any, reference: Any) -> Iterator[str]:
        scheme = self._schemas.resolved(reference)
        notes = [prose(scheme.get(key)) for key in ("scheme", "bearerFormat", "in", "name", "openIdConnectUrl")]
        yield "- " + self._schemas.line(literal(prose(name)), scheme, notes)
        for flow in (scheme, *map(as_dict, as_dict(scheme.get("flows")).values())):
            self._schemas.spend(1)
            yield from (f"  - {key}: {prose(flow[key])}" for key in ("authorizationUrl", "tokenUrl") if key in flow)
            for scope, meaning in as_dict(flow.get("scopes")).items():
                yield f"  - Scope {literal(prose(scope))}: {prose(meaning)}"

    def _path(self, prefix: str, path: str, item: dict[Any, Any], level: int = 1) -> None:
        if "$ref" in item:
            self._heading(level, prefix + path, slug(path))
            self._add(f"Described in {literal(item['$ref'])}.\n\n")
        for method in item:
            if method in _METHODS:
                self._operation(f"{prefix}{method.upper()} {path}", self._schemas.resolved(item[method]), item, level)

    def _operation(self, name: str, operation: dict[Any, Any], item: dict[Any, Any], level: int) -> None:
        summary, identifier = (
            prose(operation.get("summary") or item.get("summary")),
            prose(operation.get("operationId")),
        )
        anchor = f"operation/{identifier}" if identifier else slug(name.replace(" /", " ").replace("/", " "))
        self._heading(level, f"{name}: {summary}" if summary else name, anchor)
        self._guide(operation.get("description") or item.get("description"), level)
        self._list("", self._facts(operation, identifier))
        self._list(
            "Parameters:", self._parameters(as_list(item.get("parameters")) + as_list(operation.get("parameters")))
        )
        if body := self._schemas.resolved(operation.get("requestBody")):
            self._list("Request body:", self._message("Body", body))
        responses = as_dict(operation.get("responses")).items()
        self._list("Responses:", (line for code, each in responses for line in self._message(prose(code), each)))
        # A callback's own callbacks are left out, since references could make them endless.
        for event, callback in as_dict(operation.get("callbacks") if level == 1 else None).items():
            for address, called in self._schemas.resolved(callback).items():
                self._path(f"Callback {prose(event)}: ", prose(address), self._schemas.resolved(called), level + 1)

    def _facts(self, operation: dict[Any, Any], identifier: str) -> Iterator[str]:
        if operation.get("deprecated") is True:
            yield "- Deprecated"
        if identifier:
            yield f"- Operation: {literal(identifier)}"
        if tags := as_list(operation.get("tags"))[:20]:
            yield f"- Tags: {', '.join(map(prose, tags))}"
        for choice in as_list(operation.get("security", self._document.get("security")))[:20]:
            for name, scopes in as_dict(choice).items():
                yield f"- Authentication: {' '.join(map(prose, [name, *as_list(scopes)[:50]]))}"

    def _parameters(self, listed: list[Any]) -> Iterator[str]:
        # An operation's own parameter replaces that of its path.
        resolved = map(self._schemas.resolved, listed)
        distinct = {(prose(each.get("name") or each.get("$ref")), prose(each.get("in"))): each for each in resolved}
        for (name, place), parameter in distinct.items():
            media = next(iter(as_dict(parameter.get("content")).values()), None)
            # In Swagger 2, a parameter is its own schema.
            schema = parameter.get("schema") or as_dict(media).get("schema") or parameter
            notes = [place, *(flag for flag in ("required", "deprecated") if parameter.get(flag) is True)]
            yield "- " + self._schemas.line(literal(name), schema, notes, parameter.get("description"))
            yield from self._schemas.fields(schema, "  ")
            yield from self._examples([as_dict(media), *[parameter] * (schema is not parameter)])

    def _message(self, name: str, reference: Any) -> Iterator[str]:
        """A request's body, or a response. Its media types mostly share one schema, so the first stands for all."""
        message = self._schemas.resolved(reference)
        content = as_dict(message.get("content"))
        self._schemas.spend(len(content))
        media = next((each for each in map(as_dict, content.values()) if each.get("schema")), message)
        notes = [*map(prose, content), *["required"] * (message.get("required") is True)]
        yield "- " + self._schemas.line(
            name, media.get("schema"), notes, message.get("description") or message.get("$ref")
        )
        yield from self._schemas.fields(media.get("schema"), "  ")
        for header, described in as_dict(message.get("headers")).items():
            own = self._schemas.resolved(described)
            label = f"Header {literal(prose(header))}"
            yield "  - " + self._schemas.line(label, own.get("schema") or own, [], own.get("description"))
            yield from self._examples([own] * ("schema" in own), "    ")
        yield from self._examples([message, *map(as_dict, content.values())])

    def _examples(self, holders: list[dict[Any, Any]], indent: str = "  ") -> Iterable[str]:
        return dict.fromkeys(f"{indent}- {example}" for each in holders for example in self._schemas.examples(each))
