"""The config classes and their defaults. Each class checks its values when it is built."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from kbstore import __version__
from kbstore.core.proxies import proxy_url
from kbstore.errors import UsageError

DEFAULT_MODEL = "all-MiniLM-L6-v2"
STRATEGIES = ("evidence", "statistical", "embedding")
RENDER_MODES = ("auto", "always", "never")
CONTEXT_TYPES = ("code", "doc", "all")
SCORE_RATIO, MAX_RESULTS, MAX_CHARS = 0.5, 20, 20_000
# The default length of an outline, or of a list of changes.
MAX_ENTRIES = 200
CHANGELOG_CHARS = 6000
# The default size of an answer that a person or a model reads.
ANSWER_CHARS = 4000
# Excerpts take this many characters at most, and usually far fewer.
EXCERPT_CHARS = 2000
# The default size of the list that `grep` prints, and the most lines that it shows on each side of a match.
GREP_CHARS, MOST_CONTEXT_LINES = 2000, 20
MOST_WORDINGS = 8

_PROVIDER_URLS = {
    "openai": "https://api.openai.com/v1",
    "ollama": "http://localhost:11434/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}
_WEIGHT_GROUPS = (
    ("coverage_weight", "consistency_weight", "saturation_weight"),
    ("relevance_weight", "novelty_weight", "authority_weight"),
)
# Only the headers for content negotiation are stored, so that a refresh gets the same format and language.
STORED_HEADERS = ("Accept", "Accept-Language")
_FETCH_TYPES: tuple[tuple[str, Any, str], ...] = (
    *((name, Iterable, "a pattern or a list of them") for name in ("include", "exclude")),
    *((name, str | None, "text") for name in ("wait_for", "selector", "proxy")),
    ("user_agent", str, "text"),
    ("headers", Mapping, "a mapping of names to values"),
    ("ignore_robots", bool, "True or False"),
)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def check_number(name: str, value: Any, low: float, high: float = 1e15, *, whole: bool = False) -> None:
    is_number = isinstance(value, int if whole else int | float) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        bounds = f"from {low:g} to {high:g}" if high < 1e15 or (is_number and value > high) else f"of at least {low:g}"
        raise UsageError(f"{name} must be a {'whole ' if whole else ''}number {bounds}, not {value!r}")


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_wordings(also: Any) -> None:
    is_short_list = isinstance(also, list | tuple) and len(also) <= MOST_WORDINGS
    if not (is_short_list and all(isinstance(each, str) for each in also)):
        raise UsageError(f"also must be a list of at most {MOST_WORDINGS} other wordings")


def strategies_that_use(setting: str) -> Sequence[str]:
    if setting.startswith("embedding_") or setting == "n_query_variations":
        return ("embedding",)
    if setting in ("also", "query_llm_config") or setting.startswith("llm_"):
        return ("evidence", "embedding")
    return ("statistical",) if setting == "saturation_threshold" else STRATEGIES


def check_names(name: str | None, label: str | None) -> None:
    for what, value in (("name", name), ("label", label)):
        if value is not None and not (isinstance(value, str) and value.strip() and value.isprintable()):
            raise UsageError(f"the {what} must be printable text")


@dataclass(frozen=True)
class LLMConfig:
    """An OpenAI-compatible endpoint. `provider` is `VENDOR/MODEL`, such as `openai/gpt-4o-mini`."""

    provider: str
    api_token: str | None = field(default=None, repr=False)
    base_url: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    top_p: float | None = None
    timeout: float = 60.0

    def __post_init__(self) -> None:
        if not self.model:
            raise UsageError("provider must name a model, as in openai/gpt-4o-mini")
        if not self.base_url and self._vendor not in _PROVIDER_URLS:
            raise UsageError(f"provider {self.provider!r} needs a base_url; known vendors: {', '.join(_PROVIDER_URLS)}")
        check_number("timeout", self.timeout, 0.001)

    @property
    def _vendor(self) -> str:
        return self.provider.partition("/")[0] if "/" in self.provider else ""

    @property
    def model(self) -> str:
        return self.provider.split("/", 1)[-1]

    @property
    def url(self) -> str:
        return self.base_url or _PROVIDER_URLS[self._vendor]

    def token(self) -> str | None:
        if self.api_token is None:
            return os.environ.get(f"{self._vendor.upper()}_API_KEY") if self._vendor else None
        if not self.api_token.startswith("env:"):
            return self.api_token
        variable = self.api_token.removeprefix("env:")
        if not os.environ.get(variable):
            raise UsageError(f"api_token names the environment variable {variable}, which is not set")
        return os.environ[variable]


class _Default(int):
    """A default value, marked so that it can be told from the same number given by the user."""


def without_default_limits(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Drop `max_pages` and `max_depth` unless the user set them. Their defaults are meant only for digests."""
    return {name: value for name, value in settings.items() if not isinstance(value, _Default)}


