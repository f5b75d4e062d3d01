"""The MCP tool that builds a skill. It runs a model's code, so the operator must allow it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

from verel_hooks import api
from verel_hooks.servers.mcp.tool_calls import CALLS_OUT, Repo, or_raise, project_in

_ALLOW = "VEREL_ALLOW_BUILD_TOOL"
_CASES = 'Each has `args`, perhaps `kwargs`, and `expected`: {"args": ["A b"], "expected": "a-b"}.'


class Built(BaseModel):
    admitted: bool = Field(description="If so, `verel skill run NAME ARGUMENT...` calls it.")
    outcome: str = Field(description="built, reused or failed")
    skill: dict[str, Any] | None
    failures: list[str]


def add_tools(server: MCPServer, roots: Sequence[Path]) -> None:
    @server.tool(title="Build a tool", annotations=CALLS_OUT)
    def verel_build_tool(
        name: Annotated[str, Field(description="The function's name, in snake_case.")],
        capability: Annotated[str, Field(description="What it does, in one line.")],
        cases: Annotated[list[dict[str, Any]], Field(description=_CASES)],
        signature_hint: str = "",
        repo: Repo = ".",
    ) -> Built:
        """Get a pure function that passes these cases in the sandbox: a known one, or a new one."""
        if os.environ.get(_ALLOW) != "1":
            raise ToolError(
                f"this runs a model's code, so the server must be started with {_ALLOW}=1"
            )
        spec = {"name": name, "capability": capability, "signature_hint": signature_hint}
        skills = api.skills(project_in(repo, roots))
        return Built.model_validate(or_raise(skills.build({**spec, "cases": cases})))
