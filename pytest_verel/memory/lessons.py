"""What the gate says beside a failure: how it was fixed last time, and the rules that apply."""

from collections.abc import Sequence

from pytest_verel.bus.fact_words import telling_words
from pytest_verel.bus.models import Lesson
from pytest_verel.memory import index_keys
from pytest_verel.memory.fixes import Fix
from pytest_verel.memory.git_ancestry import GitAncestry
from pytest_verel.memory.records import Record
from pytest_verel.memory.scope_writer import ScopeWriter
from pytest_verel.messages.text import clip, count, some_of, timestamp

_MAX_RULES, _MAX_COMMITS = 3, 3


def last_fix(fix: Fix, ancestry: GitAncestry) -> Lesson:
    commits, is_certain = fix.commits(ancestry)
    if not commits:
        where = "outside this branch's history" if fix.is_elsewhere else "that no commit holds"
        edit = f", by an edit to {some_of(fix.blobs, 3)} {where}" if fix.blobs else ""
        wrote = f". It wrote {', '.join(fix.wrote)}" if fix.wrote else ""
        return Lesson(text=f"fixed last time on {timestamp(fix.time)[:10]}{edit}{wrote}")
    files = f", which changed {some_of({path for edit in commits for path in edit.blobs}, 3)}"
    how = f"one of {len(commits)} commits, up to " if commits[1:] else ""
    named = f'{commits[-1].commit[:8]} "{clip(commits[-1].title, 80)}"'
    return Lesson(
        text=f"fixed last time{'' if is_certain else ', probably'} by {how}{named}{files}",
        commits=[edit.commit for edit in commits[-_MAX_COMMITS:]],
    )


def verified_rules(writer: ScopeWriter) -> list[Record]:
    """Return the live, verified rules of each visible scope, the most believed first."""
    found = (rule for each in writer.visible_scopes() for rule in each.find(index_keys.PROVEN_RULE))
    rules = filter(writer.verifier(), (rule for rule in found if rule.is_live))
    return sorted(rules, key=lambda rule: -rule.belief)


def applying(rules: Sequence[Record], text: str) -> list[Lesson]:
    words = set(telling_words(text))
    return [
        Lesson(text=f"verified rule{_doubts(rule)}: {clip(rule.text)}", rule=rule.id)
        for rule in rules
        if rule.applies_to(words)
    ][:_MAX_RULES]


def _doubts(rule: Record) -> str:
    return f" (contradicted {count(len(rule.doubters), 'time')})" if rule.doubters else ""
