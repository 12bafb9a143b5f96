"""Recognises questions that one passage cannot settle: comparisons, and requests for everything about a subject."""

import re

from kbstore.extract.terms import stems

_MOST_PARTS, _LONGEST_PART, _LONGEST_QUESTION = 4, 4, 200
_COMPARISON = re.compile(
    r"(?:compare|comparison (?:of|between)|(?:.{0,30} )?differences? between) (?P<listed>.+)"
    r"|how (?:do|does|is|are) (?P<differing>.+ (?:differ|different|compare) (?:from|to|with) .+)"
    r"|(?P<opposed>.+ (?:vs\.?|versus) .+)",
    re.IGNORECASE,
)
_JOINT = re.compile(
    r",? (?:and|vs\.?|versus|(?:differ |different |compare )(?:from|to|with)) |, |(?<=\w) with (?!.* and )",
    re.IGNORECASE,
)
_ARTICLE = re.compile(r"^(?:an?|the) (?=\S)")
_SURVEY = re.compile(
    r"(?:(?:tell me|show me|give me|find|learn|read) )?(?:everything|all)(?: there is(?: to know)?| you know)? "
    r"(?:about|on) (.+)",
    re.IGNORECASE,
)
# What a reference puts before a name: its kind, a section's number, or its owners.
_BEFORE_A_NAME = re.compile(
    r"(?:class|def|enum|function|interface|module|struct|the|trait|type) |[\d.]+ |\w+(?:\.|::)", re.I
)


def _typed(question: str) -> str:
    return question.strip().rstrip("?.!") if len(question) <= _LONGEST_QUESTION else ""


def compared_subjects(question: str) -> list[str]:
    """Return X and Y for "compare X and Y", and an empty list for any other question."""
    match = _COMPARISON.fullmatch(_typed(question))
    subjects = [_ARTICLE.sub("", each.strip()) for each in _JOINT.split(match[match.lastgroup or 0])] if match else []
    are_names = all(re.search(r"[^\W_]", each) and len(each.split()) <= _LONGEST_PART for each in subjects)
    return subjects if are_names and 1 < len(set(subjects)) == len(subjects) <= _MOST_PARTS else []


def is_name_of(heading: str, subject: str) -> bool:
    """`class tuple()` and "Tuples" name a tuple, while "named tuple" names something else."""
    name, wanted = re.split(r"[(<—]", heading[:_LONGEST_QUESTION])[0].strip(), stems(subject)
    while stems(name) != wanted:
        if not (before := _BEFORE_A_NAME.match(name)):
            return False
        name = name[before.end() :]
    return True


def surveyed_subject(question: str) -> str | None:
    """Return Z for "everything about Z"."""
    match = _SURVEY.fullmatch(_typed(question))
    return match[1] if match and re.search(r"[^\W_]", match[1]) else None
