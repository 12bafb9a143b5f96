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
    """A URL, or a path with its lines and source."""
    lines = "-".join(str(line) for line in map(place.get, ("line", "start_line", "end_line")) if line)
    return f"{place['location']}:{lines}  ({place['source']})" if lines else place["location"]


def place_lines(answer: Answer, *, shows_passages: bool) -> list[str]:
    """A line for each further place, or in place of the passages, for the closest few."""
    places = answer["further"] if shows_passages else [*answer["passages"], *answer["further"]][:_CLOSEST]
    headings = (HEADING_SEPARATOR.join(place["heading"].split(HEADING_SEPARATOR)[-2:]) for place in places)
    return [f"{address(place)}  {one_line(name, 100)}".rstrip() for place, name in zip(places, headings, strict=True)]
