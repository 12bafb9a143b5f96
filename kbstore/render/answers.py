"""An `Answer` as JSON, and the words for it that the terminal, MCP and the page share."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from kbstore.core.content import PAGE_ANCHOR, Kind
from kbstore.core.text import one_line
from kbstore.core.values import HEADING_SEPARATOR
from kbstore.extract.names import squeezed
from kbstore.render.api import upgrade_line
from kbstore.reports import Answer, FurtherPlace, Passage, ReadReport
from kbstore.search.citations import escaped

# `not_found` shows this many passages within this many characters, and as many further places.
_CLOSEST, _CLOSEST_CHARS = 3, 2500
_MOST_WORDS = 8
_FURTHER_FOR_A_MODEL = 2
# A heading that occurs this early in an excerpt is not repeated above it.
_NAMING_LENGTH = 200
_NAME = re.compile(r"\w[_.]\w")
# A quoted line that looks like one of the reply's own: a verdict, a note or a citation.
_LIKE_OWN_LINE = re.compile(
    r"^(?=(?:answered|related|not_found|Further:)(?:$|\. (?:No|The best) passage)|Also searched: "
    r"|Digest this next: |(?<=\n\n)https?://\S+(?:$|  )|\S.*  \(\S+@\S+\))",
    re.MULTILINE,
)
_VERDICTS = {
    "answered": "Answered",
    "related": "Related, but perhaps not the answer",
    "not_found": "Not found",
}


def by_kind(answer: Answer, kinds: Sequence[Kind]) -> dict[str, Any]:
    """The JSON of `/ask`, `ask --json` and `kb.ask`, which lists code and documents apart."""
    results = {f"{kind}_results": [each for each in answer["passages"] if each["kind"] == kind] for kind in kinds}
    keys = ["verdict", "confidence", "uncovered_names", "upgrade", "wordings", "warning"]
    if answer["verdict"] == "not_found":
        keys.append("missing_words")
    return results | {key: value for key, value in answer.items() if key in keys}


def verdict_line(answer: Answer) -> str:
    closest = ["These passages come closest."] * (answer["verdict"] == "not_found" and bool(answer["passages"]))
    return " ".join(
        [f"{_VERDICTS[answer['verdict']]} (confidence {answer['confidence']:.2f}).", *_absent(answer), *closest]
    )


def _absent(answer: Answer) -> list[str]:
    """Sentences that name the question's words which were not found."""
    missing = answer["missing_words"] if answer["verdict"] != "answered" else []
    missing = list(dict.fromkeys([*missing, *answer.get("missing_guesses", ())]))
    uncovered = [name for name in answer.get("uncovered_names", ()) if name not in missing]
    return [
        f"{lead_in}: {', '.join(one_line(word, 60) for word in words[:_MOST_WORDS])}."
        for lead_in, words in (("No passage holds", missing), ("The best passages say nothing about", uncovered))
        if words
    ]


def answer_text(answer: Answer, *, for_tools: bool = False) -> str:
    """The reply for a model or a pipe, which pays for each character: a verdict, excerpts and a few further places."""
    verdict = ". ".join(filter(None, [answer["verdict"], " ".join(_absent(answer))]))
    passages, further = shown(answer)
    notes = [f"Warning: {answer['warning']}"] if "warning" in answer else []
    notes += [f"Also searched: {wording}" for wording in answer.get("wordings", [])]
    notes += [upgrade_line(answer["upgrade"], as_tool_call=for_tools)] if "upgrade" in answer else []
    blocks = ["\n".join([verdict, *notes]), *(cited_text(each, passage_text(each)) for each in passages)]
    if further and answer["verdict"] == "related" and "uncovered_names" not in answer:
        blocks.append("\n".join(["Further:", *map(short_citation, further[:_FURTHER_FOR_A_MODEL])]))
    return "\n\n".join(blocks)


def excerpt_text(passage: Passage) -> str:
    return cited_text(passage, passage["excerpt"])


def cited_text(passage: Passage, text: str) -> str:
    """Quoted lines that could pass for the reply's own are marked as quoted."""
    scores = f"{score_line(passage)}\n" if "parts" in passage else ""
    return f"{short_citation(passage, text)}\n{scores}{_LIKE_OWN_LINE.sub('> ', text)}"


