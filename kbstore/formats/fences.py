"""Code in Markdown, with more backticks around it than it holds."""

import re

_BACKTICKS = re.compile("`+")


def _longest_run(code: str) -> int:
    return max(map(len, _BACKTICKS.findall(code))) if "`" in code else 0


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, _longest_run(code) + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def in_one_line(code: str) -> str:
    ticks = "`" * (_longest_run(code) + 1)
    padding = " " * (len(ticks) > 1)
    return f"{ticks}{padding}{' '.join(code.split())}{padding}{ticks}"
