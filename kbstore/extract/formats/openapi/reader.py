"""Tell OpenAPI from other JSON and YAML, which is code in a tree and no page in a crawl."""

import re

from kbstore.core.content import Content
from kbstore.core.values import PageFacts
from kbstore.errors import ContentError
from kbstore.extract.formats.limited_yaml import load_yaml
from kbstore.extract.formats.openapi.manual import is_openapi, write_manual
from kbstore.extract.formats.reader import Body, Parsed
from kbstore.extract.formats.structured import load_json
from kbstore.extract.formats.table import LARGEST_CODE, MB

_JSON_VERSION = re.compile(r'"(?:openapi|swagger)"\s*:\s*"?[23]')
_YAML_VERSION = re.compile(r"""^["']?(?:openapi|swagger)["']?[ \t]*:[ \t]*["']?[23]""", re.MULTILINE)
_PARTS = re.compile(r"""\b(?:paths|webhooks|components)["']?\s*:""")


def read(body: Body) -> Parsed:
    text = body.text()
    is_json = text.lstrip().startswith("{")
    if (_JSON_VERSION if is_json else _YAML_VERSION).search(text) and _PARTS.search(text):
        document = load_json(text) if is_json else load_yaml(text)
        if is_openapi(document):
            return Parsed(write_manual(document))
    if body.url:
        return Parsed(Content("doc", ""), PageFacts(left_out="file_type"))
    if len(body.data) > LARGEST_CODE:
        raise ContentError(f"larger than {LARGEST_CODE // MB} MB")
    return Parsed(Content("code", text))
