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
from verel_hooks.servers.http.authentication import authenticate
from verel_hooks.servers.http.errors import IssuerError, TokenError
from verel_hooks.servers.http.oidc import SignIn
from verel_hooks.servers.http.roles import Caller, Right
from verel_hooks.servers.http.scoped_store import ScopedStore
from verel_hooks.servers.mcp.access import CALLER, HttpMode
from verel_hooks.servers.mcp.server import server_for
from verel_hooks.skills.registry import FolderRegistry, SignedSkill

_Hex = Annotated[str, Field(pattern=r"^([0-9a-f]{2}){1,32}$")]
_Count = Annotated[int, Field(ge=1, lt=2**62)]
_STATUSES: Mapping[type[Exception], int] = {
    TokenError: 401,
    ForbiddenError: 403,
    StoreError: 503,
    IssuerError: 503,
}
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
    "source": lambda store, asked: store.source_in(asked.scope),
    "scrub": lambda store, asked: store.scrub(),
}


def application(
    home: MemoryEnvironment,
    roots: Sequence[Path],
    registry: FolderRegistry | None,
    largest_body: int,
    sign_in: SignIn | None,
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

    def memory(caller: Caller, action: str, body: bytes) -> object:
        if action not in _MEMORY:
            raise VerelError(f"there is no action {action!r:.80}")
        return _MEMORY[action](ScopedStore(caller, home), _MemoryQuery.model_validate_json(body))

    app.router.routes.append(_route("/v1/memory/{action}", memory, largest_body))
    skills = partial(_skills, registry)
    app.router.routes.append(_route("/v1/skills/{action}", skills, largest_body))
    return _authenticating(app, sign_in)


def _skills(registry: FolderRegistry | None, caller: Caller, action: str, body: bytes) -> object:
    caller.require("skills", Right.READ if action == "list" else Right.WRITE)
    if registry is None:
        raise VerelError("this server has no registry: start it with --registry")
    if action == "list":
        return registry.entries()
    if action != "add":
        raise VerelError(f"there is no action {action!r:.80}")
    registry.add(SignedSkill.model_validate_json(body))
    return None


def _route(path: str, answer: Callable[[Caller, str, bytes], object], largest: int) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            if (body := await _body(request, largest)) is None:
                return _refusal(413, f"a request may hold {largest:,} bytes: see --max-body")
            action = request.path_params["action"]
            result = await run_in_threadpool(answer, request.scope[CALLER], action, body)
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


def _authenticating(app: ASGIApp, sign_in: SignIn | None) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        header = Headers(scope=scope).get("authorization", "")
        try:
            caller = await run_in_threadpool(authenticate, header, sign_in)
        except VerelError as error:
            refusal = _refusal(_STATUSES[type(error)], str(error))
            if isinstance(error, TokenError):
                refusal.headers["WWW-Authenticate"] = "Bearer"
            return await refusal(scope, receive, send)
        return await app({**scope, CALLER: caller}, receive, send)

    return guarded


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"error": clip(reason.encode(errors="replace").decode(), 1000)}, status)
