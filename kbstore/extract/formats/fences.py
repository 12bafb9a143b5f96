"""Code in Markdown, with more backticks around it than it holds."""

import re

# A pattern that opens with a literal is found many times faster than "`+".
_BACKTICKS = re.compile("``*")


def _longest_run(code: str) -> int:
    return max(map(len, _BACKTICKS.findall(code))) if "`" in code else 0


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, _longest_run(code) + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def inline_opening(code: str) -> str:
    return "`" * (_longest_run(code) + 1) + " " * ("`" in code)


def inline_code(code: str) -> str:
    opening = inline_opening(code)
    return opening + code + opening[::-1]


def in_one_line(code: str) -> str:
    return inline_code(" ".join(code.split()))
