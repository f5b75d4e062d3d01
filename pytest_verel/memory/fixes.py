"""How failures were fixed: by which files, and in which commit.

The gate usually sees a fix before it is committed, so the commit is looked for only when the
failure comes back.
"""

import json
import sqlite3
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pytest_verel.memory import fix_lines
from pytest_verel.memory.git_ancestry import CommitChanges, GitAncestry, RunState
from pytest_verel.messages.text import escape_controls

_MAX_FIXES, _MAX_EDITS = 2000, 2000
#: When more files than this have changed, none of them can be called the fix.
_MAX_FILES = 20
#: These change beside a fix, and are not it.
_PROSE = (".md", ".rst", ".adoc")


@dataclass(frozen=True)
class Fix:
    key: str
    time: float
    grader: str
    rule: str | None
    path: str | None
    message: str
    failed_head: str | None
    failed_tree: str | None
    #: The files that it changed. Empty if that is not known.
    blobs: Mapping[str, str]
    #: For a test, the lines that it wrote, if they are few.
    wrote: Sequence[str] = ()
    #: Whether it was made outside this run's git history.
    is_elsewhere: bool = False

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Fix":
        fields: dict[str, Any] = dict(row)
        del fields["project"]
        return cls(**fields | {name: json.loads(row[name]) for name in ("blobs", "wrote")})

    def commits(self, ancestry: GitAncestry) -> tuple[Sequence[CommitChanges], bool]:
        """The commits of which one holds it, and whether that is certain."""
        edits = ancestry.commits_to(self.blobs, self.failed_head) if self.blobs else []
        trees = [edit.tree for edit in edits]
        if self.failed_tree in trees:  # the failure was committed first
            edits = edits[trees.index(self.failed_tree) + 1 :]
        # Where each file first became what the fix made it.
        arrivals = {
            path: number
            for number, edit in reversed([*enumerate(edits)])
            for path, (_, new) in edit.blobs.items()
            if self.blobs.get(path) == new
        }
        if not edits or self._was_there_before(edits):
            return [], True
        if self.is_elsewhere and len(arrivals) < len(self.blobs):
            return [], True
        if not arrivals:
            return self._guess(edits[0], ancestry), False
        last = max(arrivals.values())
        return edits[0 if self.failed_head else last : last + 1], len(arrivals) == len(self.blobs)

    def _was_there_before(self, edits: Sequence[CommitChanges]) -> bool:
        """Whether the fix only undid an edit that was never committed."""
        before = {path: old for edit in reversed(edits) for path, (old, _) in edit.blobs.items()}
        return all(self.blobs.get(path) == old for path, old in before.items())

    def _guess(self, first: CommitChanges, ancestry: GitAncestry) -> list[CommitChanges]:
        """Guess that the first commit holds an edited fix, unless that commit is what fails now."""
        present = ancestry.blobs(self.blobs)
        is_the_present = all(present.get(path) == new for path, (_, new) in first.blobs.items())
        return [] if is_the_present or not self.failed_head else [first]


