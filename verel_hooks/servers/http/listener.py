"""Open the port, and serve until we are told to stop."""

import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from pytest_verel.errors import VerelError
from pytest_verel.memory.stores.remote import RemoteStore
from verel_hooks.project.errors import existing
from verel_hooks.project.open_memory import memory_environment
from verel_hooks.servers.http import oidc_settings, tokens
from verel_hooks.servers.http.app import application
from verel_hooks.servers.http.oidc import SignIn
from verel_hooks.skills.registry import FolderRegistry

_GRACE_SECONDS = 5


@dataclass(frozen=True)
class ServerOptions:
    repo: Path
    host: str
    port: int
    certificate: Path | None
    max_body: int
    root: Sequence[Path]
    registry: Path | None
    oidc: Path | None


def serve(options: ServerOptions) -> str:
    writer = (home := memory_environment(options.repo)).writer
    if isinstance(writer.store, RemoteStore):
        raise VerelError(
            "the server needs a store of its own, and VEREL_MEMORY_BACKEND is `remote`"
        )
    sign_in = SignIn(oidc_settings.read(options.oidc)) if options.oidc else None
    if not (tokens.grants() or sign_in):
        raise VerelError(
            f"make a token first: verel token new NAME --scope '{writer.scope}' --role member"
        )
    if options.max_body < 1:
        raise VerelError("--max-body must be positive")
    writer.head()  # a store that cannot be reached says so now
    roots = [existing(root).resolve() for root in options.root]
    registry = FolderRegistry(options.registry.absolute()) if options.registry else None
    config = uvicorn.Config(
        application(home, roots, registry, options.max_body, sign_in),
        interface="asgi3",
        ws="none",
        log_level="warning",
        server_header=False,
        ssl_certfile=options.certificate,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    try:
        config.load()
    except OSError as error:
        raise VerelError(
            f"{options.certificate} must hold a certificate and its key: {error}"
        ) from None
    with _listener(options) as listener:
        host, port = listener.getsockname()[:2]
        url = f"http{'s' * config.is_ssl}://{f'[{host}]' if ':' in host else host}:{port}"
        if not (config.is_ssl or ip_address(host).is_loopback):
            warning = "verel: tokens will cross the network unencrypted: see --certificate"
            print(warning, file=sys.stderr)
        print(f"verel: serving {writer.store.address} at {url}", file=sys.stderr, flush=True)
        with suppress(KeyboardInterrupt):  # which uvicorn raises again, once it has wound down
            uvicorn.Server(config).run([listener])
    return url


def _listener(options: ServerOptions) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        return socket.create_server((options.host or "127.0.0.1", options.port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise VerelError(f"cannot listen on {options.host}:{options.port}: {error}") from None
