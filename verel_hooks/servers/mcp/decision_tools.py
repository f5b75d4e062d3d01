"""MCP tools for memory's decisions and attestations."""

from collections.abc import Iterator
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from pytest_verel.memory.results import ExplainResult
from pytest_verel.messages.text import fenced
from verel_hooks.servers.mcp import memory_replies as replies
from verel_hooks.servers.mcp.access import Access
from verel_hooks.servers.mcp.memory_arguments import (
    MOST,
    WRITES,
    Limit,
    Offset,
    Predicate,
    Scope,
    Subject,
)
from verel_hooks.servers.mcp.memory_replies import Recalled, with_ids
from verel_hooks.servers.mcp.tool_calls import READS, Repo, or_raise


def add_tools(server: MCPServer, access: Access) -> None:
    @server.tool(title="Record a decision", annotations=WRITES)
    def verel_record_decision(
        context: Context,
        summary: Annotated[str, Field(description="What was decided.")],
        query: Annotated[str | None, Field(description="It rests on what this recalls.")] = None,
        records: Annotated[tuple[str, ...], Field(description="And on these, by id.")] = (),
        repo: Repo = ".",
        scope: Scope = None,
    ) -> replies.Decided:
        """Sign what you decided, with the facts that it rests on. It changes no fact."""
        memory, source = access.memory(context, repo, scope), access.source(context)
        done = or_raise(
            memory.record_decision(summary, query=query, records=records, source=source)
        )
        text = with_ids([done["record"], *done["facts"]])
        return replies.Decided(id=done["record"]["id"], text=text)

    @server.tool(title="List the recorded decisions", annotations=READS)
    def verel_decisions(
        context: Context,
        limit: Limit = MOST,
        offset: Offset = 0,
        repo: Repo = ".",
        scope: Scope = None,
    ) -> Recalled:
        """List them with their ids, the newest first."""
        found = or_raise(access.memory(context, repo, scope).decisions(limit=limit, offset=offset))
        return Recalled.of(found["records"], found["omitted"])

    @server.tool(title="Explain a decision", annotations=READS)
    def verel_explain_decision(
        context: Context, id: str, repo: Repo = ".", scope: Scope = None
    ) -> replies.Explained:
        """Show the facts that a decision rested on, and what has become of each."""
        found = or_raise(access.memory(context, repo, scope).explain_decision(id))
        changed = any(fact["changes"] for fact in found["facts"])
        more = {"id": found["record"]["id"], "text": fenced(_explained(found)), "changed": changed}
        return replies.Explained.model_validate({**found, **more})

    @server.tool(title="Attest a value", annotations=WRITES)
    def verel_attest(
        context: Context,
        subject: Subject,
        predicate: Predicate,
        repo: Repo = ".",
        scope: Scope = None,
    ) -> replies.Attested:
        """Sign a receipt of what memory holds now. It does not verify a candidate."""
        memory = access.memory(context, repo, scope)
        done = or_raise(memory.attest(subject, predicate, source=access.source(context)))
        if not done["receipt"]:
            raise ToolError("that slot has no live value")
        return replies.Attested.model_validate({**done, "text": with_ids([done["record"]])})

    @server.tool(title="Check an attestation", annotations=READS)
    def verel_verify_attestation(
        context: Context, receipt: dict[str, Any], repo: Repo = ".", scope: Scope = None
    ) -> replies.AttestationChecked:
        """Check that a key which this machine trusts signed the receipt, and show what it says."""
        found = or_raise(access.memory(context, repo, scope).verify_attestation(receipt))
        form = "on {attestedOn}, in {scope}: {line}"
        text = fenced([form.format_map(found["attested"])] if found["attested"] else [])
        return replies.AttestationChecked.model_validate({**found, "text": text})


def _explained(found: ExplainResult) -> Iterator[str]:
    yield found["record"]["line"]
    for fact in found["facts"]:
        now = f". Now: {fact['live']['line']}" if fact["live"] else ""
        yield f"rested on {fact['line']}. Since: {', '.join(fact['changes']) or 'unchanged'}{now}"