class Fixes:
    def __init__(self, database: sqlite3.Connection, project: str, ancestry: GitAncestry) -> None:
        self._db, self._project, self._ancestry = database, project, ancestry
        self._changed_since: dict[RunState, dict[str, str]] = {}
        self._written_since = cache(self._written)

    def note_edits(
        self, moment: int | None, inputs: Mapping[str, str], changed: Collection[str]
    ) -> None:
        """Record the changed files' digests, since git cannot tell later what they held."""
        if len(changed) <= _MAX_EDITS:
            edits = json.dumps({path: inputs.get(path, "")[:12] for path in changed})
            git = self._ancestry.repository
            lines = json.dumps(fix_lines.checksums(git, changed) if git else {})
            values = [zlib.compress(edits.encode()), zlib.compress(lines.encode()), moment]
            self._db.execute("UPDATE moments SET edits = ?, lines = ? WHERE id = ?", values)

    def add(
        self,
        row: sqlite3.Row,
        failed: RunState,
        inputs: Mapping[str, str],
        changed: Collection[str],
    ) -> None:
        if failed not in self._changed_since:
            self._changed_since[failed] = self._difference(failed, inputs, changed)
            oldest_kept = "SELECT time FROM fixes ORDER BY time DESC LIMIT 1 OFFSET ?"
            self._db.execute(f"DELETE FROM fixes WHERE time < ({oldest_kept})", [_MAX_FIXES])  # nosec B608
        blobs, path = self._changed_since[failed], row["path"]
        blobs = {name: b for name, b in blobs.items() if name == path or not name.endswith(_PROSE)}
        if row["code"] and (path in blobs or not blobs):  # a finding, and so mended where it was
            blobs = {path: blobs.get(path) or self._ancestry.blob(path) or ""}
        what = [row[name] for name in ("grader", "rule", "path", "message")]
        when = [self._project, row["key"], self._ancestry.now.time]
        wrote = [] if row["code"] else self._written_since(failed)
        self._db.execute(
            "INSERT OR REPLACE INTO fixes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [*when, *what, failed.head, failed.tree, json.dumps(blobs), json.dumps(wrote)],
        )

    def at(self, moments: Mapping[str, RunState]) -> dict[str, Fix]:
        query = "SELECT * FROM fixes WHERE project = ? AND key = ? AND time = ?"
        found = (self._db.execute(query, [self._project, k, m.time]) for k, m in moments.items())
        return {row["key"]: Fix.of(row) for rows in found for row in rows}

    def latest(self, keys: Collection[str]) -> dict[str, Fix]:
        """Return the last fix of each, on whichever branch."""
        query = "SELECT * FROM fixes WHERE project = ? AND key = ? ORDER BY time DESC LIMIT 1"
        rows = (row for key in keys for row in self._db.execute(query, [self._project, key]))
        return {row["key"]: replace(Fix.of(row), is_elsewhere=True) for row in rows}

    def _written(self, failed: RunState) -> list[str]:
        query = "SELECT lines FROM moments WHERE project = ? AND time = ? AND lines NOT NULL"
        row = self._db.execute(query, [self._project, failed.time]).fetchone()
        if not (row and (git := self._ancestry.repository)):
            return []
        then = json.loads(zlib.decompress(row["lines"]))
        return fix_lines.written(git, self._changed_since[failed], then, failed.head)

    def _difference(
        self, failed: RunState, inputs: Mapping[str, str], changed: Collection[str]
    ) -> dict[str, str]:
        query = "SELECT edits FROM moments WHERE project = ? AND time = ? AND edits NOT NULL"
        row = self._db.execute(query, [self._project, failed.time]).fetchone()
        if row is None:
            return {}
        then = json.loads(zlib.decompress(row["edits"]))
        paths = {path for path, was in then.items() if inputs.get(path, "")[:12] != was}
        paths |= {*changed, *self._ancestry.edited_since(failed.head)} - then.keys()
        blobs = self._ancestry.blobs(sorted(paths)) if len(paths) <= _MAX_EDITS else {}
        # A file that is there and is no input is a cache that someone has committed.
        blobs = {path: blob for path, blob in blobs.items() if path in inputs or not blob}
        return blobs if len(blobs) <= _MAX_FILES else {}


def recent_fixes(
    database: sqlite3.Connection, project: str, words: Sequence[str] | None
) -> list[Fix]:
    """Return the fixes of all branches, oldest first. `words` keeps the last 50 that have one."""
    query = """SELECT * FROM fixes WHERE project = :project AND (:words IS NULL OR EXISTS (
        SELECT 1 FROM json_each(:words) AS word WHERE instr(
            lower(printf('%s %s %s %s %s', grader, rule, fixes.path, message, blobs)), word.value)
    )) ORDER BY time DESC, key LIMIT iif(:words IS NULL, -1, 50)"""
    values = {"project": escape_controls(project), "words": words and json.dumps(words)}
    return [*map(Fix.of, database.execute(query, values))][::-1] if words != [] else []
