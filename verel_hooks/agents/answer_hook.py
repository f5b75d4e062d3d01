"""Answer an agent's hook. Whatever goes wrong blocks, with the reason, and never without end."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import clip, unknown
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.source import read_text
from verel_hooks.agents import stop_hook
from verel_hooks.agents.project import Objection, Workplace
from verel_hooks.agents.protocols import (
    DIALECTS,
    EVENTS,
    PRE_TOOL,
    START,
    STOP,
    Answer,
    Call,
    Dialect,
    Outcome,
    dialect_of,
)
from verel_hooks.gateway import decision_log
from verel_hooks.gateway.policy import ActionClass
from verel_hooks.project.errors import without_verdict
from verel_hooks.project.locate import project_at


def answer(event: str, agent: str, given: str | bytes, repo: Path | None) -> dict[str, Any]:
    """`output` is what the agent expects on standard output."""
    if event not in EVENTS:
        raise VerelError(unknown("hook", event, EVENTS))
    hook = _Hook(event, dialect_of(agent), repo)
    try:
        reply = hook.attempt(given)
    except Exception as error:  # a crash would let the agent through
        reply = hook.refuse(error)
    reply = hook.record(reply)
    output = hook.dialect.write(event, reply)
    return {"outcome": reply.outcome.value, "reason": reply.reason, "output": output}


class _Hook:
    def __init__(self, event: str, dialect: Dialect, repo: Path | None) -> None:
        self.dialect, self._event, self._repo = dialect, event, repo
        self._call = Call()
        self._place: Workplace | None = None
        self._class: ActionClass | None = None

    def attempt(self, given: str | bytes) -> Answer:
        payload = _parse(given)
        is_borrowed = "cursor_version" in payload and self.dialect.name != "cursor"
        if is_borrowed:  # Cursor runs Claude Code's hooks too
            self.dialect = DIALECTS["cursor"]
        call = self.dialect.read(payload)
        self._call = call = replace(call, cwd=call.cwd or os.path.realpath(self._repo or "."))
        self._place = place = self._workplace()
        own_hooks = place.project.root / self.dialect.settings_file
        if call.is_moot or (is_borrowed and "--agent cursor" in read_text(own_hooks)):
            return Answer()
        if self._event != PRE_TOOL:
            return stop_hook.start(place) if self._event == START else stop_hook.stop(place)
        if not call.tool:
            raise VerelError("the hook's input names no tool")
        from verel_hooks.agents.pre_tool_hook import pre_tool

        self._class, reply = pre_tool(place, call, can_ask=self.dialect.can_ask(payload))
        return reply

    def refuse(self, error: Exception) -> Answer:
        is_foreseen = isinstance(error, VerelError | OSError)
        problem = clip(str(error) if is_foreseen else f"the hook crashed: {error!r}", 1500)
        with suppress(VerelError, OSError):
            self._place = self._place or self._workplace()
        if self._event == START:
            return Answer(reason=f"verel: the start of this session was not recorded: {problem}")
        if self._event == STOP and self._place:
            objection = Objection.of(without_verdict(VerelError(problem)))
            return stop_hook.send_back(self._place.session, objection)
        return Answer(Outcome.BLOCK, f"verel: this could not be checked: {problem}")

    def record(self, reply: Answer) -> Answer:
        place, call, is_counted = self._place, self._call, False
        if place:
            with suppress(OSError):
                place.save()
                is_counted = True
                decision_log.append(
                    place.project.state_folder() / decision_log.NAME,
                    call.tool or self._event,
                    self._class,
                    reply.outcome.value,
                    reply.reason,
                    agent=place.agent,
                    session=call.session,
                    subject=_subject(call),
                )
        # With no count of the rounds, only the agent's own word can tell us that this is the first.
        is_endless = self._event == STOP and not is_counted and call.is_sent_back is not False
        return replace(reply, outcome=Outcome.PASS) if is_endless else reply

    def _workplace(self) -> Workplace:
        return Workplace(self._project(), self.dialect.name, self._call.session)

    def _project(self) -> Checkout:
        """The one that the hook is for, in whichever of its worktrees the agent is."""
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


def _subject(call: Call) -> str:
    """What a file would hold stays out of the log."""
    arguments = {} if call.tool == "apply_patch" else call.arguments or {}
    return str(next(filter(None, map(arguments.get, ("command", "cmd", "file_path", "path"))), ""))
