"""MCP tools for memory.

None verifies, confirms, rejects, erases or sets a policy, since a writer must not do that.
"""

from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from pytest_verel.memory.results import RecallResult, RecordJson
from pytest_verel.messages.text import escape_controls, fenced
from verel_hooks.servers.mcp import decision_tools
from verel_hooks.servers.mcp import memory_replies as replies
from verel_hooks.servers.mcp.access import Access
from verel_hooks.servers.mcp.memory_arguments import (
    MOST,
    WRITES,
    Belief,
    Budget,
    Candidates,
    Days,
    History,
    Limit,
    Offset,
    Predicate,
    Related,
    Scope,
    Subject,
)
from verel_hooks.servers.mcp.memory_replies import Changed, Checked, Recalled, with_ids
from verel_hooks.servers.mcp.tool_calls import CALLS_OUT, READS, Repo, or_raise

_ASKS_A_MODEL = ToolAnnotations(read_only_hint=True, open_world_hint=True)


def add_tools(server: MCPServer, access: Access) -> None:
    for add in (_add_writing, _add_recall, _add_listing, _add_checks, decision_tools.add_tools):
        add(server, access)


def _add_writing(server: MCPServer, access: Access) -> None:
    @server.tool(title="Remember a fact", annotations=CALLS_OUT)
    def verel_remember(
        context: Context,
        text: Annotated[
            str, Field(description="The value. By itself, a note for a model to split.")
        ],
        subject: Subject = "",
        predicate: Predicate = "",
        event: Annotated[
            bool, Field(description="With a subject: it happened once, and replaces nothing.")
        ] = False,
        repo: Repo = ".",
        scope: Scope = None,
    ) -> Changed:
        """Store a candidate. It replaces that subject and predicate's value, unless protected."""
        memory, source = access.memory(context, repo, scope), access.source(context)
        if not (subject or predicate):
            return Changed.of(or_raise(memory.learn(text, source=source))["changes"])
        claimed = memory.remember(subject, predicate, text, source=source, event=event)
        return Changed.of([or_raise(claimed)])

    @server.tool(title="Correct a fact", annotations=WRITES)
    def verel_update(
        context: Context,
        subject: Subject,
        predicate: Predicate,
        text: Annotated[str, Field(description="The new value.")],
        repo: Repo = ".",
        scope: Scope = None,
    ) -> Changed:
        """Replace a value that is there. History keeps the old one. A protected one is flagged."""
        memory = access.memory(context, repo, scope)
        result = memory.update(subject, predicate, text, source=access.source(context))
        return Changed.of([or_raise(result)])

    @server.tool(title="Forget a fact", annotations=WRITES)
    def verel_forget(
        context: Context,
        subject: Subject,
        predicate: Predicate,
        repo: Repo = ".",
        scope: Scope = None,
    ) -> Changed:
        """Retract a value that no longer holds. History keeps it. A protected one is flagged."""
        memory = access.memory(context, repo, scope)
        result = memory.forget(subject, predicate, source=access.source(context))
        return Changed.of([or_raise(result)])


def _add_recall(server: MCPServer, access: Access) -> None:
    @server.tool(title="Recall what is known", annotations=READS)
    def verel_recall(
        context: Context,
        query: str,
        limit: Limit = 5,
        budget: Budget = 2000,
        history: History = False,
        related: Related = False,
        repo: Repo = ".",
        scope: Scope = None,
    ) -> Recalled:
        """Find facts, rules and past failures. Rely on the verified ones, and check candidates."""
        recall = access.memory(context, repo, scope).recall
        found = recall(query, limit=limit, budget=budget, history=history, related=related)
        return Recalled.model_validate(found | {"count": len(or_raise(found)["records"])})

    @server.tool(title="Answer a question from memory", annotations=_ASKS_A_MODEL)
    def verel_answer(
        context: Context,
        question: str,
        limit: Limit = 5,
        budget: Budget = 2000,
        history: History = False,
        safe: Annotated[bool, Field(description="Only if its facts are safe to act on.")] = False,
        repo: Repo = ".",
        scope: Scope = None,
    ) -> replies.Answered:
        """Have the configured model answer from the records, and name those that it used."""
        if safe and history:
            raise ToolError("a value that no longer holds is never safe: give `safe` or `history`")
        memory = access.memory(context, repo, scope)
        if safe:
            checked = memory.safe_recall(question, limit=limit, budget=budget, answer=True)
            return _answered(or_raise(checked), checked["reasons"])
        found = memory.recall(question, limit=limit, budget=budget, history=history, answer=True)
        return _answered(or_raise(found), [])

    @server.tool(title="Get one value", annotations=READS)
    def verel_get(
        context: Context,
        subject: Subject,
        predicate: Predicate,
        repo: Repo = ".",
        scope: Scope = None,
    ) -> Recalled:
        """Show the value of exactly this subject and predicate. `count` is 0 if there is none."""
        record = or_raise(access.memory(context, repo, scope).get(subject, predicate))["record"]
        return Recalled.of([record] if record else [])


