"""The rule for a source's default version, as a table."""

from itertools import permutations

import pytest

from kbstore.core.default_version import Candidate, choose_default


@pytest.mark.parametrize(
    ("highest", "others"),
    [
        ("3.10", "3.9 3"),
        ("v2.0", "v1.9 1.10.0"),
        ("2.0.0", "1.0.0-next.3 3.0.0rc1 3.0.0-beta.1"),
        ("2.0.0", "2.0.0-1 2.0.0.dev4"),
        ("2.0.x", "2.0rc1 1.1.x"),
        ("2.0.post1", "2.0"),
        ("1!1.0", "2024.1"),
        ("1.1.0+build.5", "1.0.0+build.9"),
        ("2024-10-01", "2024-09-01 2024-09 2025-01-01-preview"),
        ("2024-10", "2024-09-30"),
        ("2.0", "main stable fix-123"),
        ("release-2.0", "release-1.10 release-3.0rc1"),
        ("go1.21", "go1.9"),
        ("REL_16_1", "REL_15_3"),
        ("@scope/pkg@2.0.0", "@scope/pkg@1.0.0 @scope/pkg@3.0.0-next.1"),
        ("2024-10-01T10:00", "2024-10-01T09:30 2024-09-01T11:00:00Z"),
        ("3.0.0rc2", "3.0.0rc1 3.0.0b9 3.0.0.dev7"),
        ("1.0.0-beta.10", "1.0.0-beta.9 1.0.0-beta 1.0.0-alpha.11"),
        ("1.0.0-rc.1", "1.0.0-next.3 1.0.0-beta.2"),
        ("1.0", "9" * 5000),
    ],
    ids=lambda each: each[:40],
)
def test_the_highest_release_wins_in_any_order(highest, others):
    for labels in permutations([highest, *others.split()]):
        assert choose_default([Candidate(each) for each in labels]).label == highest


def made_up(label, request="./lib", **details):
    return Candidate(label, has_own_label=False, request=request, **details)


def release(label, request, **details):
    return Candidate(label, request=request, release=label, **details)


CASES = {
    "the newest of names": ([Candidate("stable"), Candidate("dev")], "dev"),
    "a name after a prerelease": ([Candidate("3.0rc1"), Candidate("main")], "main"),
    "a commit is no number": ([Candidate("2.0"), Candidate("1234567", commit_hash="1234567abc")], "2.0"),
    "nor is a made-up label": ([Candidate("1.0"), made_up("v2")], "1.0"),
    "the listed one": ([Candidate("2.3.3", list_position=0), Candidate("3.0.3")], "2.3.3"),
    "the first listed": ([Candidate("dev", list_position=1), Candidate("stable", list_position=0)], "stable"),
    "the first listed that is whole": (
        [Candidate("3", list_position=0, is_whole=False), Candidate("1", list_position=1), Candidate("2")],
        "1",
    ),
    "the default, until a listed one is whole": (
        [Candidate("1", is_default=True), Candidate("3"), Candidate("2", list_position=0, is_whole=False)],
        "1",
    ),
    "a whole one": ([Candidate("1"), Candidate("2", is_whole=False)], "1"),
    "for lack of a whole one": ([Candidate("2", is_whole=False), Candidate("1", is_whole=False)], "2"),
    "one's own": ([Candidate("1"), Candidate("2", is_imported=True)], "1"),
    "an imported default": ([Candidate("2", is_imported=True, is_default=True), Candidate("1")], "2"),
    "for lack of one's own": ([Candidate("2", is_imported=True), Candidate("1", is_imported=True)], "2"),
    "a listed folder as it is now": ([made_up("v1", list_position=0), made_up("v2"), made_up("v3", "./b")], "v2"),
    "a labelled folder as it is now": ([Candidate("9.0", request="./lib"), made_up("v2"), Candidate("1.0")], "v2"),
    "the label that is listed": ([Candidate("1", request="./lib", list_position=0), made_up("v2")], "1"),
    "a listed range's new release": (
        [release("1.0", "<2", list_position=0), release("1.1", "<2"), release("2.0", "==2.0")],
        "1.1",
    ),
}


@pytest.mark.parametrize(("oldest_first", "default"), CASES.values(), ids=CASES)
def test_the_rule(oldest_first, default):
    assert choose_default(oldest_first).label == default
