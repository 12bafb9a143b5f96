"""The keyword arguments of the Python API, for type checkers and editors. A test compares them with the configs."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TypedDict

from kbstore.core.config import LLMConfig

Names = str | Sequence[str] | None


class AskOptions(TypedDict, total=False):
    """The keywords that `ask` passes on to `answer` unchanged."""

    also: Names
    score_ratio: float
    max_results: int
    semantic: bool | None
    llm: LLMConfig | None
    explain: bool
    excerpts: bool


class RefreshOptions(TypedDict, total=False):
    """The fields of `FetchConfig`, and `max_depth`."""

    concurrency: int | None
    delay: float
    timeout: float
    include: Sequence[str]
    exclude: Sequence[str]
    render: str
    wait_for: str | None
    selector: str | None
    user_agent: str
    ignore_robots: bool
    headers: Mapping[str, str]
    storage_state: str | os.PathLike[str] | None
    proxy: str | None
    cluster: str | None
    allow_private_start: bool
    is_public: Callable[[str, int], bool] | None
    max_depth: int | None


class CrawlOptions(RefreshOptions, total=False):
    max_pages: int | None


class DigestOptions(CrawlOptions, total=False):
    """The fields of both config classes, except `strategy`, which each method declares itself."""

    confidence_threshold: float
    top_k_links: int
    max_rounds: int | None
    min_gain_threshold: float
    saturation_threshold: float
    coverage_weight: float
    consistency_weight: float
    saturation_weight: float
    relevance_weight: float
    novelty_weight: float
    authority_weight: float
    link_preview: bool
    link_preview_timeout: float
    embedding_model: str
    n_query_variations: int
    embedding_min_confidence_threshold: float
    embedding_min_relative_improvement: float
    embedding_validation_min_score: float
    embedding_overlap_threshold: float
    embedding_coverage_radius: float
    query_llm_config: LLMConfig | None
    embedding_llm_config: LLMConfig | None
    save_state: bool
    state_path: str | os.PathLike[str] | None
