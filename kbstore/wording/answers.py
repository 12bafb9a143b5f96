"""What the terminal and MCP say of an answer."""

from kbstore.plain import one_line
from kbstore.values import HEADING_SEPARATOR, Answer, FurtherPlace, Passage

_CLOSEST = 3
_MOST_WORDS = 8
_VERDICTS = {
    "answered": "Answered",
    "related": "Related, but perhaps not the answer",
    "not_found": "Not found",
}


def verdict_line(answer: Answer) -> str:
    line = f"{_VERDICTS[answer['verdict']]} (confidence {answer['confidence']:.2f})."
    if answer["verdict"] != "answered" and answer["missing_words"]:
        line += f" No passage holds: {', '.join(one_line(word, 60) for word in answer['missing_words'][:_MOST_WORDS])}."
    return line


def address(place: Passage | FurtherPlace) -> str:
    """A URL, or a path with its lines; then its source and version. `read` takes it as it is."""
    lines = "-".join(str(line) for line in map(place.get, ("line", "start_line", "end_line")) if line)
    return f"{place['location']}{lines and ':'}{lines}  ({full_name(place['source'], place['version'])})"


def full_name(source: str, version: str) -> str:
    """A citation's `source` has the label already if it is not the default."""
    return source if source.endswith(f"@{version}") else f"{source}@{version}"


def place_lines(answer: Answer, *, shows_passages: bool) -> list[str]:
    """A line for each further place, or in place of the passages, for the closest few."""
    places = answer["further"] if shows_passages else [*answer["passages"], *answer["further"]][:_CLOSEST]
    return [f"{address(place)}  {_short_heading(place['heading'])}".rstrip() for place in places]


def _short_heading(heading: str) -> str:
    """Each step is cut by itself, or a class's long signature would hide its member's name."""
    return HEADING_SEPARATOR.join(one_line(step, 60) for step in heading.split(HEADING_SEPARATOR)[-2:])
