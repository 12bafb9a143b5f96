"""The features of each page that has been heard of, for one question. Most lie between 0 and 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbstore.crawl.strategies.link_table import Fact, LeadBoard
from kbstore.crawl.strategies.passages import PassageLog
from kbstore.search.ranking.lexicon import Floats, Numbers, unit
from kbstore.search.ranking.priors import CHANGELOG
from kbstore.search.ranking.scorer import Ranking

Flags = NDArray[np.bool_]
Features = dict[str, Floats]
_MOST_RARITY = 4.5
# The best of many unrelated links comes about this close.
_CHANCE_MEANING, _CHANCE_MATCH = 0.7, 0.1
_INHERITED_SHARE = 0.85
_GOOD_HITS, _RECENT_PAGES = 8, 20


def term_weights(board: LeadBoard, ranking: Ranking, wordings: Sequence[int]) -> Floats:
    """A column for each wording, which sums to 1. A term counts by its rarity in passages, leads and indexes."""
    in_passages = np.zeros(len(board.yardstick.terms))
    for matches in ranking.wordings:
        for term, count in zip(matches.terms, matches.frequencies, strict=True):
            if term.stem in board.yardstick.columns:
                in_passages[board.yardstick.columns[term.stem]] = count
    samples = [(in_passages, ranking.size.chunks), ((board.terms_held.values > 0.7).sum(axis=0), len(board.urls))]
    if indexed_pages := int(np.count_nonzero(board.facts.values[:, Fact.INDEXED_TERMS])):
        samples += [(board.indexed.values.sum(axis=0), indexed_pages)] * 2
    rarity = np.mean([np.minimum(_MOST_RARITY, np.log((total + 10) / (held + 0.5))) for held, total in samples], axis=0)
    weights = board.yardstick.typed[:, wordings] * np.maximum(rarity, 0.1)[:, None]
    shares: Floats = (weights / weights.sum(axis=0)).astype(np.float32)
    return shares


def matching(board: LeadBoard, weights: Floats, wordings: Sequence[int], shares: Floats, is_open: Flags) -> Features:
    """How well what is said of a page matches each wording, mixed by their shares."""
    facts, counts = board.facts.values, board.term_counts.values
    mentions, sizes = facts[:, Fact.MENTIONS, None], facts[:, Fact.INDEXED_TERMS, None]
    owners, asked = board.places.values[:, 0].astype(np.int64), board.places.values[:, 1:]
    in_texts = board.in_texts.values @ weights

    def best(values: Floats) -> Floats:
        return np.column_stack([_greatest(owners, column, len(facts)) for column in values.T])

    # A long page holds many words by chance.
    length = np.log1p(sizes / max(1, sizes.sum() / max(1, np.count_nonzero(sizes))))
    by_wording: dict[str, NDArray[Any]] = {
        "text": best(in_texts),
        "named": best(asked**2 * np.sqrt(in_texts)),
        "mention": best(board.in_mentions.values @ weights),
        # BM25, taking all mentions of a page as one document.
        "all_mentions": counts / (counts + 0.5 + mentions / 60) @ weights,
        "anywhere": np.maximum(board.terms_held.values, board.in_path.values) @ weights,
        "address": board.in_path.values @ weights,
        "search_index": board.indexed.values @ weights / (1 + length / 4),
        "text_meaning": board.text_meaning.values[:, wordings],
        "mention_meaning": board.mention_meaning.values[:, wordings],
        "address_meaning": board.path_meaning.values[:, wordings],
        "usual_meaning": board.meaning_sum.values[:, wordings] / (mentions + 1),
    }
    for name in ("mention", "all_mentions", "search_index"):
        values = by_wording[name]
        by_wording[f"{name}_beside_best"] = (values / values[is_open].max(axis=0, initial=0.1)).clip(max=1.2) ** 2
    features = {name: values @ shares for name, values in by_wording.items()}
    # A broad title is never close to a narrow question, but the right one is closer than the others.
    meaning = np.maximum(features["usual_meaning"], 0) + features["text_meaning"] + features["address_meaning"]
    features["meaning_beside_best"] = (meaning / meaning[is_open].max(initial=_CHANCE_MEANING)).clip(0, 1.2)
    return features


def lineage(board: LeadBoard, weights: Floats, is_open: Flags) -> Features:
    """A chapter's title leaves out what its book's has said, and a broad title may hold only the rarest term."""
    facts = board.facts.values.T
    parents, has_parent = facts[Fact.PARENT].astype(np.int64), facts[Fact.DEPTH] > 1
    held = np.maximum(board.terms_held.values, board.in_path.values)
    inherited = np.maximum(held, _INHERITED_SHARE * held[parents] * has_parent[:, None]) ** 2 @ weights
    return {
        "inherited": inherited / inherited[is_open].max(initial=_CHANCE_MATCH),
        "rarest_term": (held * held * held * weights).max(axis=1) / weights.max(),
    }


def repetition(board: LeadBoard, weights: Floats) -> Features:
    """How many of the last pages read were chosen for the same terms. One more is unlikely to do better."""
    profiles = unit(np.maximum(board.terms_held.values, board.in_path.values) ** 2 * weights)
    alike = profiles @ profiles[board.read_rows[-_RECENT_PAGES:]].T
    return {"like_those_read": np.log1p((alike.clip(0, 1) ** 16).sum(axis=1)) / 2}


def standing(board: LeadBoard, ranking: Ranking) -> Features:
    """What sort of page it seems to be."""
    facts, query = board.facts.values.T, ranking.wordings[0].query
    is_indexed, is_linked = facts[Fact.INDEXED_TERMS] > 0, facts[Fact.LINKING_PAGES] > 0
    on_start_page, early = (facts[Fact.FIRST_LINKED] == 1) * np.float32(1), is_linked * 15 / (15 + facts[Fact.PLACE])
    # A search index says all that a page of links could, and so does an index that has been read.
    need = ~is_indexed / (1 + facts[Fact.READ] @ facts[Fact.INDEX] + board.contents_count)
    return {
        "mentions": np.log1p(facts[Fact.MENTIONS]) / 4,
        "linking_pages": facts[Fact.LINKING_PAGES] / max(1, board.page_count),
        "in_content": facts[Fact.IN_CONTENT],
        "only_in_maps": ~is_linked * np.float32(1),
        "on_start_page": on_start_page,
        "early_on_start_page": early * on_start_page,
        "newly_linked": is_linked * np.exp((facts[Fact.FIRST_LINKED] - board.page_count) / 3),
        "listed_early": early * (1 - on_start_page),
        "index": facts[Fact.INDEX] * need,
        "letter": facts[Fact.LETTER] * ~is_indexed * np.float32(1 if query.form == "name" else 0.4),
        "overview": facts[Fact.OVERVIEW] * ~is_indexed,
        "front_page": facts[Fact.FRONT_PAGE],
        "listing": facts[Fact.LISTING],
        "minor": facts[Fact.MINOR],
        "name_length": np.log1p(facts[Fact.NAME_LENGTH] / 20),
        "titled": facts[Fact.TITLED] * (query.form != "name"),
        "in_contents": facts[Fact.IN_CONTENTS],
        "summarised": facts[Fact.SUMMARISED],
        "changelog": facts[Fact.CHANGELOG] * (not CHANGELOG.search(query.text.partition("\n")[0])),
        "folders": np.minimum(facts[Fact.FOLDERS], 4) / 4,
        "is_indexed": is_indexed * np.float32(1),
        "indexed_terms": np.log1p(facts[Fact.INDEXED_TERMS]) / 8,
    }


def branch(board: LeadBoard, ranking: Ranking, passages: PassageLog, match: Floats) -> Features:
    """How the pages around it have paid. `match` is how well each page is spoken of."""
    facts, count = board.facts.values.T, len(board.urls)
    paid, near_passage, from_page = np.zeros((3, count), np.float32)
    for hit in ranking.hits[:_GOOD_HITS]:
        place = passages.place(hit)
        worth = np.exp((hit.score - ranking.hits[0].score) / 3) * hit.features["close_together"]
        rows, offsets = board.links_of[place.url]
        inside = rows[(place.start <= offsets) & (offsets < place.end)]
        near_passage[inside] = np.maximum(near_passage[inside], worth)
        from_page[rows] = np.maximum(from_page[rows], worth / (1 + len(rows) / 100))
        paid[board.row_of[place.url]] = max(paid[board.row_of[place.url]], worth)
    parents, names = facts[Fact.PARENT].astype(np.int64), facts[Fact.NAME].astype(np.int64)
    has_parent = facts[Fact.DEPTH] > 1
    features = {
        "near_good_passage": near_passage,
        "from_good_page": from_page,
        "parent_match": match[parents] * has_parent,
        "name_read": np.minimum(1, np.bincount(names, facts[Fact.READ])[names]),
    }
    for name, fact, applies in (
        ("siblings", Fact.PARENT, has_parent),
        ("folder", Fact.FOLDER, facts[Fact.FOLDERS] > 0),
        ("book", Fact.BOOK, facts[Fact.FOLDERS] > 0),
    ):
        groups = facts[fact].astype(np.int64)
        for suffix, values in (("paid", paid), ("match", match)):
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
