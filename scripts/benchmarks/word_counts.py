"""Counts the words for kbstore/search/ranking/word_frequencies.txt, on the sites that weights are fitted to."""

import math
import textwrap
from collections import Counter, defaultdict
from functools import cache

from common import database_of

from kbstore import KnowledgeBase
from kbstore.extract.terms import stems
from kbstore.search.ranking.weights import RAREST

MOST_CHUNKS = 8000
LEAST_SUBJECTS = 3


def subject_of(site):
    return site.removesuffix("-src")


@cache
def roots_of_shares(site):
    """Give the square root of each stem's share of chunks. In an average of roots, one site's jargon stays rare."""
    with KnowledgeBase(database_of(site)) as kb:
        ids = [row["id"] for row in kb.sql("SELECT id FROM chunks ORDER BY id")]
        sample = ",".join(map(str, ids[:: 1 + len(ids) // MOST_CHUNKS]))
        rows = kb.sql(f"SELECT heading, text FROM chunks WHERE id IN ({sample})")
    counts = Counter(stem for row in rows for stem in set(stems(f"{row['heading']}\n{row['text']}")))
    return {stem: math.sqrt(count / len(rows)) for stem, count in counts.items() if stem.isascii()}


def level_of(stem, sites):
    roots = {site: roots_of_shares(site)[stem] for site in sites if stem in roots_of_shares(site)}
    if len(set(map(subject_of, roots))) < LEAST_SUBJECTS:
        return RAREST
    return min(RAREST, round(-4 * math.log(sum(roots.values()) / len(sites))))


def table(sites):
    by_level = defaultdict(list)
    for stem in sorted({stem for site in sites for stem in roots_of_shares(site)}):
        by_level[level_of(stem, sites)].append(stem)
    lines = ((level, line) for level in range(RAREST) for line in textwrap.wrap(" ".join(by_level[level]), 116))
    return "".join(f"{level} {line}\n" for level, line in lines)
