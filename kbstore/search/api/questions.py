"""Two kinds of question have an answer that needs no guessing: a public name, and what changed in a library.

`ask` calls this for every question, so all that is slow to import is imported once a question is of such a kind.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kbstore.core.chunk_ids import document_of
from kbstore.core.content import Kind
from kbstore.reports import Upgrade
from kbstore.search.ranking.priors import TESTS
from kbstore.search.ranking.query import Query
from kbstore.search.ranking.scorer import Ranking, rank
from kbstore.search.searcher import Searcher
from kbstore.store import index

if TYPE_CHECKING:
    from kbstore.extract.api.symbols import Symbol
    from kbstore.store.catalog import SourceVersion

_VERSION = r"(?<![\w.])v?(\d{1,9}(?:\.\d{1,9}){0,5})(?:\.x)?(?!\w|\.\w)"
_TWO_VERSIONS = re.compile(rf"{_VERSION} *(?:to|and|vs\.?|versus|-+>|→) *(?:[\w@/.-]+[ @])??{_VERSION}", re.IGNORECASE)
_ASKS_WHAT_CHANGED = re.compile(
    r"\bwhat(?:[’']s| has| have| is| was| will)? (?:changed?|changes|new|breaks?|broke|removed)\b"
    r"|\bbreaking changes?\b|\bchange ?log\b|\brelease notes\b",
    re.IGNORECASE,
)
_OF_CHANGE = re.compile(r"\b(?:chang|break|broke|upgrad|migrat|differ|remov|deprecat|bump)", re.IGNORECASE)
_OF_BREAKS = re.compile(r"\b(?:break|broke|upgrad|migrat|remov|bump)", re.IGNORECASE)
# A question with only these words beside the library and its versions asks about no subject in particular.
_GENERAL = re.compile(r"chang|break|broke|upgrad|updat|migrat|differ|remov|bump|releas|note|version|log|new|v?\d|x$|vs")
_WORD = re.compile(r"[\w@/.-]*\w")
_MOST_CHUNKS, _MOST_RELEASES, _MOST_RANKED = 40, 3, 5
SURE_CONFIDENCE = 0.95
_SURE = dict.fromkeys(("name", "name_spelled", "name_owner"), 1.0)


class Known(NamedTuple):
    """What is known of a question's answer."""

    # The chunks to show first.
    chunk_ids: Sequence[int] = ()
    # Whether they answer it for certain. Otherwise the ranking puts them in order.
    is_sure: bool = False
    upgrade: Upgrade | None = None


def look_up(searcher: Searcher, query: Query, kinds: Sequence[Kind]) -> Known:
    if not searcher.has_files or query.form == "pasted":
        return Known()
    name = query.subject if query.form == "name" else query.text.strip("`")
    if re.fullmatch(r"[\w@$/-]+(?:\.[\w$/-]+)+", name):
        known = _public_name(searcher, name) if "code" in kinds else Known()
    else:
        is_of_change = _OF_CHANGE.search(query.text) and re.search(_VERSION, query.text)
        may_be = is_of_change or _ASKS_WHAT_CHANGED.search(query.text) or _TWO_VERSIONS.search(query.text)
        known = _upgrade(searcher, query) if may_be else Known()
    shown = searcher.admitted(np.array(known.chunk_ids, np.int64), kinds) if known.chunk_ids else []
    return known._replace(chunk_ids=shown, is_sure=known.is_sure and bool(shown))


def put_first(searcher: Searcher, query: Query, ranking: Ranking, known: Known, kinds: Sequence[Kind]) -> Ranking:
    if not known.chunk_ids:
        return ranking
    scored = rank(searcher, query, kinds=kinds, count=1, nearby=known.chunk_ids[:_MOST_CHUNKS])
    ranking, ids = ranking if ranking.hits else scored, set(known.chunk_ids)
    hits = {hit.chunk.id: hit for hit in (*scored.hits, *ranking.hits) if hit.chunk.id in ids}
    if not hits:
        return ranking
    if known.is_sure:
        first = [hits[each] for each in known.chunk_ids if each in hits]
        first[0] = replace(first[0], features=first[0].features | _SURE, own_features=first[0].own_features | _SURE)
    else:
        first = sorted(hits.values(), key=lambda hit: -hit.score)[:_MOST_RANKED]
    # What a changelog says of other releases would mislead.
    changelogs = set(map(document_of, ids)) if known.upgrade else ()
    best = ranking.hits[0]
    rest = [hit for hit in ranking.hits if hit.chunk.id not in ids and document_of(hit.chunk.id) not in changelogs]
    first = [replace(hit, score=max(best.score, hit.score)) for hit in first]
    # A manual's entry for the name says more than its code.
    is_entry = best.chunk.kind == "doc" and best.is_exact and best.features["name_owner"]
    at = 1 if is_entry and not (known.upgrade or query.wants_definition) else 0
    return replace(ranking, hits=[*rest[:at], *first, *rest[at:]])


def _selected(searcher: Searcher) -> list["SourceVersion"]:
    from kbstore.store.catalog import all_versions

    ids = searcher.selection.versions
    return [each for each in all_versions(searcher.connection) if (each.id in ids if ids else each.version.is_default)]


