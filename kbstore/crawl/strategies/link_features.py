"""The features of each page in the link table, for one question. Most lie between 0 and 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbstore.crawl.strategies import page_types
from kbstore.crawl.strategies.link_table import Fact, LinkTable
from kbstore.crawl.strategies.passages import PassageIndex
from kbstore.search.ranking.lexicon import Floats, Numbers, unit
from kbstore.search.ranking.priors import CHANGELOG
from kbstore.search.ranking.scorer import Ranking

Flags = NDArray[np.bool_]
Features = dict[str, Floats]
_MOST_RARITY = 4.5
# Among many unrelated links, the best reaches about this value by chance.
_CHANCE_MEANING = 0.7
_GOOD_HITS, _RECENT_PAGES = 8, 20


def term_weights(table: LinkTable, ranking: Ranking, wordings: Sequence[int]) -> Floats:
    """Weigh terms by their rarity in passages, links and search indexes. Each wording has a column that sums to 1."""
    in_passages = np.zeros(len(table.matcher.terms))
    for matches in ranking.wordings:
        for term, count in zip(matches.terms, matches.frequencies, strict=True):
            if term.stem in table.matcher.columns:
                in_passages[table.matcher.columns[term.stem]] = count
    samples = [(in_passages, ranking.size.chunks), ((table.terms_held.values > 0.7).sum(axis=0), len(table.urls))]
    if indexed_pages := int(np.count_nonzero(table.facts.values[:, Fact.INDEXED_TERMS])):
        samples += [(table.indexed.values.sum(axis=0), indexed_pages)] * 2
    rarity = np.mean([np.minimum(_MOST_RARITY, np.log((total + 10) / (held + 0.5))) for held, total in samples], axis=0)
    weights = table.matcher.term_weights[:, wordings] * np.maximum(rarity, 0.1)[:, None]
    shares: Floats = (weights / weights.sum(axis=0)).astype(np.float32)
    return shares


def matching(table: LinkTable, weights: Floats, wordings: Sequence[int], shares: Floats, is_open: Flags) -> Features:
    """Measure how well each page's mentions and address match the wordings, averaged by the wordings' shares."""
    facts, counts = table.facts.values, table.term_counts.values
    mentions, sizes = facts[:, Fact.MENTIONS, None], facts[:, Fact.INDEXED_TERMS, None]
    owners, asked = table.mention_facts.values[:, 0].astype(np.int64), table.mention_facts.values[:, 1:]
    in_texts = table.in_texts.values @ weights

    def best(values: Floats) -> Floats:
        return np.column_stack([_greatest(owners, column, len(facts)) for column in values.T])

    # A long page holds many words by chance.
    length = np.log1p(sizes / max(1, sizes.sum() / max(1, np.count_nonzero(sizes))))
    by_wording: dict[str, NDArray[Any]] = {
        "text": best(in_texts),
        "named": best(asked**2 * np.sqrt(in_texts)),
        "mention": best(table.in_mentions.values @ weights),
        # BM25, taking all mentions of a page as one document.
        "all_mentions": counts / (counts + 0.5 + mentions / 60) @ weights,
        "anywhere": np.maximum(table.terms_held.values, table.in_path.values) @ weights,
        "address": table.in_path.values @ weights,
        "search_index": table.indexed.values @ weights / (1 + length / 4),
        "text_meaning": table.text_meaning.values[:, wordings],
        "mention_meaning": table.mention_meaning.values[:, wordings],
        "address_meaning": table.path_meaning.values[:, wordings],
        "usual_meaning": table.meaning_sum.values[:, wordings] / (mentions + 1),
    }
    for name in ("mention", "search_index"):
        values = by_wording[name]
        by_wording[f"{name}_beside_best"] = (values / values[is_open].max(axis=0, initial=0.1)).clip(max=1.2) ** 2
    features = {name: values @ shares for name, values in by_wording.items()}
    # A broad title is never close to a narrow question, but the right one is closer than the others.
    meaning = np.maximum(features["usual_meaning"], 0) + features["text_meaning"] + features["address_meaning"]
    features["meaning_beside_best"] = (meaning / meaning[is_open].max(initial=_CHANCE_MEANING)).clip(0, 1.2)
    return features


def term_mix(table: LinkTable, weights: Floats) -> Features:
    """Measure how rare each page's rarest matching term is, and how many recent pages matched the same terms."""
    held = np.maximum(table.terms_held.values, table.in_path.values)
    profiles = unit(held**2 * weights)
    alike = profiles @ profiles[table.read_rows[-_RECENT_PAGES:]].T
    return {
        "rarest_term": (held * held * held * weights).max(axis=1) / weights.max(),
        # One more page like those that were just read is unlikely to do better.
        "like_those_read": np.log1p((alike.clip(0, 1) ** 16).sum(axis=1)) / 2,
    }


