"""One request and its answer: all that a custom fetcher needs to know."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol


@dataclass(frozen=True, slots=True)
class Request:
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    # A `page` of a type that kbstore cannot read need not be downloaded. For `preview` and `robots`, the start will do.
    purpose: Literal["page", "preview", "robots", "map", "resource"] = "page"
    method: str = "GET"
    body: bytes | None = None
    with_credentials: bool = True
    # The cookies that the site's own scripts have set.
    cookies: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    # The default fetcher notes these two for pacing: when the headers came, and whether from a private address.
    answered_at: float | None = field(default=None, init=False, repr=False, compare=False)
    is_private: bool = field(default=False, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.headers = {name.lower(): value for name, value in self.headers.items()}

    @property
    def location(self) -> str | None:
        return self.headers.get("location") if self.status in (301, 302, 303, 307, 308) else None


class Fetcher(Protocol):
    async def fetch(self, request: Request) -> Response:
        """Make one request, following no redirect. Raise `FetchError` if there is no answer."""
