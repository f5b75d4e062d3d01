"""MCP tools that run one grader. None can change the sandbox or write to the project."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from pytest_verel.bus.digests import digest
from pytest_verel.bus.gate import Rules
from pytest_verel.bus.vocabulary import Confidence, Status
from pytest_verel.errors import VerelError
from pytest_verel.graders.review.consensus import NOTE
from pytest_verel.graders.sight.pages import is_url
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.receipts.names import DEFAULT_FOLDER, HTML, screenshot
from pytest_verel.system.tickets import Ticket
from verel_hooks import api
from verel_hooks.gate import verdicts
from verel_hooks.gate.pytest_process import Watch
from verel_hooks.gate.single_grader import SingleGrader, project_path, run_grader
from verel_hooks.project.locate import project_at
from verel_hooks.project.result_entries import ReviewFindingJson
from verel_hooks.project.results import GraderResult
from verel_hooks.servers.mcp import tool_calls
from verel_hooks.servers.mcp.replies import (
    MOST_FINDINGS,
    FindingReply,
    GraderReply,
    SightFinding,
    SightReply,
)
from verel_hooks.servers.mcp.tool_calls import Base, Repo, confined, project_in, watched

_NO_ACTION = {"info": {"action": "none"}}


def add_tools(server: MCPServer, roots: Sequence[Path]) -> None:
    _add_tools_of_intent(server, roots)
    _add_static_tools(server, roots)
    _add_sight(server, roots)


def _add_tools_of_intent(server: MCPServer, roots: Sequence[Path]) -> None:
    @server.tool(title="Check the code against a ticket", annotations=tool_calls.CALLS_OUT)
    async def verel_spec(
        context: Context,
        ticket: Annotated[str, Field(description="The ticket's own text, not your summary of it.")],
        repo: Repo = ".",
        base: Base = None,
    ) -> GraderReply:
        """Have a model turn a ticket's criteria into checks, and run those in the sandbox."""
        folder = project_in(repo, roots)
        return await _run_grader(context, "spec", folder, base, ticket=lambda: Ticket.of(ticket))

    @server.tool(title="Check the project's invariants", annotations=tool_calls.CALLS_OUT)
    async def verel_invariants(
        context: Context,
        repo: Repo = ".",
        rules: Annotated[list[str] | None, Field(description="Default: the project's.")] = None,
    ) -> GraderReply:
        """Search for the smallest input that breaks each business rule, in the sandbox."""
        return await _run_grader(context, "invariants", project_in(repo, roots), rules=rules)

    @server.tool(title="Ask for a second opinion", annotations=tool_calls.CALLS_OUT)
    async def verel_review(
        context: Context,
        repo: Repo = ".",
        base: Base = None,
        focus: Annotated[str, Field(description="What to look at above all.")] = "",
        transcript: Annotated[
            str | None, Field(description="The text of a turn, to review in place of the change.")
        ] = None,
    ) -> GraderReply:
        """Have a second model read the change or a turn. It advises, with one finding or none."""
        folder = project_in(repo, roots)
        if transcript is None:
            return await _run_grader(context, "review", folder, base, focus=focus)
        if base is not None:
            raise ToolError("give a `transcript` or a `base`, and not both")
        ask = partial(api.turn_review(folder).turn, focus=focus, transcript=transcript)
        return _turn_reply((await watched(lambda _: ask(), "running review", context))["finding"])


def _add_static_tools(server: MCPServer, roots: Sequence[Path]) -> None:
    @server.tool(title="Look for over-engineering", annotations=tool_calls.READS)
    async def verel_smell(
        context: Context,
        repo: Repo = ".",
        base: Base = None,
        complexity_budget: Annotated[
            int | None, Field(ge=1, description="With none, over 12 only warns.")
        ] = None,
    ) -> GraderReply:
        """Find functions that the change made too complex, and new names that nothing uses."""
        terms = {"budget": complexity_budget} if complexity_budget else {}
        return await _run_grader(context, "smell", project_in(repo, roots), base, terms=terms)

    @server.tool(title="Check infrastructure", annotations=tool_calls.READS)
    async def verel_iac_check(
        context: Context,
        repo: Repo = ".",
        plan: Annotated[str | None, Field(description="The JSON of a Terraform plan.")] = None,
        manifests: Annotated[str | None, Field(description="A file or folder of them.")] = None,
    ) -> GraderReply:
        """Find dangerous grants, unsafe pods and public or lost data in a plan or manifests."""
        folder = project_in(repo, roots)
        terms = {
            key: [project_path(confined(folder / path, roots), folder, folder)] if path else []
            for key, path in {"plans": plan, "manifests": manifests}.items()
            if plan or manifests
        }
        return await _run_grader(context, "iac", folder, terms=terms)


