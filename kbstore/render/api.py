"""The report of `changes --api`, and the advice that leads to it, as lines of text."""

from collections.abc import Iterator
from itertools import groupby

from kbstore.render.lists import tally
from kbstore.reports import ApiChange, ApiReport, Upgrade

_LONGEST_SIGNATURE = 160
_MOST_NAMED = 3
_NO_CHANGELOG = "No stored changelog covers this; to add one, crawl the library's site under the same name."


def summary_lines(report: ApiReport) -> Iterator[str]:
    for each in report["sources"]:
        yield f"{each['new']}, against {each['old']}: {tally(each['counts']) or 'no public name differs'}."
        if each["unread"]:
            yield f"Not compared, since they do not parse: {_some(each['unread'])}"
        if not each["has_changelog"]:
            yield _NO_CHANGELOG


def api_lines(report: ApiReport) -> Iterator[str]:
    yield from summary_lines(report)
    for heading, rows in groupby(report["api"], group_of):
        yield f"\n{heading}:"
        for row in rows:
            yield from _row_lines(row)
    for notes in report["changelog"]:
        if notes["text"]:
            yield f"\n{notes['location']}  ({notes['source']})\n{notes['text']}" + "\n…" * notes["truncated"]
    if unshown := [each["location"] for each in report["changelog"] if not each["text"]]:
        yield f"\nMore of the changelog: {_some(unshown, 2 * _MOST_NAMED)}"


def group_of(row: ApiChange) -> str:
    if row["used_at"]:
        return "Mentioned in your code"
    return "Changed, with no known break" if row["change"] == "changed" and not row["breaks"] else row["change"].title()


def _some(names: list[str], most: int = _MOST_NAMED) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit].rpartition(', ')[0] or text[:limit]} …"


def _called(signature: str | None) -> str:
    """A signature without the name that it starts with."""
    text = signature or ""
    start = min((at for sign in "(<:?" if (at := text.find(sign)) > 0), default=len(text))
    return "" if " " in text[:start].removeprefix("async ") else text[start:]


def _row_lines(row: ApiChange) -> Iterator[str]:
    change = f"{row['change']} " * bool(row["used_at"])
    signature = "" if row["change"] == "changed" else _cut(_called(row["before"] or row["after"]), 80)
    kind = " (module)" * ("module" in (row["before"], row["after"]))
    also = f"  (also {_some(row['also'], 2)})" * bool(row["also"] and row["breaks"])
    yield f"  {change}{row['name']}{signature}{kind}{row['note'] and ': '}{row['note']}{also}"
    if row["change"] == "changed":
        before, after = _differing(row["before"] or "", row["after"] or "")
        yield from (f"    - {before}", f"    + {after}") if row["breaks"] or row["used_at"] else [f"    now {after}"]
    if row["used_at"]:
        yield f"    at {_some([each.partition('  ')[0] for each in row['used_at']])}"


def _differing(before: str, after: str) -> tuple[str, str]:
    """Long signatures are shown from near where they first differ."""
    same = next((at for at, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), len(before))
    start = before.rfind(", ", 0, same) + 2 if max(len(before), len(after)) > _LONGEST_SIGNATURE else 0
    start = start if start > _LONGEST_SIGNATURE // 4 else 0
    first, second = ("… " * bool(start) + _cut(each[start:], _LONGEST_SIGNATURE) for each in (before, after))
    return first, second


def upgrade_line(upgrade: Upgrade, *, as_tool_call: bool = False) -> str:
    return _how_to_compare(upgrade, as_tool_call) + f" {_NO_CHANGELOG}" * (not upgrade["has_changelog"])


def _how_to_compare(upgrade: Upgrade, as_tool_call: bool) -> str:
    """Say how to list the names that differ, or why that cannot be done."""
    old, new, missing = upgrade["old"], upgrade["new"], upgrade["missing"]
    commands = " and ".join(f"`{each}`" for each in upgrade["commands"])
    if missing:
        absent = f"{' and '.join(missing)} {'are' if missing[1:] else 'is'} not stored"
        return f"{absent}, so the public names cannot be compared." + f" Run {commands}." * bool(commands)
    if not old:
        return f"No version before {new} is stored, so the public names cannot be compared."
    call = f'call changes(old="{old}", new="{new}", api=true)' if as_tool_call else f"run {commands}"
    return f"For the public names that were removed or changed, {call}."
