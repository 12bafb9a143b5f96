"""A polite visitor: it keeps to robots.txt, follows redirects, and applies the policies on retries and outages."""

import asyncio
import logging
import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from kbstore.core.advice import NEEDS_LOGIN
from kbstore.core.config import FetchConfig
from kbstore.core.urls import origin_of, resolve
from kbstore.core.values import REUSE_WINDOW, Attempt, KnownPage, Redirect, SiteMap, Validators, Visit, timestamp
from kbstore.core.workers import WorkerPool
from kbstore.errors import ContentError
from kbstore.fetch.challenges import IS_CHALLENGE, is_challenge
from kbstore.fetch.credentials import split_tokens
from kbstore.fetch.loader import Loader, Reply
from kbstore.fetch.messages import Request, Response
from kbstore.fetch.outages import OfflineError, OutageWatch
from kbstore.fetch.pacing import HostClosedError, HostSlots
from kbstore.fetch.retries import Retries, transient_failure
from kbstore.fetch.robots import RobotsRules
from kbstore.fetch.signals import is_rate_limit
from kbstore.fetch.site_maps import read_site_map

_log = logging.getLogger(__name__)
_MOST_REDIRECTS = 10
_LOGIN_PATH = re.compile(r"(?<![a-z])(?:log|sign)[-_]?(?:in|on)(?![a-z])|/sso\b", re.IGNORECASE)

Refusal = Callable[[str], str | None]


def _error_of(reply: Reply) -> str | None:
    if reply.error or reply.response is None or reply.response.status < 400:
        return reply.error
    status = reply.response.status
    return f"HTTP {status} {HTTPStatus(status).phrase}" if status in list(HTTPStatus) else f"HTTP {status}"


def _is_login(url: str) -> bool:
    return bool(_LOGIN_PATH.search(url.partition("?")[0]))


def _conditional_headers(known: KnownPage | None) -> dict[str, str]:
    names = ("If-None-Match", "If-Modified-Since")
    pairs = zip(names, known.validators if known else (), strict=False)
    return {name: value for name, value in pairs if value and value.isprintable()}