def _add_sight(server: MCPServer, roots: Sequence[Path]) -> None:
    @server.tool(title="Look at a page", annotations=tool_calls.CALLS_OUT)
    async def verel_sight(
        context: Context,
        url: Annotated[str, Field(description="An http or https URL.")],
        repo: Repo = ".",
        viewport: Annotated[str | None, Field(description="Such as 1280x800.")] = None,
        expect: Annotated[list[str] | None, Field(description="Selectors that must show.")] = None,
        intent: Annotated[str, Field(description="What it should be, for a vision model.")] = "",
        watch: Annotated[float, Field(description="Seconds to watch it load and play.")] = 0,
        allow_local: Annotated[
            bool, Field(strict=True, description="Only true lets it reach local or private hosts.")
        ] = False,
    ) -> SightReply:
        """Find overflow, clipping, low contrast, broken images and console errors."""
        if not is_url(url):
            raise ToolError("only an http or https URL can be looked at")
        page = {"url": url, "expect": expect or [], "intent": intent, "watch": watch}
        page |= {"viewports": [viewport]} if viewport else {}
        look = partial(_run_sight, project_in(repo, roots), page, allow_local)
        return SightReply(**await watched(look, "starting the browser", context))


def _run_sight(
    folder: Path, page: dict[str, Any], allow_local: bool, watch: Watch
) -> dict[str, Any]:
    """Run `sight` with its own artifact folder, so that the gate's last receipt is kept."""
    artifacts = Artifacts(folder / DEFAULT_FOLDER / "sight")
    try:
        project, terms = project_at(folder), {"pages": [page]}
        grader = SingleGrader(
            "sight", project, terms=terms, public_only=not allow_local, watch=lambda: watch("")
        )
        report = grader.gate(artifacts).outcome.result.reports[0]
    except (VerelError, OSError) as error:
        return {"error": str(error)}
    observations = [
        SightFinding(
            **asdict(verdicts.Finding.of(report.name, issue.model_dump(mode="json"))),
            area=issue.box.area if issue.box else None,
            precise=issue.confidence is not Confidence.LOW and issue.rule != "intent",
        )
        for issue in report.issues
    ]
    return {
        "error": report.summary if report.status is Status.ERRORED else None,
        "verdict": Rules().verdict(report).value,
        "findings": observations[:MOST_FINDINGS],
        "omitted": len(observations[MOST_FINDINGS:]),
        "notes": report.notes,
        "screenshots": [str(artifacts.folder / screenshot(s)) for s in report.screenshots.values()],
        "report": str(artifacts.folder / HTML),
        "receipt": str(artifacts.receipt),
    }


def _turn_reply(found: ReviewFindingJson | None) -> GraderReply:
    """Answer as for a review of the change."""
    findings = [
        verdicts.Finding(
            "review", each["text"], digest(each["text"])[:16], rule=each["level"], action="none"
        )
        for each in filter(None, [found])
    ]
    return GraderReply(
        verdict="warn" if found and found["level"] != NOTE else "pass",
        complete=True,
        summary=f"a {found['level']}" if found else "nothing to flag",
        findings=[FindingReply(**asdict(finding)) for finding in findings],
        omitted=0,
        notes=[],
    )


async def _run_grader(
    context: Context, name: str, folder: Path, base: str | None = None, **options: Any
) -> GraderReply:
    def work(watch: Watch) -> GraderResult:
        return run_grader(name, folder, base, watch=lambda: watch(""), **options)

    result = await watched(work, f"running {name}", context)
    new = ({**i, **_NO_ACTION.get(i["severity"], {})} for i in result["issues"] if i["new"])
    errors_first = sorted(new, key=lambda issue: issue["severity"] != "error")
    findings = [asdict(verdicts.Finding.of(name, issue)) for issue in errors_first]
    shown, omitted = findings[:MOST_FINDINGS], len(findings[MOST_FINDINGS:])
    return GraderReply.model_validate({**result, "findings": shown, "omitted": omitted})
