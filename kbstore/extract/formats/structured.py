"""JSON as plain values, and ways to walk values whose shape cannot be trusted."""

import json
from typing import Any

from kbstore.errors import ContentError


def load_json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except ValueError as error:
        raise ContentError(f"it is not valid JSON: {error}") from None
    except RecursionError:
        raise ContentError("the JSON is nested too deep") from None


def as_dict(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return str(value).strip() if isinstance(value, str | int | float) else ""
