"""The gate as MCP tools. Replies are short: a model reads them, and the whole report is on disk."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from pytest_verel import __version__
from pytest_verel.bus.prose import clip
from pytest_verel.errors import VerelError
from pytest_verel.receipts.names import DEFAULT_FOLDER, RECEIPT, REPORT
from pytest_verel.system.tickets import Ticket
from verel_hooks import api, checking, intent, verdicts
from verel_hooks.child import Watch
from verel_hooks.projects import project_at

_INSTRUCTIONS = (
    "Call verel_gate before you say that work is done, and verel_ci_check before you open or merge "
    "a pull request. Work is done only if `passed` is true. Fix the cause of a finding: do not "
    "weaken tests, suppress findings or change the gate's settings."
)
_MOST_FINDINGS = 10
_PROGRESS_SECONDS = 1

_Stage = Literal["inner-loop", "pre-commit", "pre-merge", "post-merge"]
_Repo = Annotated[str, Field(description="The project's folder, absolute or from the first root.")]
_Base = Annotated[
    str | None,
    Field(description="The git ref that the change is measured against.", pattern=r"^[^\x00]*$"),
]
#: A gate runs the project's tests, which may do anything, and it writes its artifacts.
_GATING = ToolAnnotations(
    read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)
#: These call the configured model.
_ASKING = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)


class Finding(BaseModel):
    grader: str
    message: str
    path: str | None
    line: int | None
    rule: str | None
    detail: str | None
    action: str = Field(description="fix, retry, regen-lockfile or quarantine")
    fingerprint: str


class Verdict(BaseModel):
    passed: bool = Field(description="Whether the gate lets this work through.")
    verdict: Literal["pass", "warn", "fail"]
    complete: bool = Field(description="Whether all that the policy asks for was run.")
    stage: str
    base: str | None
    reasons: list[str]
    findings: list[Finding] = Field(description="The failures, or with none of those the warnings.")
    omitted: int = Field(description="How many more findings the report holds.")
    report: str = Field(description="The path of the whole report.")
    receipt: str | None = Field(description="The path of the signed receipt.")


class Examination(BaseModel):
    verdict: Literal["pass", "warn", "fail"] = Field(description="Unverified is warn, never pass.")
    complete: bool = Field(description="False if a model or the sandbox was missing.")
    summary: str
    findings: list[Finding]
    omitted: int = Field(description="How many more findings there are.")
    notes: list[str]


class Verification(BaseModel):
    valid: bool = Field(description="Whether a trusted key signed a pass of exactly these files.")
    flaw: str | None
    reason: str
    verdict: str | None
    stage: str | None
    key_id: str | None


def server_for(roots: Sequence[Path]) -> MCPServer:
    server = MCPServer(
        "verel", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING"
    )

    @server.tool(title="Run the gate", annotations=_GATING)
    async def verel_gate(
        context: Context, repo: _Repo = ".", stage: _Stage | None = None, base: _Base = None
    ) -> Verdict:
        """Grade the working tree: tests, lint, types, security, and whether tests were weakened."""
        return await _gate(_project(repo, roots), stage, base, context)

    @server.tool(title="Run the gate as CI will", annotations=_GATING)
    async def verel_ci_check(
        context: Context, repo: _Repo = ".", stage: _Stage = "pre-merge", base: _Base = None
    ) -> Verdict:
        """Grade the working tree as before a merge. It adds mutation testing, and is slower."""
        return await _gate(_project(repo, roots), stage, base, context)

    @server.tool(
        title="Verify a receipt",
        annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False),
    )
    def verel_verify(
        repo: _Repo = ".",
        receipt: Annotated[str | None, Field(description="Its path. Default: the latest.")] = None,
        stage: Annotated[_Stage | None, Field(description="The least that must have run.")] = None,
    ) -> Verification:
        """Check that a signed receipt vouches for the files as they are now. Nothing is run."""
        folder = _project(repo, roots)
        file = _confined(folder / (receipt or f"{DEFAULT_FOLDER}/{RECEIPT}"), roots)
        answer = _or_raise(api.verify(receipt and file, repo=folder, stage=stage))
        return Verification.model_validate(answer | {"reason": clip(answer["reason"], 1000)})

    _add_tools_of_intent(server, roots)
    return server


def _add_tools_of_intent(server: MCPServer, roots: Sequence[Path]) -> None:
    """None takes a say in the sandbox, or writes to the project."""

    @server.tool(title="Check the code against a ticket", annotations=_ASKING)
    async def verel_spec(
        context: Context,
        ticket: Annotated[str, Field(description="The ticket's own text, not your summary of it.")],
        repo: _Repo = ".",
        base: _Base = None,
    ) -> Examination:
        """Have a model turn a ticket's criteria into checks, and run those in the sandbox."""
        request = intent.Request("spec", _project(repo, roots), base)
        return await _examine(replace(request, ticket=lambda: Ticket.of(ticket)), context)

    @server.tool(title="Check the project's invariants", annotations=_ASKING)
    async def verel_invariants(
        context: Context,
        repo: _Repo = ".",
        rules: Annotated[list[str] | None, Field(description="Default: the project's.")] = None,
    ) -> Examination:
        """Search for the smallest input that breaks each business rule, in the sandbox."""
        request = intent.Request("invariants", _project(repo, roots), rules=rules)
        return await _examine(request, context)

    @server.tool(title="Ask for a second opinion", annotations=_ASKING)
    async def verel_review(
        context: Context,
        repo: _Repo = ".",
        base: _Base = None,
        focus: Annotated[str, Field(description="What to look at above all.")] = "",
    ) -> Examination:
        """Have a second model read the change. It gives one finding or none, and only advises."""
        request = intent.Request("review", _project(repo, roots), base, focus=focus)
        return await _examine(request, context)


