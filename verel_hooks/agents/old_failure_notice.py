"""Tell the person and the agent, once each, of tests that failed before the agent's work."""

from collections.abc import Sequence

from pytest_verel.messages.text import count, escape_controls, some_of
from verel_hooks.agents.session_state import SessionState


def for_person(session: SessionState) -> str:
    said = _about([test for test in session.old_failures if test not in session.told_person])
    session.told_person = session.old_failures
    return said and f"verel: {said} before the agent's work too. The agent is not held for that."


def for_agent(session: SessionState) -> str:
    said = _about([test for test in session.old_failures if test not in session.told_agent])
    session.told_agent = session.old_failures
    return said and f"verel: {said} before your work too. Leave that, unless the person asks."


def _about(tests: Sequence[str]) -> str:
    names = escape_controls(some_of(tests, 5))
    return f"{count(len(tests), 'failing test')} ({names}) failed" if tests else ""
