"""What a caller may reach. Over standard input, the project. Over HTTP, its token decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool

from pytest_verel.errors import VerelError
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.library import Memory
from verel_hooks.project.open_memory import memory_at, memory_environment
from verel_hooks.servers.http.roles import Caller, Right
from verel_hooks.servers.http.scoped_store import ScopedStore
from verel_hooks.servers.mcp.tool_calls import project_in

#: Where a request's caller is, in its ASGI scope.
CALLER = "verel.caller"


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
        caller = _caller_in(context)
        scope = _chosen_scope(caller, folder, scope)
        return memory_at(folder, scope, ScopedStore(caller, self.http.home), None)

    def source(self, context: Any) -> str:
        """Name the writer of a fact. A caller that chose this could corroborate itself."""
        return _caller_in(context).name if self.http else "mcp"


class AuthorizingServer(MCPServer):
    access: Access

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        tools = await self.list_tools() if self.access.http else []
        if tool := next((each for each in tools if each.name == name), None):
            try:
                self._authorize(tool, arguments, _caller_in(context))
            except VerelError as refusal:
                raise ToolError(str(refusal)) from None
        return await super().call_tool(name, arguments, context)

    def _authorize(self, tool: Tool, arguments: dict[str, Any], caller: Caller) -> None:
        """Refuse before a model is asked or code is run. The store checks each change too."""
        repo, scope = arguments.get("repo", "."), arguments.get("scope")
        if not (isinstance(repo, str) and isinstance(scope, str | None)):
            raise ToolError("`repo` and `scope` must be strings")
        folder = project_in(repo, self.access.roots)
        if "scope" in tool.input_schema["properties"]:  # a memory tool
            scope = _chosen_scope(caller, folder, scope)
            only_reads = bool(tool.annotations and tool.annotations.read_only_hint)
        else:  # even a grader that changes nothing may run the project's code
            scope, only_reads = _scope_of(folder), tool.name == "verel_verify"
        caller.require(scope, Right.READ if only_reads else Right.WRITE)


def _chosen_scope(caller: Caller, folder: Path, named: str | None) -> str:
    if named is not None:
        return named
    if caller.roles_in(own := _scope_of(folder)):
        return own
    scopes = (each for grant in caller.grants for each in grant.scopes)
    return next((each for each in scopes if not each.endswith("*")), own)


def _caller_in(context: Any) -> Caller:
    caller: Caller = context.request_context.request.scope[CALLER]
    return caller


def _scope_of(folder: Path) -> str:
    try:
        return memory_environment(folder).writer.scope
    except (VerelError, OSError) as error:
        raise ToolError(str(error)) from None
