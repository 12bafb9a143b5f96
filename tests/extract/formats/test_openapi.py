import json

import pytest
import yaml
from helpers import Answer, column, page
from hypothesis import given
from hypothesis import strategies as st
from readers import entries, read, read_text

from kbstore.errors import ContentError

FIRING = {"$ref": "#/components/schemas/Firing"}
HEAT = {"name": "heat", "in": "query", "description": "In degrees.", "schema": {"type": "integer", "default": 900}}
API = {
    "openapi": "3.1.0",
    "info": {"title": "Kiln", "version": "1.10"},
    "paths": {
        "/firings": {
            "parameters": [{"$ref": "#/components/parameters/heat"}],
            "post": {
                "operationId": "fire",
                "summary": "Start one",
                "requestBody": {"required": True, "content": {"application/json": {"schema": FIRING}}},
                "responses": {"201": {"description": "Lit."}, "409": {"$ref": "errors.yaml#/Busy"}},
            },
        }
    },
    "components": {
        "parameters": {"heat": HEAT},
        "schemas": {"Firing": {"required": ["fuel"], "properties": {"fuel": {"enum": ["gas", "no"]}, "next": FIRING}}},
    },
}
OPERATION = """## POST /firings: Start one

- Operation: `fire`

Parameters:

- `heat` (integer, query): In degrees. Default: `900`.

Request body:

- Body (Firing, application/json, required)
  - `fuel` (required): One of: `gas`, `no`.
  - `next` (Firing)

Responses:

- 201: Lit.
- 409: errors.yaml#/Busy
"""


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (json.dumps(API), "json"),
        (yaml.dump(API, sort_keys=False).replace("'no'", "no").replace("'1.10'", "1.10"), "yaml"),
        (yaml.dump(API, sort_keys=False).replace("true", "TRUE"), "yaml"),
    ],
    ids=["json", "yaml", "capitals"],
)
def test_each_operation_and_schema_is_an_entry(text, name):
    document = read_text(text, name)
    assert (document.kind, document.title) == ("doc", "Kiln")
    assert OPERATION in document.text
    assert "Version: 1.10" in document.text
    assert entries(document)[1:] == [
        ("Kiln > POST /firings: Start one", "operation/fire"),
        ("Kiln > Schema Firing", "schema/Firing"),
    ]


def test_an_optional_value_keeps_its_choices():
    schemas = {"Fuel": {"anyOf": [{"type": "string", "enum": ["gas"]}, {"type": "null"}]}}
    text = read_text(json.dumps(API | {"components": {"schemas": schemas}}), "json").text
    assert "Fuel (string or null): One of: `gas`." in text


@pytest.mark.parametrize("key", ["default", "example", "const"])
@pytest.mark.parametrize(("name", "form"), [("password", ""), ("apiKey", ""), ("pin", "password")])
def test_a_secret_that_a_field_gives_as_its_value_is_masked(name, form, key):
    secret, identifier = "q7Zk2Lw9" + "Xv4Tb8Nc1Rd5", "Hy6Mf3Js0" + "Pg7Ue2Ka9Wo"
    field = {"type": "string", "format": form, "description": "Keep it (very) safe.", key: secret}
    operation = {"parameters": [{"name": name, "in": "query", "schema": field}]}
    schemas = {"Login": {"properties": {name: field, "id": {key: identifier}}}, name: field}
    api = API | {"paths": {"/a": {"get": operation}}, "components": {"schemas": schemas}}
    document = read_text(json.dumps(api), "json")
    assert secret not in document.text
    assert identifier in document.text
    assert document.masked == 3


def test_swagger_2():
    parameters = [{"name": "id", "in": "path", "type": "string", "required": True}]
    responses = {"200": {"description": "It.", "schema": {"type": "array", "items": {"$ref": "#/definitions/Pot"}}}}
    api = {"swagger": "2.0", "paths": {"/{id}": {"get": {"parameters": parameters, "responses": responses}}}}
    text = read_text(json.dumps(api | {"definitions": {"Pot": {"properties": {"size": {}}}}}), "json").text
    assert "- `id` (string, path, required)\n" in text
    assert "- 200 (array of Pot): It.\n  - `size`\n" in text


@pytest.mark.parametrize(
    "text", ['{"dependencies": {"swagger": "2.1"}, "paths": {}}', "{broken", "a: [\n", "tool:\n  openapi: 3\npaths: {}"]
)
def test_other_data_stays_code(text):
    document = read_text(text, "yaml")
    assert (document.kind, document.text) == ("code", text)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("a: [\n", "not valid YAML"),
        ("a: !!python/name:os.getcwd\n", "not valid YAML"),
        ("a: " + "[" * 50_000, "nest"),
        ("a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)), "aliases"),
    ],
    ids=["broken", "tag", "deep", "aliases"],
)
def test_bad_yaml_is_refused(rest, cause):
    with pytest.raises(ContentError, match=cause):
        read_text(f"openapi: 3.0.0\npaths: {{}}\n{rest}", "yaml")