def priors(table: LinkTable, ranking: Ranking) -> Features:
    """Give the features that say what sort of page it seems to be, whatever the question's terms."""
    facts, query = table.facts.values.T, ranking.wordings[0].query
    is_indexed, is_linked = facts[Fact.INDEXED_TERMS] > 0, facts[Fact.LINKING_PAGES] > 0
    on_start_page, early = (facts[Fact.FIRST_LINKED] == 1) * np.float32(1), is_linked * 15 / (15 + facts[Fact.PLACE])
    # An index page is less needed if a search index covers its manual, or if others of its manual have been read.
    in_manual, manuals = facts[Fact.IN_MANUAL], ((facts[Fact.BOOK] + 1) * facts[Fact.IN_MANUAL]).astype(np.int64)
    indexes_read = np.bincount(manuals, facts[Fact.READ] * facts[Fact.INDEX])[manuals]
    books = facts[Fact.BOOK].astype(np.int64)
    is_covered = is_indexed | (np.bincount(books, is_indexed) > np.bincount(books) / 2)[books]
    need = ~is_covered / (1 + indexes_read + table.contents_count * (1 - in_manual))
    # A start page whose search index covers its links is a manual itself, even if it links a licence and downloads.
    from_home = ~is_indexed * np.float32(table.manuals.starts_outside)
    asks_about_project = any(page_types.is_project_page(term.word) for term in query.terms)
    return {
        "mentions": np.log1p(facts[Fact.MENTIONS]) / 4,
        "linking_pages": facts[Fact.LINKING_PAGES] / max(1, table.page_count),
        "in_content": facts[Fact.IN_CONTENT],
        "only_in_maps": ~is_linked * np.float32(1),
        "on_start_page": on_start_page,
        "early_on_start_page": early * on_start_page,
        "newly_linked": is_linked * np.exp((facts[Fact.FIRST_LINKED] - table.page_count) / 3),
        "listed_early": early * (1 - on_start_page),
        "project_page": facts[Fact.PROJECT_PAGE] * from_home * (not asks_about_project),
        "outside_manuals": (1 - in_manual) * bool(table.manuals.folders and not table.manuals.is_flat),
        "on_home_page": on_start_page * from_home * (not table.manuals.is_flat),
        "on_manual_front": facts[Fact.ON_MANUAL_FRONT],
        "index": facts[Fact.INDEX] * need,
        "letter": facts[Fact.LETTER] * ~is_indexed * np.float32(1 if query.form == "name" else 0.4),
        "overview": facts[Fact.OVERVIEW] * ~is_indexed,
        "front_page": facts[Fact.FRONT_PAGE],
        "listing": facts[Fact.LISTING],
        "minor": facts[Fact.MINOR],
        "name_length": np.log1p(facts[Fact.NAME_LENGTH] / 20),
        "in_contents": facts[Fact.IN_CONTENTS],
        "summarised": facts[Fact.SUMMARISED],
        "changelog": facts[Fact.CHANGELOG] * (not CHANGELOG.search(query.text.partition("\n")[0])),
        "folders": np.minimum(facts[Fact.FOLDERS], 4) / 4,
        "is_indexed": is_indexed * np.float32(1),
        "indexed_terms": np.log1p(facts[Fact.INDEXED_TERMS]) / 8,
    }


def neighbourhood(table: LinkTable, ranking: Ranking, passages: PassageIndex, match: Floats) -> Features:
    """Measure how useful the pages near each page have been. `match` says how well each page's mentions match."""
    facts, count = table.facts.values.T, len(table.urls)
    reward, near_passage, from_page = np.zeros((3, count), np.float32)
    for hit in ranking.hits[:_GOOD_HITS]:
        place = passages.place(hit)
        value = np.exp((hit.score - ranking.hits[0].score) / 3) * hit.features["close_together"]
        rows, offsets = table.links_of[place.url]
        inside = rows[(place.start <= offsets) & (offsets < place.end)]
        near_passage[inside] = np.maximum(near_passage[inside], value)
        from_page[rows] = np.maximum(from_page[rows], value / (1 + len(rows) / 100))
        reward[table.row_of[place.url]] = max(reward[table.row_of[place.url]], value)
    parents, has_parent = facts[Fact.PARENT].astype(np.int64), facts[Fact.DEPTH] > 1
    features = {
        "near_good_passage": near_passage,
        "from_good_page": from_page,
        "parent_match": match[parents] * has_parent,
    }
    for name, fact, applies in (
        ("siblings", Fact.PARENT, has_parent),
        ("folder", Fact.FOLDER, facts[Fact.FOLDERS] > 0),
        # A book is a top folder of the site.
        ("book", Fact.BOOK, facts[Fact.FOLDERS] > 0),
    ):
        groups = facts[fact].astype(np.int64)
        for suffix, values in (("reward", reward), ("match", match)):
            best = _greatest(groups, values, groups.max() + 1)[groups]
            # A page with no such group is as good as the best, so that flat sites and deep ones compare.
            features[f"{name}_{suffix}"] = (best - values.max()) * applies
        features[f"{name}_read"] = np.log1p(np.bincount(groups, facts[Fact.READ])[groups]) / 2 * applies
        features[f"{name}_size"] = np.log(np.bincount(groups)[groups]) / 6 * applies
    return features


def _greatest(groups: Numbers, values: Floats, count: int) -> Floats:
    greatest = np.zeros(count, np.float32)
    np.maximum.at(greatest, groups, values.astype(np.float32))
    return greatest
