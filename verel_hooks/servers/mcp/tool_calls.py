"""What every tool call needs: its arguments, the roots, progress and cancellation."""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import clip
from verel_hooks.gate.pytest_process import Watch
from verel_hooks.project.locate import project_at

_PROGRESS_SECONDS = 1
_Result = TypeVar("_Result", bound=Mapping[str, Any])

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
#: For a tool that calls the configured model, or a server.
CALLS_OUT = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)

Stage = Literal["inner-loop", "pre-commit", "pre-merge", "post-merge"]
Repo = Annotated[str, Field(description="The project's folder, absolute or from the first root.")]
Base = Annotated[
    str | None,
    Field(description="The git ref that the change is measured against.", pattern=r"^[^\x00]*$"),
]


def project_in(repo: str, roots: Sequence[Path]) -> Path:
    """Find the project of `repo`, and refuse one that lies outside the roots."""
    try:
        return confined(project_at(confined(roots[0] / repo, roots)).folder, roots)
    except (VerelError, OSError) as error:
        raise ToolError(clip(str(error))) from None


def confined(path: Path, roots: Sequence[Path]) -> Path:
    try:
        if any(map((real := path.resolve()).is_relative_to, roots)):
            return real
    except (ValueError, RuntimeError):  # a null byte, or a loop of links
        pass
    where = ", ".join(map(str, roots))
    raise ToolError(f"{clip(str(path), 200)!r} is outside the roots of this server: {where}")


async def watched(work: Callable[[Watch], _Result], last_line: str, context: Context) -> _Result:
    """Run the work in a thread, report progress, and stop it if the call is cancelled."""
    cancelled = threading.Event()

    def watch(line: str) -> None:
        nonlocal last_line
        last_line = line or last_line
        if cancelled.is_set():
            raise VerelError("cancelled")

    run = asyncio.ensure_future(asyncio.to_thread(work, watch))
    try:
        ticks = 0
        while not run.done():
            await context.report_progress(ticks := ticks + 1, None, clip(last_line, 200))
            await asyncio.wait([run], timeout=_PROGRESS_SECONDS)
    finally:
        cancelled.set()
    return or_raise(run.result())


def or_raise(result: _Result) -> _Result:
    if result["error"]:
        raise ToolError(clip(result["error"], 2000))
    return result
