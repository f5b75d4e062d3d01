"""The ASGI application. Nothing is answered without a token, not even that a path is unknown."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from mcp.server.transport_security import TransportSecuritySettings
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from pytest_verel.errors import ForbiddenError, StoreError, VerelError
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.records import LONGEST_NAME
from pytest_verel.memory.stores.protocol import Commit
from pytest_verel.messages.text import clip
from verel_hooks.servers.http import tokens
from verel_hooks.servers.http.scoped_store import ScopedStore
from verel_hooks.servers.mcp.access import GRANT, HttpMode
from verel_hooks.servers.mcp.server import server_for
from verel_hooks.skills.registry import FolderRegistry, SignedSkill

_Hex = Annotated[str, Field(pattern=r"^([0-9a-f]{2}){1,32}$")]
_Count = Annotated[int, Field(ge=1, lt=2**62)]
_STATUSES: Mapping[type[Exception], int] = {ForbiddenError: 403, StoreError: 503}
_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


class _MemoryQuery(BaseModel):
    scope: str = Field("", max_length=LONGEST_NAME, pattern=r"^[^\x00]*$")
    labels: list[_Hex] | None = None
    ids: list[_Hex] = []
    limit: _Count | None = None
    start: _Count | None = None
    commit: Commit = Commit(0, "")


_MEMORY: Mapping[str, Callable[[ScopedStore, _MemoryQuery], object]] = {
    "scopes": lambda store, asked: store.scopes(),
    "find": lambda store, asked: store.find(asked.scope, asked.labels, asked.limit),
    "journal": lambda store, asked: store.journal(asked.scope, asked.start),
    "commit": lambda store, asked: store.commit(asked.scope, asked.commit),
    "touch": lambda store, asked: store.touch(asked.scope, asked.ids),
    "scrub": lambda store, asked: store.scrub(),
}


def application(
    home: MemoryEnvironment,
    roots: Sequence[Path],
    registry: FolderRegistry | None,
    largest_body: int,
) -> ASGIApp:
    """Build the application. MCP offers the tools that run code only if there are `roots`."""
    assert home.checkout
    server = server_for(roots or [home.checkout.folder], HttpMode(home, grades=bool(roots)))
    app = server.streamable_http_app(
        stateless_http=True,  # so that each call is judged by its own token
        max_request_body_size=largest_body,
        # A page that rebinds a name to us still has no token.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )

    def memory(grant: tokens.Grant, action: str, body: bytes) -> object:
        if action not in _MEMORY:
            raise VerelError(f"there is no action {action!r:.80}")
        return _MEMORY[action](ScopedStore(grant, home), _MemoryQuery.model_validate_json(body))

    app.router.routes.append(_route("/v1/memory/{action}", memory, largest_body))
    skills = partial(_skills, registry)
    app.router.routes.append(_route("/v1/skills/{action}", skills, largest_body))
    return _authenticating(app)


def _skills(
    registry: FolderRegistry | None, grant: tokens.Grant, action: str, body: bytes
) -> object:
    grant.require("skills", write=action != "list")
    if registry is None:
        raise VerelError("this server has no registry: start it with --registry")
    if action == "list":
        return registry.entries()
    if action != "add":
        raise VerelError(f"there is no action {action!r:.80}")
    registry.add(SignedSkill.model_validate_json(body))
    return None


def _route(path: str, answer: Callable[[tokens.Grant, str, bytes], object], largest: int) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            if (body := await _body(request, largest)) is None:
                return _refusal(413, f"a request may hold {largest:,} bytes: see --max-body")
            action = request.path_params["action"]
            result = await run_in_threadpool(answer, request.scope[GRANT], action, body)
        except ValidationError as error:
            first = error.errors()[0]
            return _refusal(400, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
        except (VerelError, ClientDisconnect) as error:
            return _refusal(_STATUSES.get(type(error), 400), str(error))
        return Response(_ANYTHING.dump_json({"result": result}), media_type="application/json")

    return Route(path, endpoint, methods=["POST"])


async def _body(request: Request, largest: int) -> bytes | None:
    """Read the body, or return None if it is too large. Its declared length is ignored."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > largest:
            return None
    return bytes(body)


def _authenticating(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        kind, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        try:
            grant = tokens.grant_for(token.strip()) if kind.lower() == "bearer" else None
        except (VerelError, OSError):
            return await _refusal(503, "the server cannot read its tokens")(scope, receive, send)
        if grant is None:
            refusal = _refusal(401, "this needs a bearer token: see `verel token new`")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return await refusal(scope, receive, send)
        return await app({**scope, GRANT: grant}, receive, send)

    return guarded


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"error": clip(reason.encode(errors="replace").decode(), 1000)}, status)