class _Storable:
    """Settings that are saved with a crawl, except for the fields that `_PRIVATE` names."""

    _PRIVATE: tuple[str, ...] = ()

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._PRIVATE}

    @classmethod
    def restore(cls, stored: Mapping[str, Any], changes: Mapping[str, Any]) -> Self:
        """Apply `changes` to a crawl's saved settings, and ignore names that are not fields of this class.

        Private settings are never taken from `stored`, because the file may have come from someone else.
        """
        saved = {name: value for name, value in stored.items() if name not in cls._PRIVATE}
        known = vars(cls())
        return cls(**{name: value for name, value in {**saved, **changes}.items() if name in known})


@dataclass(frozen=True)
class AdaptiveConfig(_Storable):
    """How far a crawl goes, and how it chooses links."""

    strategy: str = "evidence"
    confidence_threshold: float = 0.7
    max_pages: int | None = _Default(20)
    top_k_links: int = 3
    max_depth: int | None = _Default(5)
    max_rounds: int | None = None
    min_gain_threshold: float = 0.1
    saturation_threshold: float = 0.8
    coverage_weight: float = 0.4
    consistency_weight: float = 0.3
    saturation_weight: float = 0.3
    relevance_weight: float = 0.5
    novelty_weight: float = 0.3
    authority_weight: float = 0.2
    link_preview: bool = False
    link_preview_timeout: float = 5.0
    embedding_model: str = DEFAULT_MODEL
    n_query_variations: int = 10
    embedding_min_confidence_threshold: float = 0.1
    embedding_min_relative_improvement: float = 0.1
    embedding_validation_min_score: float = 0.3
    embedding_overlap_threshold: float = 0.85
    embedding_coverage_radius: float = 0.2
    query_llm_config: LLMConfig | None = None
    embedding_llm_config: LLMConfig | None = None
    # Write a Crawl4AI state file whenever a crawl stops.
    save_state: bool = False
    state_path: str | os.PathLike[str] | None = None

    _PRIVATE = ("query_llm_config", "embedding_llm_config", "save_state", "state_path")

    def __post_init__(self) -> None:
        check_choice("strategy", self.strategy, STRATEGIES)
        for name, low in (("max_pages", 1), ("max_rounds", 1), ("max_depth", 0)):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), low, whole=True)
        if self.save_state and not self.state_path:
            raise UsageError("save_state needs a state_path")
        check_number("top_k_links", self.top_k_links, 1, 1000, whole=True)
        check_number("n_query_variations", self.n_query_variations, 2, 100, whole=True)
        check_number("link_preview_timeout", self.link_preview_timeout, 0.001)
        for name, value in vars(self).items():
            if name.endswith(("_threshold", "_weight", "_improvement", "_score", "_radius")):
                check_number(name, value, 0, 1)
            elif name.endswith("_llm_config") and not isinstance(value, LLMConfig | None):
                raise UsageError(f"{name} must be an LLMConfig")
        for group in _WEIGHT_GROUPS:
            total = sum(getattr(self, name) for name in group)
            if abs(total - 1) > 0.001:
                raise UsageError(f"{' + '.join(group)} must sum to 1, not {total:g}")


