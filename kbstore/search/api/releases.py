"""Releases by their numbers: which stored version came before another, and what a changelog says of those between."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from kbstore.search.ranking.priors import CHANGELOG
from kbstore.search.sections import OutlinedText, Section
from kbstore.store import catalog
from kbstore.store.catalog import SourceVersion
from kbstore.store.documents import load_content
from kbstore.store.versions import versions_of

Number = tuple[int, ...]
_NUMBER = re.compile(r"\d{1,9}(?:\.\d{1,9}){0,5}")
# As in `Version 3.0`, `[1.2.0] - 2020-01-01` or `What's new in Django 4.2`.
_RELEASE_TITLE = re.compile(
    r"\W*+(?:[^\W\d]\S*+\s++){0,4}?\W*+(?:[^\W\d][\w/-]*?[@-])?[vV]?(\d{1,9}(?:\.\d{1,9}){1,5})"
)
_README = re.compile(r"readme(?:\.\w+)?", re.IGNORECASE)
_BREAKING_TITLE = re.compile(r"\b(?:breaking|incompatib|remov|major changes)", re.IGNORECASE)
_MOST_FILES = 400


class Release(NamedTuple):
    """A changelog's section."""

    number: Number
    version: SourceVersion
    document_id: int
    document: OutlinedText
    section: Section


def number_of(label: str) -> Number:
    """Empty for a label that has none. A prerelease has the number of its release."""
    found = _NUMBER.search(label)
    return tuple(map(int, found[0].split("."))) if found else ()


def cut_to(number: Number, other: Number) -> Number:
    """The number with as many parts as another, so that `2.3` can stand for all of its patch releases."""
    return (*number, *[0] * len(other))[: len(other)]


def stored_versions(connection: Connection, version: SourceVersion) -> list[SourceVersion]:
    """All versions of its source, oldest first."""
    return [SourceVersion(version.source, each) for each in versions_of(connection, version.source.id)]


def version_before(connection: Connection, version: SourceVersion) -> SourceVersion | None:
    """The highest of the lower releases, or else, as after a downgrade, the version that was stored before it."""
    known, number = stored_versions(connection, version), _release_number(version)
    if lower := [each for each in known if () < _release_number(each) < number]:
        return max(reversed(lower), key=_release_number)
    is_first = number and not version.version.is_default
    return None if is_first else next(reversed(known[: known.index(version)]), None)


def _release_number(version: SourceVersion) -> Number:
    return number_of(version.label) if version.version.has_own_label and "." in version.label else ()


def releases_between(
    connection: Connection, versions: Sequence[SourceVersion], low: Number, high: Number
) -> list[Release]:
    """The sections on the releases after `low`, up to `high`. Major releases come first, since they break most.

    Each release is taken from the first document that has it, in the order of `versions`.
    """
    found: dict[Number, list[Release]] = {}
    for version in versions if high else ():
        documents = catalog.document_ids(connection, version)
        changelogs = sorted(filter(CHANGELOG.search, documents), key=lambda each: (each.count("/"), len(each)))
        for location in [*changelogs[:_MOST_FILES], *filter(_README.fullmatch, documents)]:
            document = OutlinedText(load_content(connection, documents[location]), location)
            for number, section in _sections(document) if document.content.kind == "doc" else ():
                is_last = cut_to(number, high) == high
                if cut_to(number, high) <= high and (cut_to(number, low) > low if low and low != high else is_last):
                    same = found.setdefault(_without_zeros(number), [])
                    if not same or same[0].document is document:
                        same.append(Release(number, version, documents[location], document, section))
    for same in found.values():
        # What breaks is often told only under a prerelease.
        same.sort(key=lambda each: not any(breaking_parts(each)))
    return [each for number in sorted(found, key=lambda number: (len(number), number)) for each in found[number]]


def breaking_parts(release: Release) -> Iterator[Release]:
    """The subsections of a release whose titles say that old code may fail."""
    for part in release.document.sections:
        if release.section.start < part.start < release.section.end and _BREAKING_TITLE.search(part.title):
            yield release._replace(section=part)


def _without_zeros(number: Number) -> Number:
    return number[: max((at + 1 for at, part in enumerate(number) if part), default=1)]


def _sections(document: OutlinedText) -> Iterator[tuple[Number, Section]]:
    """A numbered heading inside a release's section counts only if it is one of that series: not "Drop Python 3.7"."""
    found: list[tuple[Number, Section]] = []
    outer: list[tuple[Number, Section]] = []
    for section in document.sections:
        outer = [each for each in outer if each[1].end > section.start]
        if title := _RELEASE_TITLE.match(section.title):
            number = number_of(title[1])
            if not outer or number[:1] == outer[-1][0][:1] or section.title.lstrip("[v").startswith(title[1]):
                found.append((number, section))
                outer.append(found[-1])
    for (number, section), following in zip(found, [*found[1:], None], strict=False):
        yield number, replace(section, end=min(section.end, following[1].start)) if following else section
