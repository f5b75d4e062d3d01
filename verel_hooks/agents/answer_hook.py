"""Answer an agent's hook. An error blocks the agent with a reason, but only a few times."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import clip, unknown
from pytest_verel.system.inputs import Checkout
from verel_hooks.agents import protocols
from verel_hooks.agents.project import AgentProject
from verel_hooks.agents.protocols import (
    POST_TOOL,
    PROMPT,
    START,
    STOP,
    Answer,
    HookInput,
    HookOutcome,
)
from verel_hooks.agents.remember_project import remember
from verel_hooks.gateway import decision_log
from verel_hooks.gateway.policy import ActionClass
from verel_hooks.project.errors import without_verdict
from verel_hooks.project.locate import project_at
from verel_hooks.project.results import HookResult


def answer(event: str, agent: str, given: str | bytes, repo: Path | None) -> HookResult:
    """Answer one hook. The result's `output` is what the agent expects on standard output."""
    if event not in protocols.EVENTS:
        raise VerelError(unknown("hook", event, protocols.EVENTS))
    hook = _AgentHook(event, protocols.protocol_of(agent), repo)
    try:
        reply = hook.attempt(given)
    except Exception as error:  # a crash would let the agent through
        reply = hook.refuse(error)
    reply = hook.record(reply)
    output = hook.protocol.write(event, reply)
    return {"outcome": reply.outcome.value, "reason": reply.text, "output": output}


class _AgentHook:
    def __init__(self, event: str, protocol: protocols.AgentProtocol, repo: Path | None) -> None:
        self.protocol, self._event, self._repo = protocol, event, repo
        self._call = HookInput()
        self._project: AgentProject | None = None
        self._class: ActionClass | None = None

    def attempt(self, given: str | bytes) -> Answer:
        payload = _parse(given)
        installed_for = self.protocol.name
        self.protocol = protocols.speaker(installed_for, payload)
        self._call = call = self.protocol.read(payload)
        call.cwd = call.cwd or os.path.realpath(self._repo or ".")
        self._project = project = self._agent_project()
        is_borrowed = self.protocol.name != installed_for
        if call.is_ignored or (
            is_borrowed
            and self.protocol.has_own_hooks(project.checkout.root, project.checkout.prefix)
        ):
            return Answer()
        # Each hook's module is imported late, since the agent waits for most of them.
        if self._event == POST_TOOL:
            project.turns.note_files()
            return Answer()
        if self._event in (START, PROMPT):
            from verel_hooks.agents.prompt_hook import prompt, start

            return start(project) if self._event == START else prompt(project, call)
        if self._event == STOP:
            from verel_hooks.agents.stop_hook import stop

            return stop(project, call)
        if not call.tool:
            raise VerelError("the hook's input names no tool")
        from verel_hooks.agents.pre_tool_hook import pre_tool

        remember(self._repo, call.cwd, project, self._checkout)
        self._class, reply = pre_tool(project, call, can_ask=self.protocol.can_ask(payload))
        return reply

    def refuse(self, error: Exception) -> Answer:
        is_foreseen = isinstance(error, VerelError | OSError)
        problem = clip(str(error) if is_foreseen else f"the hook crashed: {error!r}", 1500)
        with suppress(VerelError, OSError):
            self._project = self._project or self._agent_project()
        if self._event in (START, PROMPT, POST_TOOL):  # to block these would stop the person
            return Answer(reason=f"verel: the {self._event} hook failed: {problem}")
        if self._event == STOP and self._project:
            from verel_hooks.agents.agent_gate import GateFailure
            from verel_hooks.agents.stop_hook import send_back

            failure = GateFailure.of(without_verdict(VerelError(problem)))
            return send_back(self._project.session, failure)
        return Answer(HookOutcome.BLOCK, f"verel: this could not be checked: {problem}")

    def record(self, reply: Answer) -> Answer:
        project, call, is_counted = self._project, self._call, False
        if project and (reply.text or self._event != POST_TOOL):
            with suppress(OSError):
                project.save()
                is_counted = True
                decision_log.append(
                    project.checkout.state_folder() / decision_log.NAME,
                    call.tool or self._event,
                    self._class,
                    reply.outcome.value,
                    reply.text,
                    agent=project.agent,
                    session=call.session,
                    subject=call.subject,
                )
        # With no count of the rounds, only the agent's own word can tell us that this is the first.
        is_endless = self._event == STOP and not is_counted and call.is_sent_back is not False
        if not is_endless:
            return reply
        notice = "" if self.protocol.notice_resumes else reply.notice
        return Answer(HookOutcome.PASS, reply.reason, notice)

    def _agent_project(self) -> AgentProject:
        return AgentProject(self._checkout(), self.protocol.name, self._call.session)

    def _checkout(self) -> Checkout:
        """Return the hook's project, in whichever of its worktrees the agent is working."""
        cwd = Path(self._call.cwd or ".")
        if self._repo is None:
            return project_at(cwd if cwd.is_dir() else Path())
        home = project_at(self._repo)
        with suppress(VerelError, OSError):
            is_elsewhere = os.path.realpath(cwd) != str(home.root)
            there = project_at(cwd) if is_elsewhere else home
            if there.root != home.root and there.state_folder() == home.state_folder():
                return replace(there, folder=there.root / home.prefix)
        return home


def _parse(given: str | bytes) -> dict[str, Any]:
    try:
        payload = json.loads(given)
    except (ValueError, RecursionError) as error:
        raise VerelError(f"the hook's input is not JSON: {error}") from None
    if not isinstance(payload, dict):
        raise VerelError("the hook's input is not a JSON object")
    return payload
