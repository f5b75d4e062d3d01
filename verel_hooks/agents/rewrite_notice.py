"""Tell the person of each expectation that the agent has rewritten, once."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_verel.bus.digests import digest
from pytest_verel.bus.rewrites import Rewrite, about_rewrites
from pytest_verel.messages.text import count, escape_controls
from verel_hooks.agents.agent_gate import AgentGate
from verel_hooks.agents.session_state import SessionState

#: It has to be read in a chat, and may stand beside a list of failures.
_MAX_CHARACTERS = 6000


def notice_of(session: SessionState, gate: AgentGate) -> str:
    """Return what the person has yet to see, and remember it as shown."""
    found = {digest([r.test, [(v.old, v.new) for v in r.values]]): r for r in gate.rewrites}
    if not (unseen := {key: r for key, r in found.items() if key not in session.shown_rewrites}):
        return ""
    session.shown_rewrites = [*session.shown_rewrites, *unseen]
    heading = f"verel: {about_rewrites(len(unseen))}:"
    return "\n".join([heading, *_listing([*unseen.values()], gate.command)])


def _listing(rewrites: Sequence[Rewrite], command: str) -> list[str]:
    """Show fewer values of each test before leaving any test out."""
    whole = [*map(_entry, rewrites)]
    if sum(map(len, whole)) <= _MAX_CHARACTERS:
        return whole
    entries, room = list[str](), _MAX_CHARACTERS
    for rewrite in rewrites:
        share, most = room // (len(rewrites) - len(entries)), len(rewrite.values)
        brief = replace(rewrite, causes=rewrite.causes[:1])
        forms = (_entry(brief.shortened(number)) for number in range(most, 1, -1))
        entry = next((form for form in forms if len(form) <= share), _entry(brief.shortened(1)))
        if entries and len(entry) > room:
            entries.append(f"- and {count(len(rewrites) - len(entries), 'more test')}")
            break
        entries.append(entry)
        room -= len(entry)
    return [*entries, f"`{command}` shows all."]


def _entry(rewrite: Rewrite) -> str:
    return "\n    ".join(map(escape_controls, [f"- {rewrite.test}", *rewrite.lines()]))
