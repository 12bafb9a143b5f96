"""Words the advice that errors and reports carry. Every command in it does what it says when it is pasted."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from kbstore.core.config import FetchConfig
from kbstore.core.project_folder import default_database

# A page's reason for failing ends so if a login would help.
NEEDS_LOGIN = "so it needs a login, or a new one"
# Stand-ins for the options that are never stored, by option or by kind of login. Any other login is a header.
_UNSTORED = {
    "proxy": "--proxy URL",
    "cluster": "--cluster ADDRESS",
    "storage state": "--storage-state FILE",
    "URL token": "--url URL",
}


class Remedy(StrEnum):
    LOG_IN = "log_in"
    ACCEPT_CHANGES = "accept_changes"
    ACCEPT_FAILURES = "accept_failures"
    FOLLOW_MOVE = "follow_move"


class Advice(NamedTuple):
    """What can be done about a crawl's error. It is stored as data, since an import may rename the source or file."""

    remedy: Remedy
    # Where the site has moved to.
    url: str = ""


class Site(NamedTuple):
    """The crawl that some advice is about."""

    name: str
    label: str
    # False for a name or label that kbstore chose.
    has_own_name: bool
    has_own_label: bool
    start_url: str
    fetch: FetchConfig
    login: tuple[str, ...]
    # Whether it came from `crawl`, and not from a digest or a refresh.
    is_crawl: bool


@dataclass(frozen=True)
class Adviser:
    file: Path
    # A server cannot know the folder or the environment in which its commands will be pasted.
    is_remote: bool = False
    # `sync` takes logins and addresses from the project's list, and not from options.
    for_list: bool = False

    def command(self, verb: str, /, *arguments: object, again: Iterable[str] = (), **options: object) -> str:
        """An option may be True, a value or a tuple of values. `again` names what the user must give once more."""
        words = []
        for option, value in (options | {"db": self._file_option()}).items():
            flag = f"--{option.replace('_', '-')}"
            for each in value if isinstance(value, tuple) else () if value is None else (value,):
                words += [flag] if each is True else [flag, str(each)]
        stand_ins = dict.fromkeys(_UNSTORED.get(each, "--header '...'") for each in again)
        texts = list(map(str, arguments))
        parts = [shlex.join(texts), shlex.join(words), *stand_ins]
        if any(text.startswith("-") for text in texts):
            parts = [*parts[1:], "--", parts[0]]
        return " ".join(filter(None, ["kbstore", verb, *parts]))

    def _file_option(self) -> Path | None:
        if self.is_remote:
            return self.file
        if self.file == Path(os.path.expanduser(os.environ.get("KBSTORE_DB") or default_database())).resolve():
            return None
        return self.file.relative_to(Path.cwd()) if self.file.is_relative_to(Path.cwd()) else self.file

    def how_to_log_in(self) -> str:
        if self.for_list:
            return "with `header_env` or `storage_state_env` in the list"
        return "with --header or --storage-state, or with --url for a password or token in the URL"

    def explain(self, cause: str, advice: Iterable[Advice], site: Site) -> str:
        return ". ".join([cause, *(self._sentence(each, site) for each in advice)])

    def _sentence(self, advice: Advice, site: Site) -> str:
        if advice.remedy == Remedy.LOG_IN:
            return f"If the site needs a login, give it {self.how_to_log_in()}"
        if advice.remedy == Remedy.FOLLOW_MOVE:
            return self._follow_move(advice.url, site)
        if site.is_crawl and not self.for_list:
            forced = self._crawl(site.start_url, site, include=tuple(site.fetch.include), force=True)
        else:
            forced = self.command("refresh", f"{site.name}@{site.label}", force=True, again=site.login)
        if advice.remedy == Remedy.ACCEPT_FAILURES:
            return f"If those pages will stay so, `{forced}` keeps their copies and applies the rest"
        return f"If the site is really so now, run `{forced}`"

    def _follow_move(self, url: str, site: Site) -> str:
        # Every command loads this module, and few need the parser of URLs.
        from kbstore.core.urls import host_of

        if self.for_list:
            prune = self.command("sync", prune=True)
            return f"If the site has moved, list {url} under a new `version`, and run `{prune}`"
        # With its label, since a bare name would remove the other versions too.
        remove = self.command("remove", f"{site.name}@{site.label}")
        # The new crawl must not land in the old version, which stays until the new address has been read.
        if site.has_own_name or host_of(url) == host_of(site.start_url):
            site = site._replace(label=f"{site.label}+moved", has_own_label=True)
        return f"If the site has moved, run `{self._crawl(url, site)}`, and if that succeeds, `{remove}`"

    def _crawl(self, url: str, site: Site, **options: object) -> str:
        usual = FetchConfig().stored()
        own = {name: value for name, value in site.fetch.stored().items() if value != usual[name]}
        own["header"] = tuple(f"{name}: {value}" for name, value in own.pop("headers", {}).items())
        # The patterns that widen or narrow a scope may not fit another address.
        own.pop("include", None)
        own.pop("allow_private_start", None)
        names = {"name": site.name if site.has_own_name else None, "label": site.label if site.has_own_label else None}
        return self.command(
            "crawl", url, again=[each for each in site.login if each != "URL token"], **names, **own, **options
        )
