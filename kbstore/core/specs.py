"""What a file keeps of how its content was fetched. It may be a teammate's, so it is checked when it is read."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from kbstore.core.config import MOST_WORDINGS, AdaptiveConfig, FetchConfig, check_number
from kbstore.core.urls import absolute
from kbstore.errors import StoreError

# How the `way_of_reading` of a crawl with credentials starts.
WITH_LOGIN = "login "
UNKNOWN_LOGIN = "a login"


def login_in(way_of_reading: str) -> list[str]:
    """The kinds of credentials. An imported page does not say them."""
    way = way_of_reading.removeprefix(WITH_LOGIN)
    return list(json.loads(way)[3]) if way.startswith("[") else []


def is_same_login(needed: Iterable[str], given: Iterable[str]) -> bool:
    """Any header could be a login, so the same kinds of credentials must be given again."""
    wanted, held = (
        {kind.replace("storage state", "Cookie") for kind in kinds} - {UNKNOWN_LOGIN} for kinds in (needed, given)
    )
    return wanted <= held or not held


@contextmanager
def _stored(text: str, what: str) -> Iterator[dict[str, Any]]:
    try:
        yield json.loads(text)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise StoreError(f"the stored settings of {what} are damaged ({cause})") from None


@dataclass(frozen=True)
class SiteVariant:
    """The language and version that a crawl keeps to, as its start page declares them."""

    url: str = ""
    language: str = ""
    version: str = ""
    # The parts of the site in other languages or versions: the reason for each, by its `UrlMark.key`.
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        saved = stored.get("edition", {})
        left_out = {key: str(reason) for key, reason in saved.get("left_out", {}).items()}
        return cls(str(saved.get("url", "")), str(saved.get("language", "")), str(saved.get("version", "")), left_out)


@dataclass(frozen=True)
class CrawlSettings:
    adaptive: AdaptiveConfig
    fetch: FetchConfig
    # The kinds of credentials that it was given, by name alone.
    login: tuple[str, ...] = ()
    follows_links: bool = True
    # Fetch without validators, and accept a mass change.
    force: bool = False
    # The source and version that it was told to fill.
    name: str | None = None
    label: str | None = None
    variant: SiteVariant = field(default_factory=SiteVariant)
    # Other wordings of a digest's question.
    also: tuple[str, ...] = ()

    @property
    def way_of_reading(self) -> str:
        """Kept with each page, since only a crawl that would have read it the same way may reuse it."""
        fetch = self.fetch
        way = [fetch.render, fetch.wait_for, fetch.selector, self.login, fetch.ignore_robots]
        return WITH_LOGIN * bool(self.login) + json.dumps([*way, *sorted(fetch.stored()["headers"].items())])

    def as_dict(self) -> dict[str, Any]:
        own = {
            "also": list(self.also),
            "login": list(self.login),
            "follow_links": self.follows_links,
            "force": self.force,
        }
        return self.adaptive.stored() | self.fetch.stored() | own | {"name": self.name, "label": self.label}

    def to_json(self) -> str:
        return json.dumps(self.as_dict() | {"edition": asdict(self.variant)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        with _stored(text, "a crawl") as saved:
            return cls(
                AdaptiveConfig.restore(saved, {"max_pages": saved["max_pages"]}),
                FetchConfig.restore(saved, {}),
                tuple(map(str, saved.get("login", ()))),
                bool(saved.get("follow_links", True)),
                bool(saved.get("force")),
                name=saved.get("name") and str(saved["name"]),
                label=saved.get("label") and str(saved["label"]),
                variant=SiteVariant.restore(saved),
                also=tuple(map(str, saved.get("also", ())))[:MOST_WORDINGS],
            )


@dataclass(frozen=True)
class SiteSpec:
    """All that is needed to fetch a version of a site again, less the credentials."""

    start_url: str
    scope: str
    fetch: FetchConfig
    login: tuple[str, ...] = ()
    # It was crawled whole, so a refresh also follows links to new pages.
    is_whole: bool = False
    max_depth: int | None = None
    variant: SiteVariant = field(default_factory=SiteVariant)

    def after(self, later: "SiteSpec", narrows: Callable[[str], bool]) -> "SiteSpec":
        """The spec once a later crawl has added to the version. No crawl narrows it, or drops its login."""
        covers = self.scope.partition("://")[2].startswith(later.scope.partition("://")[2])
        extent = later if (later.is_whole, covers) > (self.is_whole, False) else self
        access = later if later.login else self if self.login else extent
        include = self._joint_patterns(later, narrows) if self.is_whole and later.is_whole else extent.fetch.include
        depths = [each.max_depth for each in (self, later) if each.is_whole]
        max_depth = None if None in depths else max(filter(None, depths), default=extent.max_depth)
        fetch = replace(access.fetch, include=list(dict.fromkeys(include)))
        return replace(extent, fetch=fetch, login=access.login, max_depth=max_depth)

    def _joint_patterns(self, later: "SiteSpec", narrows: Callable[[str], bool]) -> list[str]:
        """A pattern that narrows the scope stays only if both crawls were narrowed."""
        are_narrowed = all(any(map(narrows, each.fetch.include)) for each in (self, later))
        return [each for each in (*self.fetch.include, *later.fetch.include) if are_narrowed or not narrows(each)]

    def to_json(self) -> str:
        own = {name: value for name, value in vars(self).items() if name not in ("fetch", "variant")}
        return json.dumps(self.fetch.stored() | own | {"edition": asdict(self.variant)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        with _stored(text, "a site") as saved:
            start_url, scope, max_depth = saved["start_url"], saved["scope"], saved["max_depth"]
            if not (absolute(start_url) and absolute(scope) and scope.endswith("/")):
                raise ValueError("its address is not a web address")
            check_number("max_depth", max_depth or 0, 0, whole=True)
            login = tuple(map(str, saved["login"]))
            fetch = FetchConfig.restore(saved, {})
            return cls(start_url, scope, fetch, login, bool(saved["is_whole"]), max_depth, SiteVariant.restore(saved))


@dataclass(frozen=True)
class TreeSpec:
    """Where a version of a tree was read from."""

    kind: str
    origin: str
    # A git ref, or the version of a package as it was asked for.
    ref: str | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    # The version that a package or archive turned out to have, and a digest of the readers that read a package.
    release: str | None = None
    readers: str | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        with _stored(text, "a tree") as saved:
            ref, release, readers = (saved.get(key) and str(saved[key]) for key in ("ref", "release", "readers"))
            include, exclude = (tuple(map(str, saved.get(key, ()))) for key in ("include", "exclude"))
            return cls(str(saved["kind"]), str(saved["origin"]), ref, include, exclude, release, readers)


# Of a source that holds texts which were added one by one.
TEXTS = TreeSpec("text", "")
