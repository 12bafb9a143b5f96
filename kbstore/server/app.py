"""Put the routes, the MCP endpoints and the guard together, and run them."""

import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import uvicorn
from anyio import CapacityLimiter
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from mcp.server.transport_security import TransportSecuritySettings

from kbstore import __version__
from kbstore.core.config import LLMConfig
from kbstore.errors import KbstoreError
from kbstore.knowledge_base import KnowledgeBase
from kbstore.server.guard import Guard, ServerConfig
from kbstore.server.page import page_routes, status_code
from kbstore.server.routes import build_routes
from kbstore.server.tools import build_mcp_server

# More searches at once would only queue for the GIL, unless they spend their time waiting for a language model.
_SEARCH_THREADS, _WAITING_THREADS = 2, 16


def build_app(kb: KnowledgeBase, config: ServerConfig, llm: LLMConfig | None) -> Guard:
    kb.database.adviser = replace(kb.database.adviser, is_remote=True)
    mcp = build_mcp_server(kb, allow_crawl=config.allow_crawl, allow_private=config.allow_private, llm=llm)
    # The guard makes these checks for every route. The SDK's own would refuse the names of --allow-host.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    streamable = mcp.streamable_http_app(stateless_http=True, transport_security=unchecked)
    sse = mcp.sse_app(sse_path="/mcp/sse", message_path="/mcp/messages/", transport_security=unchecked)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with mcp.session_manager.run():
            yield

    # The interactive docs are off, since they load scripts from elsewhere.
    app = FastAPI(title="kbstore", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None)
    searches = CapacityLimiter(_WAITING_THREADS if llm else _SEARCH_THREADS)
    app.include_router(build_routes(kb, searches, llm))
    app.include_router(page_routes(kb, searches, llm))

    @app.get("/mcp/schema", summary="The MCP tools and their arguments")
    async def schema() -> dict[str, Any]:
        tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in await mcp.list_tools()]
        return {"tools": tools, "resources": [], "resource_templates": []}

    @app.exception_handler(KbstoreError)
    async def explain(_: Request, error: KbstoreError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, status_code(error))

    app.router.routes += [*streamable.routes, *sse.routes]
    return Guard(app, config)


def run_server(
    kb: KnowledgeBase, config: ServerConfig, llm: LLMConfig | None, port: int, on_listening: Callable[[str], None]
) -> None:
    is_ipv6 = ":" in config.host
    try:
        listener = socket.create_server((config.host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        raise KbstoreError(f"cannot listen on {config.host} port {port}: {error.strerror}") from None
    with listener:
        # Connections inherit this. Without it, each reply waits 40 ms between its head and its body.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Forwarding headers are ignored, since a client could forge them to escape its rate limit.
        settings = uvicorn.Config(
            build_app(kb, config, llm), log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2
        )
        on_listening(f"http://{f'[{config.host}]' if is_ipv6 else config.host}:{listener.getsockname()[1]}/")
        uvicorn.Server(settings).run([listener])
