"""The rule for which version of a source is searched by default."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from packaging.version import Version

_DATE = re.compile(r"^(\d{4})-(\d\d)(?:-(\d\d))?(?:T(\d\d):?(\d\d)[\d:.]*Z?)?(?!\d)")
# As in `release-2.0`, `go1.21`, `REL_16_1` or `pkg@2.0.0`. With a single number, it is as likely a branch: `fix-123`.
_PREFIXED = re.compile(r"[A-Za-z@][A-Za-z@/_-]*(\d+(?:[._]\d+)+)(.*)")
_SEMVER_PRERELEASE = re.compile(r"(v?\d+\.\d+\.\d+)-([0-9A-Za-z.-]+)")
_SHORTEST_COMMIT = 7


class Candidate(NamedTuple):
    """What the rule needs to know of a version."""

    label: str
    # False for a label that kbstore made up, such as v2.
    has_own_label: bool = True
    is_default: bool = False
    # False until a site's crawl has ended and been accepted.
    is_whole: bool = True
    is_imported: bool = False
    # Its place among its source's entries in the project's list.
    list_position: int | None = None
    commit_hash: str | None = None
    # For a tree: its address, ref and patterns, and the release that they led to.
    request: object = None
    release: str | None = None

    @property
    def is_named_by_hand(self) -> bool:
        return self.has_own_label and self.label != self.release


class _Number(NamedTuple):
    version: Version
    # The parts of a semver prerelease, in which numbers sort before words.
    identifiers: tuple[tuple[int, int, str], ...] = ()


def choose_default(oldest_first: Sequence[Candidate]) -> Candidate:
    """What the project's list says; else the highest release; else the newest.

    A version that is not whole, or that an import added beside the default, is chosen only for lack of any other.
    """
    whole = [each for each in oldest_first if each.is_whole] or oldest_first
    eligible = [each for each in whole if each.is_default or not each.is_imported] or whole
    if listed := [each for each in eligible if each.list_position is not None]:
        first = min(listed, key=lambda each: each.list_position or 0)
        return first if first.is_named_by_hand else _latest_state(first, eligible)
    is_awaited = any(each.list_position is not None for each in oldest_first)
    if is_awaited and (default := next((each for each in eligible if each.is_default), None)):
        return default
    return _latest_state(_highest_or_newest(eligible), eligible)


def _latest_state(chosen: Candidate, oldest_first: Sequence[Candidate]) -> Candidate:
    """A folder that has changed, or a range that has a new release, is stored as a new version of the same thing."""
    later = oldest_first[oldest_first.index(chosen) :]
    same = [each for each in later if chosen.request and each.request == chosen.request and not each.is_named_by_hand]
    return same[-1] if same else chosen


def _highest_or_newest(oldest_first: Sequence[Candidate]) -> Candidate:
    newest = oldest_first[-1]
    # Of two with one number, `max` takes the first.
    numbers = {each: number for each in reversed(oldest_first) if (number := _number_of(each))}
    if releases := [each for each, number in numbers.items() if not number.version.is_prerelease]:
        return max(releases, key=numbers.__getitem__)
    return max(numbers, key=numbers.__getitem__) if newest in numbers else newest


def release_order(candidate: Candidate) -> tuple[bool, _Number | None]:
    """A key that sorts releases by their numbers, and then labels such as `latest` or `main`."""
    number = _number_of(candidate)
    return number is None, number


def _number_of(candidate: Candidate) -> _Number | None:
    """Its label as a version of PEP 440 or semver, or as a date."""
    label = candidate.label.partition("+")[0].removesuffix(".x")
    # A commit such as 1234567 or 12345b6 would pass for a number.
    is_commit = len(label) >= _SHORTEST_COMMIT and (candidate.commit_hash or "").startswith(label)
    if is_commit or not candidate.has_own_label:
        return None
    label = _DATE.sub(lambda date: ".".join(date.groups("0")), label)
    if prefixed := _PREFIXED.fullmatch(label):
        label = prefixed[1].replace("_", ".") + prefixed[2]
    try:
        if found := _SEMVER_PRERELEASE.fullmatch(label):
            parts = tuple((0, int(each), "") if each.isdigit() else (1, 0, each) for each in found[2].split("."))
            return _Number(Version(f"{found[1]}.dev0"), parts)
        return _Number(Version(label))
    except ValueError:
        return None