def test_references_that_multiply_are_refused(monkeypatch):
    monkeypatch.setattr("kbstore.extract.formats.openapi.schemas.MOST_STEPS", 10_000)
    with pytest.raises(ContentError, match="expand"):
        read_text(json.dumps(API | {"components": {"schemas": {"Firing": {"allOf": [FIRING] * 50}}}}), "json")


KEYS = """$ref get parameters responses requestBody content schema schemas properties items allOf oneOf enum required
    name description example examples headers type security tags flows securitySchemes default /a""".split()
VALUES = st.recursive(
    st.sampled_from([None, True, 1, "", "# x", "\ud800", "#/paths", "#/components", "#/paths/get/0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=25,
)


@given(VALUES, VALUES)
def test_any_shape_is_read(first, second):
    operation = {"parameters": [first], "requestBody": second, "responses": {"200": first}, "security": second}
    components = {"schemas": {"A": first, "B": second}, "securitySchemes": first}
    api = {"openapi": "3", "info": first, "paths": {"/a": {"get": operation}, "/b": second}, "components": components}
    assert "## GET /a" in read_text(json.dumps(api), "json").text


@pytest.mark.parametrize(
    "viewer",
    [
        '<div id="swagger-ui"></div><script>SwaggerUIBundle({dom_id: "#swagger-ui", url: \'api\'})</script>',
        '<redoc spec-url="api"></redoc><script src="redoc.js"></script>',
        '<div id="r"></div><script>Redoc.init("api", {}, r)</script>',
    ],
)
async def test_a_crawl_finds_the_document_behind_a_viewer_with_no_browser(serve, crawl, viewer):
    site = serve({"/": viewer, "/api": Answer(json.dumps(API), type="application/json")})
    await crawl(site.url(), render="never")
    assert [OPERATION in text for text in column("SELECT content FROM pages")] == [True]


def test_a_document_inside_a_viewer_is_read():
    state = json.dumps({"menu": {}, "spec": {"data": API}})
    assert OPERATION in read(f"<h1>Kiln</h1><script>const __redoc_state = {state};</script>").content


async def test_a_crawl_stores_no_other_data_and_leaves_its_scope_for_no_viewer(serve, crawl):
    viewer = '<redoc spec-url="/private.json"></redoc><script></script>'
    site = serve(
        {
            "/docs/": page("Kiln", "Fire it.", ["a.json", "api.yaml", "b.yaml", "viewer"]),
            "/docs/a.json": Answer('{"heat": 900}', type="application/json"),
            "/docs/api.yaml": Answer(yaml.dump(API), type="text/plain"),
            "/docs/b.yaml": Answer("heat: 900", type="text/plain"),
            "/docs/viewer": viewer,
        }
    )
    await crawl(site.url("/docs/"), render="never")
    assert column("SELECT url FROM pages ORDER BY url") == [site.url("/docs/"), site.url("/docs/api.yaml")]
    assert "/private.json" not in [seen.path for seen in site.seen]


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ({"oneOf": [{"const": "gas", "description": "Fast"}, {"const": 0}]}, "One of: `gas` (Fast), `0`."),
        ({"anyOf": [{"enum": ["gas", "wood"]}, {"type": "string"}]}, "One of: `gas`, `wood`."),
        ({"items": {"enum": ["gas"], "x-enum-descriptions": ["Fast"]}}, "One of: `gas` (Fast)."),
        ({"enum": list(range(300))}, "`199`, …."),
        ({"exclusiveMinimum": 0, "multipleOf": 5}, "Greater than: `0`. Multiple of: `5`."),
        ({"minimum": 1, "exclusiveMinimum": False, "maximum": 9, "exclusiveMaximum": True}, "`1`. Less than: `9`."),
        ({"uniqueItems": True, "items": {"maxLength": 3}}, "unique items): Each item: Maximum length: `3`."),
        ({"examples": [0, "six"]}, "Example: `0`. Example: `six`."),
    ],
)
def test_a_schema_keeps_its_choices_bounds_and_examples(schema, said):
    assert said in read_text(json.dumps(API | {"components": {"schemas": {"Fuel": schema}}}), "json").text


def test_an_operation_keeps_its_examples_and_callbacks():
    examples = {"slow": {"summary": "Overnight", "value": {"hours": 9}}, "none": {"value": False}}
    operation = {
        "parameters": [HEAT | {"example": 950}],
        "requestBody": {"content": {"application/json": {"examples": examples}}},
        "callbacks": {"cooled": {"{$request.body#/url}": {"$ref": "#/paths/~1firings"}}},
    }
    document = read_text(json.dumps(API | {"paths": {"/firings": {"post": operation}}}), "json")
    assert "Default: `900`.\n  - Example: `950`\n" in document.text
    assert '  - Example (Overnight): `{"hours": 9}`\n  - Example (none): `false`\n' in document.text
    assert entries(document)[2][0] == "Kiln > POST /firings > Callback cooled: POST {$request.body#/url}"
