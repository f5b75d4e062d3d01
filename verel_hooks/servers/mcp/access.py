"""What a caller may reach. Over standard input, the project. Over HTTP, its token decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from pytest_verel.errors import ForbiddenError, VerelError
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.library import Memory
from verel_hooks.project.open_memory import memory_at, memory_environment
from verel_hooks.servers.http.scoped_store import ScopedStore
from verel_hooks.servers.http.tokens import Grant
from verel_hooks.servers.mcp.tool_calls import project_in

#: Where a request's grant is, in its ASGI scope.
GRANT = "verel.grant"
MEMORY_TOOLS = ("verel_remember", "verel_recall", "verel_history", "verel_forget")


@dataclass(frozen=True)
class HttpMode:
    home: MemoryEnvironment
    #: Whether there are other tools than those of memory.
    grades: bool


@dataclass(frozen=True)
class Access:
    roots: Sequence[Path]
    http: HttpMode | None

    def memory(self, context: Any, repo: str, scope: str | None) -> Memory:
        folder = project_in(repo, self.roots)
        if self.http is None:
            if scope not in (None, _scope_of(folder)):
                raise ToolError("another scope can be named only over HTTP, with a token for it")
            return memory_at(folder, None, None, None)
        grant = _grant_in(context)
        if scope is None and not grant.covers(_scope_of(folder)):
            scope = next((each for each in grant.scopes if not each.endswith("*")), None)
        return memory_at(folder, scope, ScopedStore(grant, self.http.home), None)

    def source(self, context: Any) -> str:
        """Name the writer of a fact. A caller that chose this could corroborate itself."""
        return _grant_in(context).name if self.http else "mcp"


class AuthorizingServer(MCPServer):
    access: Access

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """Running a project's code takes a token that may write to that project's scope."""
        if self.access.http and name not in MEMORY_TOOLS:
            repo = arguments.get("repo", ".")
            if not isinstance(repo, str):
                raise ToolError("`repo` must be a string")
            try:
                scope = _scope_of(project_in(repo, self.access.roots))
                _grant_in(context).require(scope, write=name != "verel_verify")
            except ForbiddenError as refusal:
                raise ToolError(str(refusal)) from None
        return await super().call_tool(name, arguments, context)


def _grant_in(context: Any) -> Grant:
    grant: Grant = context.request_context.request.scope[GRANT]
    return grant


def _scope_of(folder: Path) -> str:
    try:
        return memory_environment(folder).writer.scope
    except (VerelError, OSError) as error:
        raise ToolError(str(error)) from None
