"""The gate as MCP tools."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations
from pydantic import Field

from pytest_verel import __version__
from pytest_verel.messages.text import clip
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.receipts.names import DEFAULT_FOLDER, RECEIPT, REPORT
from verel_hooks import api
from verel_hooks.gate import verdicts
from verel_hooks.gate.pytest_process import check, gate_flags
from verel_hooks.servers.mcp import grader_tools, memory_tools, skill_tools, tool_calls
from verel_hooks.servers.mcp.access import Access, AuthorizingServer, HttpMode
from verel_hooks.servers.mcp.replies import MOST_FINDINGS, FindingReply, GateReply, VerifyReply
from verel_hooks.servers.mcp.tool_calls import Base, Repo, Stage, confined, or_raise, project_in

_ABOUT_THE_GATE = (
    "Call verel_gate before you say that work is done, and verel_ci_check before you open or merge "
    "a pull request. Work is done only if `passed` is true. Fix the cause of a finding: do not "
    "weaken tests, suppress findings or change the gate's settings."
)
_ABOUT_MEMORY = (
    "Call verel_recall for what is known about the project, and about a failure's past. Before a "
    "step that cannot be undone, call verel_check_before_act for each value that it depends on."
)
#: A gate runs the project's tests, which may do anything, and it writes its artifacts.
_GATING = ToolAnnotations(
    read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)


def server_for(roots: Sequence[Path], http: HttpMode | None = None) -> MCPServer:
    grades = http is None or http.grades
    instructions = f"{_ABOUT_THE_GATE} {_ABOUT_MEMORY}" if grades else _ABOUT_MEMORY
    server = AuthorizingServer(
        "verel", instructions=instructions, version=__version__, log_level="WARNING"
    )
    server.access = Access(roots, http)
    if grades:
        _add_gate(server, roots)
        grader_tools.add_tools(server, roots)
        skill_tools.add_tools(server, roots)
    memory_tools.add_tools(server, server.access)
    return server


def _add_gate(server: MCPServer, roots: Sequence[Path]) -> None:
    @server.tool(title="Run the gate", annotations=_GATING)
    async def verel_gate(
        context: Context, repo: Repo = ".", stage: Stage | None = None, base: Base = None
    ) -> GateReply:
        """Grade the working tree: tests, lint, types, security, and whether tests were weakened."""
        return await _gate(project_in(repo, roots), stage, base, context)

    @server.tool(title="Run the gate as CI will", annotations=_GATING)
    async def verel_ci_check(
        context: Context, repo: Repo = ".", stage: Stage = "pre-merge", base: Base = None
    ) -> GateReply:
        """Grade the working tree as before a merge. It adds mutation testing, and is slower."""
        return await _gate(project_in(repo, roots), stage, base, context)

    @server.tool(title="Verify a receipt", annotations=tool_calls.READS)
    def verel_verify(
        repo: Repo = ".",
        receipt: Annotated[str | None, Field(description="Its path. Default: the latest.")] = None,
        stage: Annotated[Stage | None, Field(description="The least that must have run.")] = None,
    ) -> VerifyReply:
        """Check that a signed receipt vouches for the files as they are now. Nothing is run."""
        folder = project_in(repo, roots)
        file = confined(folder / (receipt or f"{DEFAULT_FOLDER}/{RECEIPT}"), roots)
        answer = or_raise(api.verify(receipt and file, repo=folder, stage=stage))
        return VerifyReply.model_validate(answer | {"reason": clip(answer["reason"], 1000)})


async def _gate(folder: Path, stage: str | None, base: str | None, context: Context) -> GateReply:
    flags = [*gate_flags(stage, base), f"--verel-dir={folder / DEFAULT_FOLDER}"]
    run = partial(check, folder, flags, None)
    report = await tool_calls.watched(run, "starting pytest", context)
    return _summary(report, folder / DEFAULT_FOLDER)


def _summary(report: ReportJson, artifacts: Path) -> GateReply:
    findings = verdicts.failures(report) or verdicts.warnings(report)
    shown = verdicts.first_of_each(findings, MOST_FINDINGS)
    fields: Mapping[str, Any] = report
    return GateReply(
        passed=verdicts.lets_through(report),
        **{name: fields[name] for name in ("verdict", "complete", "stage", "base")},
        reasons=[clip(reason, 300) for reason in report["reasons"][:MOST_FINDINGS]],
        findings=[FindingReply.model_validate(asdict(finding)) for finding in shown],
        omitted=len(findings) - len(shown),
        report=str(artifacts / REPORT),
        receipt=str(artifacts / RECEIPT) if (artifacts / RECEIPT).exists() else None,
    )