def _add_listing(server: MCPServer, access: Access) -> None:
    @server.tool(title="List what is known", annotations=READS)
    def verel_list(
        context: Context,
        subject: Subject | None = None,
        history: History = False,
        limit: Limit = MOST,
        offset: Offset = 0,
        repo: Repo = ".",
        scope: Scope = None,
    ) -> Recalled:
        """List the values that hold and the events, with their ids, in the order of their names."""
        memory = access.memory(context, repo, scope)
        found = or_raise(memory.list(subject or None, history=history, limit=limit, offset=offset))
        return Recalled.of(found["records"], found["omitted"])

    @server.tool(title="Show a subject's history", annotations=READS)
    def verel_history(
        context: Context, subject: Subject, repo: Repo = ".", scope: Scope = None
    ) -> Recalled:
        """List the values that a subject has had, the oldest first, with what became of each."""
        records = or_raise(access.memory(context, repo, scope).history(subject))["records"]
        lines = [record["line"] for record in records[-MOST:]]
        return Recalled(text=fenced(lines), count=len(lines), omitted=len(records) - len(lines))

    @server.tool(title="List the pending changes", annotations=READS)
    def verel_pending_changes(context: Context, repo: Repo = ".", scope: Scope = None) -> Recalled:
        """List the flagged changes. Only a person can confirm or reject one, so tell the user."""
        flags = or_raise(access.memory(context, repo, scope).pending())["records"]
        shown = [flag | {"line": _against(flag)} for flag in flags[:MOST]]
        return Recalled.of(shown, len(flags) - len(shown))

    @server.tool(title="Count the records", annotations=READS)
    def verel_stats(context: Context, repo: Repo = ".", scope: Scope = None) -> replies.Counted:
        """Count the records by kind and status, and the changes by their outcome."""
        return replies.Counted.model_validate(or_raise(access.memory(context, repo, scope).stats()))

    @server.tool(title="Show the conflict policy", annotations=READS)
    def verel_policy(context: Context, repo: Repo = ".", scope: Scope = None) -> replies.Policy:
        """Show whose claim may replace whose value. Only a person can change that."""
        return replies.Policy.model_validate(or_raise(access.memory(context, repo, scope).policy()))


def _add_checks(server: MCPServer, access: Access) -> None:
    @server.tool(title="Check a value before acting on it", annotations=READS)
    def verel_check_before_act(
        context: Context,
        subject: Subject,
        predicate: Predicate,
        min_belief: Belief = 0.7,
        max_age_days: Days = 90,
        allow_candidates: Candidates = False,
        repo: Repo = ".",
        scope: Scope = None,
    ) -> Checked:
        """Call this before a step that cannot be undone and that depends on a remembered value."""
        found = access.memory(context, repo, scope).check_before_act(
            subject,
            predicate,
            min_belief=min_belief,
            max_age_days=max_age_days,
            allow_candidates=allow_candidates,
        )
        return Checked.model_validate(found | {"text": with_ids([or_raise(found)["record"]])})

    @server.tool(title="Recall only what is safe to act on", annotations=READS)
    def verel_safe_recall(
        context: Context,
        query: str,
        limit: Limit = 5,
        budget: Budget = 2000,
        related: Related = False,
        min_belief: Belief = 0.7,
        max_age_days: Days = 90,
        allow_candidates: Candidates = False,
        repo: Repo = ".",
        scope: Scope = None,
    ) -> Checked:
        """Find values. If any is disputed, stale or weak, all are withheld, and it says why."""
        found = access.memory(context, repo, scope).safe_recall(
            query,
            limit=limit,
            budget=budget,
            related=related,
            min_belief=min_belief,
            max_age_days=max_age_days,
            allow_candidates=allow_candidates,
        )
        return Checked.model_validate(found | _refusal(or_raise(found)["reasons"]))


def _answered(found: RecallResult, reasons: list[str]) -> replies.Answered:
    used = (f"{r['id']} {r['line']}" for r in found["records"] if r["id"] in found["used"])
    text = fenced([f"answer: {found['answer']}", *used] if found["answer"] else [])
    more = {"known": bool(found["answer"]), "text": text}
    return replies.Answered.model_validate({**found, **more, **_refusal(reasons)})


def _refusal(reasons: list[str]) -> dict[str, Any]:
    """A reason ends with the names of its slot, which are stored text, and so go in the fence."""
    if not reasons:
        return {}
    bare = dict.fromkeys(escape_controls(reason.partition(" (")[0]) for reason in reasons)
    return {"reasons": [*bare], "text": fenced(reasons)}


def _against(flag: RecordJson) -> str:
    live = f", against {flag['live']['line']}" if flag["live"] else ""
    return f"{flag['line']}, from {flag['source']}{live}"
