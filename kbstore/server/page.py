"""The web page. Each view is a whole HTML document, so that scrolling, Back and reloading are the browser's own."""

from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, HTMLResponse, Response
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic import ValidationError

from kbstore.core.config import LLMConfig
from kbstore.core.text import counted
from kbstore.errors import KbstoreError, NotFoundError, UsageError
from kbstore.knowledge_base import KnowledgeBase
from kbstore.render.markup import marked, page_address, reader_address, with_code, with_times
from kbstore.render.page import filter_names, libraries_of
from kbstore.reports import StatusReport
from kbstore.server.views import Address, View, Views

_FOLDER = Path(__file__).parent
STATIC_FILES = {f"/static/{file.name}": file for file in (_FOLDER / "static").iterdir()}
# Some systems map `.js` to a type that browsers refuse for modules.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
# A long document or a comparison takes seconds and much memory. Others wait, and leave threads for the light views.
_DOCUMENTS_AT_ONCE = 2
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}
_TEMPLATES = Environment(
    loader=FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _fingerprint(value: object) -> str:
    return blake2b(repr(value).encode(), digest_size=8).hexdigest()


_TEMPLATES.globals |= {"to": page_address, "to_read": reader_address}
_TEMPLATES.filters |= {"counted": counted, "fingerprint": _fingerprint, "marked": marked}
_TEMPLATES.filters |= {"with_code": with_code, "with_times": with_times}


def status_code(error: KbstoreError) -> int:
    return 422 if isinstance(error, UsageError) else 404 if isinstance(error, NotFoundError) else 503


def _document(view: View, address: Address, status: StatusReport | None, code: int = 200) -> HTMLResponse:
    fields = address.model_dump(exclude_defaults=True)
    libraries = libraries_of(status["sources"]) if status else {}
    frame: dict[str, Any] = {
        "address": address,
        "here": lambda **changes: page_address(**fields | changes),
        "libraries": libraries,
        "filters": list(filter_names(libraries)),
        "crawls": status["crawls"] if status else [],
        "stamp": _fingerprint(status),
        "follows": view.follows,
    }
    return HTMLResponse(_TEMPLATES.get_template(f"{view.template}.html").render(frame | view.values), code, _HEADERS)


def locked_page() -> Response:
    """What a browser gets until it has given the token."""
    response = _document(View("locked", {}), Address(), None, 401)
    response.headers["WWW-Authenticate"] = 'Basic realm="kbstore: give the token as the password", charset="UTF-8"'
    return response


def _checked(fields: dict[str, str]) -> Address:
    try:
        return Address.model_validate({name: value for name, value in fields.items() if value.strip()})
    except ValidationError as error:
        raise UsageError(" ".join(f"bad value for {e['loc'][0]}: {e['msg']}." for e in error.errors())) from None


def page_routes(kb: KnowledgeBase, searches: CapacityLimiter, llm: LLMConfig | None) -> APIRouter:
    """`searches` limits the searches that run at once, here and in `/ask` together."""
    router = APIRouter(include_in_schema=False)
    documents = CapacityLimiter(_DOCUMENTS_AT_ONCE)

    def respond(request: Request) -> Response:
        address, status = Address(), StatusReport(sources=[], crawls=[])
        try:
            # A missing file is an empty one.
            with suppress(NotFoundError):
                status = kb.status()
            # An open page asks again and again, with the stamp of what it shows.
            if request.headers.get("Page-Stamp") == _fingerprint(status):
                return Response(status_code=204, headers=_HEADERS)
            address = _checked(dict(request.query_params))
            view = View("frame", {}) if "Frame-Only" in request.headers else Views(kb, llm, status, address).chosen()
            return _document(view, address, status)
        except KbstoreError as error:
            code = status_code(error)
            view = View("error", {"message": str(error), "is_missing": code == 404}, follows=True)
            return _document(view, address, None if code == 503 else status, code)

    @router.get("/")
    async def page(request: Request) -> Response:
        fields = set() if "Frame-Only" in request.headers else set(request.query_params)
        limiter = documents if fields & {"read", "diff", "api"} else searches if "query" in fields else None
        return await to_thread.run_sync(respond, request, limiter=limiter)

    @router.get("/static/{name}")
    def static(name: str) -> Response:
        if not (path := STATIC_FILES.get(f"/static/{name}")):
            raise NotFoundError("the page has no such file")
        return FileResponse(path, media_type=_MEDIA_TYPES.get(path.suffix), headers=_HEADERS)

    return router