def short_citation(place: Passage | FurtherPlace, text: str = "") -> str:
    """One line that `read` accepts as it is. It leaves out what its address or `text` says already."""
    is_plain_page = "://" in place["location"] and place["version"] == "latest"
    cited = citation(place) + status_tag(place) if is_plain_page else address(place)
    *upper, own = (one_line(short_name(step), 60) for step in place["heading"].split(HEADING_SEPARATOR))
    if "://" in place["location"]:
        # `read` needs the heading where the anchor is that of a wider section. An anchor also garbles a name.
        is_said = squeezed(own) in squeezed(place["location"]) and (
            not _NAME.search(own) or own.strip("()") in cited + text
        )
        return cited if is_said else f"{cited}  {own}"
    said = squeezed(f"{place['location']} {place.get('anchor', '')} {text[:_NAMING_LENGTH]}")
    if upper and own.replace("page ", PAGE_ANCHOR) == place.get("anchor"):
        own = upper.pop()
    # A member needs its class. Constants that share a chunk are all in its heading, and the text names them.
    steps = [*upper[-1:], *[own] * (", " not in own)] if place.get("kind") == "code" else [own]
    return f"{cited}  {HEADING_SEPARATOR.join(step for step in steps if squeezed(step) not in said)}".rstrip()


def shown(answer: Answer) -> tuple[list[Passage], list[Passage | FurtherPlace]]:
    """The passages to show, and the further places. `not_found` can be wrong, so it only makes the reply shorter."""
    passages = answer["passages"]
    if answer["verdict"] != "not_found":
        return passages, [*answer["further"]]
    ends = accumulate(len(passage["text"]) for passage in passages[:_CLOSEST])
    count = max(1, sum(end <= _CLOSEST_CHARS for end in ends))
    rest: list[Passage | FurtherPlace] = [*passages[count:], *answer["further"]]
    return passages[:count], rest[:_CLOSEST]


def passage_title(passage: Passage) -> str:
    title = passage["title"] if passage["kind"] == "code" else passage["heading"] or passage["title"]
    return HEADING_SEPARATOR.join(map(short_name, title.split(HEADING_SEPARATOR)))


def short_name(title: str) -> str:
    """Drop a signature's parameters. A title in which words follow the brackets is a sentence, and stays whole."""
    return re.sub(r"(?<=\w)\((?![^()]*\),? \w).*", "()", title)


def passage_text(passage: Passage) -> str:
    """The text without the `# File:` line of code, since the citation names the file too."""
    return passage["text"].removeprefix(f"# File: {passage['location']}\n")


def score_line(passage: Passage) -> str:
    parts = ", ".join(f"{name} {points:+.2f}" for name, points in passage["parts"].items())
    return f"Score {passage['score']:.2f}: {parts}"


def citation(place: Passage | FurtherPlace) -> str:
    """A URL, or a path with its page, slide or sheet, or else with its lines."""
    if "anchor" in place:
        return f"{escaped(place['location'])}#{place['anchor']}"
    lines = "-".join(dict.fromkeys(str(line) for line in map(place.get, ("line", "start_line", "end_line")) if line))
    return f"{escaped(place['location'])}{lines and ':'}{lines}"


def address(place: Passage | FurtherPlace) -> str:
    """The citation with its source and version. `read` takes it as it is."""
    return f"{citation(place)}  ({full_name(place['source'], place['version'])}){status_tag(place)}"


def status_tag(place: Passage | FurtherPlace | ReadReport) -> str:
    return f"  [{place['status']}]" if "status" in place else ""


def full_name(source: str, version: str) -> str:
    """Return `NAME@LABEL`. A citation's `source` has the label already if that is not the default version."""
    return source if source.endswith(f"@{version}") else f"{source}@{version}"


def place_lines(listed: Sequence[Passage | FurtherPlace]) -> list[str]:
    return [f"{address(place)}  {_short_heading(place['heading'])}".rstrip() for place in listed]


def _short_heading(heading: str) -> str:
    """The last two headings. Each is cut by itself, so that a class's long signature does not hide its member."""
    return HEADING_SEPARATOR.join(one_line(step, 60) for step in heading.split(HEADING_SEPARATOR)[-2:])