def _project(repo: str, roots: Sequence[Path]) -> Path:
    """Looking for a project leads upwards, and so could lead out of the roots."""
    try:
        return _confined(project_at(_confined(roots[0] / repo, roots)).folder, roots)
    except (VerelError, OSError) as error:
        raise ToolError(clip(str(error))) from None


def _confined(path: Path, roots: Sequence[Path]) -> Path:
    try:
        if any(map((real := path.resolve()).is_relative_to, roots)):
            return real
    except (ValueError, RuntimeError):  # a null byte, or a loop of links
        pass
    where = ", ".join(map(str, roots))
    raise ToolError(f"{clip(str(path), 200)!r} is outside the roots of this server: {where}")


async def _gate(folder: Path, stage: str | None, base: str | None, context: Context) -> Verdict:
    flags = [*checking.gate_flags(stage, base), f"--verel-dir={folder / DEFAULT_FOLDER}"]
    report = await _watched(
        partial(checking.check, folder, flags, None), "starting pytest", context
    )
    return _summary(report, folder / DEFAULT_FOLDER)


async def _examine(request: intent.Request, context: Context) -> Examination:
    result = await _watched(
        lambda watch: intent.examine(replace(request, watch=lambda: watch(""))),
        f"running {request.grader}",
        context,
    )
    gravest_first = sorted(result["issues"], key=lambda issue: issue["severity"] != "error")
    findings = [verdicts.Finding.of(request.grader, issue) for issue in gravest_first]
    return Examination(
        **{name: result[name] for name in ("verdict", "complete", "summary", "notes")},
        findings=[Finding.model_validate(asdict(each)) for each in findings[:_MOST_FINDINGS]],
        omitted=len(findings[_MOST_FINDINGS:]),
    )


async def _watched(
    work: Callable[[Watch], dict[str, Any]], last_line: str, context: Context
) -> dict[str, Any]:
    """With progress, and an end to the work if the call is cancelled."""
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
    return _or_raise(run.result())


def _summary(report: verdicts.Report, artifacts: Path) -> Verdict:
    findings = verdicts.failures(report) or verdicts.warnings(report)
    shown = verdicts.first_of_each(findings, _MOST_FINDINGS)
    return Verdict(
        passed=verdicts.lets_through(report),
        **{name: report[name] for name in ("verdict", "complete", "stage", "base")},
        reasons=[clip(reason, 300) for reason in report["reasons"][:_MOST_FINDINGS]],
        findings=[Finding.model_validate(asdict(finding)) for finding in shown],
        omitted=len(findings) - len(shown),
        report=str(artifacts / REPORT),
        receipt=str(artifacts / RECEIPT) if (artifacts / RECEIPT).exists() else None,
    )


def _or_raise(result: dict[str, Any]) -> dict[str, Any]:
    if result["error"]:
        raise ToolError(clip(result["error"], 2000))
    return result