def _public_name(searcher: Searcher, name: str) -> Known:
    from kbstore.search.api.names import Names

    names = Names(searcher.connection, _selected(searcher))

    def is_meant(symbol: "Symbol") -> bool:
        # `config.json` is not the line that imports json into config.py, and a test's stand-in is not the library.
        is_private_import = symbol.kind == "alias" and not symbol.is_public
        above, has_top, _ = f"/{symbol.path}".rpartition(f"/{name.partition('.')[0]}")
        return not (symbol.kind == "module" or is_private_import or (has_top and TESTS.search(f"{above}/")))

    found = [each for each in names.find(name) if is_meant(each.symbol)]
    chunks = [
        index.chunks_at(searcher.connection, package.files[symbol.path], symbol.line, symbol.line)[-1:]
        for package, symbol in found
    ]
    is_sure = any(each.symbol.kind != "alias" for each in found) and names.is_certain(name)
    return Known([each for listed in chunks for each in listed], is_sure)


def _library_named(searcher: Searcher, text: str) -> "SourceVersion | None":
    """The tree that the question names, or else the only one that the search is limited to."""
    trees = [each for each in _selected(searcher) if not each.source.is_site]
    words = [re.sub(r"(?<=\w)(?:@v?\d.*|\.?js)$", "", word).replace("_", "-") for word in _WORD.findall(text.lower())]
    words += _WORD.findall(text.lower())
    words += [f"python-{word}" for word in words]
    named = [each for each in trees if each.source.name.lower().replace("_", "-") in words]
    if not named and searcher.selection.versions and len({each.source for each in trees}) == 1:
        return trees[0]
    # A project's own folder is often called by a common word, such as `app`.
    return min(named, key=lambda each: each.kind not in ("pypi", "npm"), default=None)


def _upgrade(searcher: Searcher, query: Query) -> Known:
    from kbstore.search.api import releases

    text, connection = query.text, searcher.connection
    if not (library := _library_named(searcher, text)):
        return Known()
    name, stored = library.source.name, releases.stored_versions(connection, library)

    def version_of(typed: str) -> "SourceVersion | None":
        wanted = releases.number_of(typed)
        same = [each for each in stored if releases.cut_to(releases.number_of(each.label), wanted) == wanted]
        return max(same, key=lambda each: releases.number_of(each.label), default=None)

    is_asked = bool(_ASKS_WHAT_CHANGED.search(text))
    before_number = rf"{re.escape(name.lstrip('@'))}[ @]|version |(?<=since )|(?<=in )|(?<=to )"
    one = re.search(rf"\b(?:(since|from|after) )?(?:{before_number}){_VERSION}", text, re.IGNORECASE)
    if two := _TWO_VERSIONS.search(text):
        low, high = sorted(two.groups(), key=releases.number_of)
        if not (is_asked or _OF_CHANGE.search(text) or (version_of(low) and version_of(high))):
            return Known()
    elif one and (is_asked or _OF_CHANGE.search(text)):
        low, high = (one[2], library.label) if one[1] else ("", one[2])
    elif is_asked and library.kind in ("pypi", "npm"):
        low, high = "", library.label
    else:
        return Known()
    new = library if high == library.label else version_of(high)
    lower = [each for each in stored if () < releases.number_of(each.label) < releases.number_of(high)]
    old = version_of(low) if low else max(lower, key=lambda each: releases.number_of(each.label), default=None)
    # With no number in the question, it is about the project's last upgrade.
    low = low or (old.label if old and not one else "")
    versions = [each for each in _selected(searcher) if each.source.name == name]
    versions.sort(key=lambda each: each.source.is_site)
    sections = releases.releases_between(connection, versions, releases.number_of(low), releases.number_of(high))
    is_general = all(_GENERAL.match(each.word) or each.word in name.lower() or each.weight < 1 for each in query.terms)
    shown = sections[:_MOST_RELEASES] if is_general else sections
    breaking = [part for each in shown for part in releases.breaking_parts(each)] if _OF_BREAKS.search(text) else []
    chunk_ids = []
    for each in (*breaking, *shown):
        lines = each.document.line_span(each.section.start, each.section.end)
        chunk_ids += index.chunks_at(connection, each.document_id, *lines)
    advice = _advice(searcher, library, (old, low), (new, high), has_changelog=bool(sections))
    return Known(list(dict.fromkeys(chunk_ids)), is_general, advice)


def _advice(
    searcher: Searcher, library: "SourceVersion", *sides: tuple["SourceVersion | None", str], has_changelog: bool
) -> Upgrade:
    """Each side is a stored version if there is one, and the number that was asked for, if any."""
    name, origin, command = library.source.name, library.source.origin, searcher.database.adviser.command
    old, new = (version.full_name if version else f"{name}@{typed}" if typed else "" for version, typed in sides)
    missing = [full for full, (version, _) in zip((old, new), sides, strict=True) if full and not version]
    commands = [command("changes", old, new, api=True)] if old and not missing else []
    for typed in (typed for version, typed in sides if typed and not version and library.kind in ("pypi", "npm")):
        target = f"{origin}@{typed}" if library.kind == "npm" else f"{origin}=={typed}{'.*' * (typed.count('.') < 2)}"
        commands.append(command("snapshot", target, name=None if origin.endswith(f":{name}") else name))
    return Upgrade(old=old, new=new, missing=missing, commands=commands, has_changelog=has_changelog)