class SiteClient:
    def __init__(self, config: FetchConfig, loader: Loader, workers: WorkerPool, *, has_login: bool) -> None:
        self._config = config
        self._has_login = has_login
        self._loader = loader
        self._workers = workers
        self._slots = HostSlots(config)
        self._robots: dict[str, tuple[float, asyncio.Task[RobotsRules]]] = {}
        self._watches: dict[str, OutageWatch] = {}
        # A token that a redirect hands out is sent back once, and never stored.
        self._signed: dict[str, str] = {}

    async def close(self) -> None:
        self._slots.close()
        probes = (watch.probing for watch in self._watches.values() if watch.probing)
        tasks = [*(task for _, task in self._robots.values()), *probes]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._loader.close()

    def limit(self, url: str) -> str | None:
        """What holds back the requests to this URL's host, if anything does."""
        return self._slots.of(origin_of(url)).limit

    async def visit(self, url: str, known: Callable[[str], KnownPage | None], refusal: Refusal) -> Visit:
        """Follow one link. `refusal` gives the reason, if there is one, not to follow a redirect to a URL."""
        visit = Visit(url, url)
        try:
            while redirect := await self._hop(visit, known(visit.url)):
                visit.redirects.append(redirect)
                visit.page = None
                # A site may send a visitor round once to set a cookie.
                visits = sum(earlier.url == redirect.target for earlier in visit.redirects)
                if len(visit.redirects) > _MOST_REDIRECTS or visits > 1:
                    visit.outcome, visit.url, visit.redirects = "failed", url, []
                    visit.reason = "too many redirects"
                    break
                to_login = not redirect.is_permanent and _is_login(redirect.target) and not _is_login(url)
                reason = None if visits or to_login else refusal(redirect.target)
                if to_login or (self._has_login and reason == "out_of_scope" and not redirect.is_permanent):
                    visit.outcome, visit.url, visit.redirects = "failed", url, []
                    visit.reason = f"it redirects to {redirect.target.partition('?')[0]}, {NEEDS_LOGIN}"
                    break
                visit.url = redirect.target
                if reason:
                    visit.outcome, visit.reason = "skipped", reason
                    break
        except OfflineError as error:
            visit.outcome, visit.reason = "offline", str(error)
        return visit

    async def _hop(self, visit: Visit, known: KnownPage | None) -> Redirect | None:
        """Load the visit's current URL and record the outcome in it. Return the redirect, if there is one."""
        url = visit.url
        # Under a login, a redirect may only mean that the last session had expired.
        is_doubtful = known and known.redirect and (self._has_login or url in (hop.url for hop in visit.redirects))
        if known and known.is_fresh and not is_doubtful:
            visit.outcome = "reused"
            return Redirect(url, known.redirect, False, known.validators) if known.redirect else None
        if not await self._may_fetch(url, visit):
            visit.outcome, visit.reason = "skipped", "robots"
            return None
        reply = await self._request(Request(url, _conditional_headers(known)), visit)
        self._signed.pop(url, None)
        response, visit.page = reply.response, reply.page
        if (failure := _error_of(reply)) or response is None:
            visit.outcome = "gone" if response and response.status in (404, 410) else "failed"
            visit.reason = failure or ""
            return None
        visit.validators = Validators(response.headers.get("etag"), response.headers.get("last-modified"))
        if response.status == 304 and known:
            visit.outcome = "unchanged"
            return Redirect(url, known.redirect, True, known.validators) if known.redirect else None
        if response.location and (target := resolve(url, response.location)):
            public, tokens = split_tokens(target)
            if tokens:
                self._signed[public] = target
            return Redirect(url, public, response.status in (301, 308), Validators())
        if reply.page and reply.page.redirect:
            return Redirect(url, reply.page.redirect, True, visit.validators)
        if response.status >= 300:
            visit.outcome, visit.reason = "failed", f"HTTP {response.status} leads to no web address"
        elif reply.page and is_challenge(reply.page):
            visit.outcome, visit.reason = "failed", IS_CHALLENGE
        elif reply.page and reply.page.asks_for_password and (self._has_login or known) and not _is_login(url):
            visit.outcome, visit.reason = "failed", f"it asks for a password, {NEEDS_LOGIN}"
        else:
            visit.outcome, visit.reason = ("fetched", "") if reply.page else ("skipped", "file_type")
        return None

    async def read_map(self, url: str, page_suffix: str = ".html") -> Visit:
        """A missing or broken map is an empty one."""
        visit = Visit(url, url, "fetched", site_map=SiteMap())
        try:
            if response := await self._get(Request(url, purpose="map"), visit):
                visit.site_map = await self._workers.run(read_site_map, visit.url, response.body, page_suffix)
        except ContentError:
            pass
        except OfflineError as error:
            visit.outcome, visit.reason = "offline", str(error)
        return visit

    async def preview(self, url: str, seconds: float) -> tuple[str, list[Attempt]]:
        from kbstore.extract.formats.html.reader import read_preview

        visit = Visit(url, url)
        try:
            async with asyncio.timeout(seconds):
                if response := await self._get(Request(url, purpose="preview"), visit):
                    content_type = response.headers.get("content-type", "")
                    return await self._workers.run(read_preview, response.body, content_type), visit.attempts
        except TimeoutError:
            visit.attempts.append(Attempt(url, None, "the preview timed out", round(seconds * 1000), timestamp()))
        except (ContentError, OfflineError):
            pass
        return "", visit.attempts

    async def declared_sitemaps(self, origin: str) -> tuple[list[str], list[Attempt]]:
        """The sitemaps that robots.txt names, on whatever origin."""
        visit = Visit(origin, origin)
        try:
            named = (resolve(f"{origin}/", sitemap) for sitemap in (await self._rules(origin, visit)).sitemaps)
            return [url for url in named if url], visit.attempts
        except OfflineError:
            return [], visit.attempts

    async def _get(self, request: Request, visit: Visit) -> Response | None:
        """Fetch a file that is not a page. Only a map may redirect to another origin."""
        for _ in range(_MOST_REDIRECTS):
            if not await self._may_fetch(visit.url, visit):
                break
            reply = await self._request(Request(visit.url, purpose=request.purpose), visit)
            if reply.response is None or _error_of(reply):
                break
            if not reply.response.location:
                return reply.response
            target = resolve(visit.url, reply.response.location)
            if target is None:
                break
            if origin_of(target) != origin_of(request.url) and (request.purpose != "map" or _is_login(target)):
                break
            visit.url = target
        return None

    async def _may_fetch(self, url: str, visit: Visit) -> bool:
        return self._config.ignore_robots or (await self._rules(origin_of(url), visit)).allows(url)

    async def _rules(self, origin: str, visit: Visit) -> RobotsRules:
        expiry, task = self._robots.get(origin, (0.0, None))
        if task is None or time.time() > expiry:
            task = asyncio.create_task(self._read_robots(origin, visit))
            self._robots[origin] = (time.time() + REUSE_WINDOW.total_seconds(), task)
        return task.result() if task.done() else await asyncio.shield(task)

    async def _read_robots(self, origin: str, visit: Visit) -> RobotsRules:
        url: str | None = f"{origin}/robots.txt"
        for _ in range(6):
            if url is None:
                break
            reply = await self._request(Request(url, purpose="robots"), visit)
            response = reply.response
            if response is None:
                raise OfflineError(reply.error)
            if response.status >= 500 or is_rate_limit(response):
                raise OfflineError(f"robots.txt answers {_error_of(reply)}, which forbids crawling for now")
            if not response.location:
                text = response.body.decode("utf-8-sig", "replace") if response.status < 300 else ""
                rules = RobotsRules(text, self._config.user_agent)
                if not self._config.ignore_robots:
                    self._slots.of(origin).respect_crawl_delay(rules.crawl_delay)
                return rules
            url = resolve(url, response.location)
        return RobotsRules("", self._config.user_agent)

    async def _request(self, request: Request, visit: Visit) -> Reply:
        """Make a request, and repeat it after a transient failure or an outage."""
        origin = origin_of(request.url)
        watch, retries = self._watch(origin), Retries(request)
        while failure_kind := transient_failure(reply := await self._attempt(request, visit.attempts)):
            # The host asked for too long a pause. This page fails, or it would stop every resume in the same way.
            if self._slots.of(origin).closed_because:
                return reply
            robots = Request(f"{origin}/robots.txt", purpose="robots")
            probe = partial(self._attempt, robots, visit.attempts, jump_queue=True)
            condition = await watch.condition(reply, probe, is_first_try=not retries.failures)
            if condition == "down":
                raise OfflineError(_error_of(reply))
            if (pause := retries.pause_after("outage" if condition == "back" else failure_kind)) is None:
                if request.purpose == "page" and watch.is_down_after(reply):
                    raise OfflineError(f"page after page fails with: {_error_of(reply)}")
                return reply
            await asyncio.sleep(pause)
        watch.note_answer()
        return reply

    def _watch(self, origin: str) -> OutageWatch:
        if origin not in self._watches:
            slot = self._slots.of(origin)
            self._watches[origin] = OutageWatch(origin, slot, any_answer_will_do=self._config.ignore_robots)
        return self._watches[origin]

    async def _attempt(self, request: Request, attempts: list[Attempt], *, jump_queue: bool = False) -> Reply:
        slot = self._slots.of(origin_of(request.url))
        sent = replace(request, url=self._signed[request.url]) if request.url in self._signed else request
        try:
            reply = await self._loader.load(sent, slot.ahead_of_queue() if jump_queue else slot)
        except HostClosedError as closed:
            raise OfflineError(str(closed)) from None
        if reply.page:
            reply.page.url = request.url
        status = reply.response.status if reply.response else None
        # A site need not have these files.
        is_optional = request.purpose in ("robots", "map") and status in (404, 410)
        error = None if is_optional else _error_of(reply)
        attempts.append(Attempt(request.url, status, error, reply.elapsed_ms, timestamp()))
        _log.info("%s: %s in %d ms", request.url, error or status, reply.elapsed_ms)
        return reply