@dataclass(frozen=True)
class FetchConfig(_Storable):
    """How pages are requested."""

    # Requests in flight for each host. With None, the number follows the host's replies.
    concurrency: int | None = None
    delay: float = 0.0
    timeout: float = 30.0
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    render: str = "auto"
    wait_for: str | None = None
    selector: str | None = None
    user_agent: str = f"kbstore/{__version__}"
    ignore_robots: bool = False
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    storage_state: str | os.PathLike[str] | None = None
    proxy: str | None = field(default=None, repr=False)
    cluster: str | None = None
    # If false, even the start URL must be public. A server that crawls on behalf of others needs that.
    # It is stored, so that a crawl of a stranger's address is still guarded when it is resumed or refreshed.
    allow_private_start: bool = True
    # Replaces the test of whether an IP address and port belong to the public internet.
    is_public: Callable[[str, int], bool] | None = None

    _PRIVATE = ("headers", "storage_state", "proxy", "cluster", "is_public")

    def __post_init__(self) -> None:
        if self.concurrency is not None:
            check_number("concurrency", self.concurrency, 1, 256, whole=True)
        check_number("delay", self.delay, 0, 3600)
        check_number("timeout", self.timeout, 0.001, 3600)
        check_choice("render", self.render, RENDER_MODES)
        for name, kind, expected in _FETCH_TYPES:
            if not isinstance(getattr(self, name), kind):
                raise UsageError(f"{name} must be {expected}")
        for name in ("include", "exclude"):
            patterns = getattr(self, name)
            object.__setattr__(self, name, (patterns,) if isinstance(patterns, str) else tuple(patterns))
        texts = {"include": self.include, "exclude": self.exclude, "headers": (*self.headers, *self.headers.values())}
        for name, values in texts.items():
            if not all(isinstance(value, str) for value in values):
                raise UsageError(f"{name} must hold only text")
        if self.wait_for and self.render == "never":
            raise UsageError("wait_for needs a browser, and render is 'never'")
        if self.proxy:
            object.__setattr__(self, "proxy", proxy_url(self.proxy, "proxy"))
        for name, value in {"User-Agent": self.user_agent, **self.headers}.items():
            # The message leaves the text out, since it may be a secret.
            if not _HEADER_NAME.fullmatch(name) or not value.isprintable():
                raise UsageError("a header must be 'Name: value' on one line")

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"headers": _stored_headers(self.headers)}

    def non_default_fields(self) -> dict[str, Any]:
        default = vars(FetchConfig())
        return {name: value for name, value in vars(self).items() if value != default[name]}

    @classmethod
    def restore(cls, stored: Mapping[str, Any], changes: Mapping[str, Any]) -> Self:
        given = {name.title(): value for name, value in cls(headers=changes.get("headers", {})).headers.items()}
        return super().restore(stored, {**changes, "headers": _stored_headers(stored.get("headers", {})) | given})


def contact_address() -> str:
    """The address that crawls add to their user agent. It is no setting, since settings are stored in the file."""
    contact = os.environ.get("KBSTORE_CONTACT", "").strip()
    if len(contact) > 200 or not (contact.isascii() and contact.isprintable()) or set(contact) & set("()\\"):
        raise UsageError(
            "KBSTORE_CONTACT must be an email or web address: up to 200 ASCII characters on one line, "
            "with no parentheses or backslashes"
        )
    return contact


def check_settings(names: Iterable[str]) -> None:
    if unknown := set(names) - vars(AdaptiveConfig()).keys() - vars(FetchConfig()).keys():
        raise UsageError(f"there is no setting named {min(unknown)}")


def configs_from(settings: Mapping[str, Any]) -> tuple[AdaptiveConfig, FetchConfig]:
    """Sort keyword arguments into the two config classes."""
    check_settings(settings)
    return AdaptiveConfig.restore({}, settings), FetchConfig.restore({}, settings)


def _stored_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.title(): value for name, value in headers.items() if name.title() in STORED_HEADERS}
