"""Which failures were seen, which were fixed, and which have come back.

- A failure is fixed when its check passes on other files, in a run whose past holds the failure.
- One that is present although this run's past holds a fix is a regression.
- A test that both passed and failed on the same files is flaky, and no regression.
- Flaky and transient failures are forgotten unless they recur.
- One that vanishes for any reason but a fix is forgotten too, so its return accuses nobody.
"""

import json
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass
from enum import Enum, auto
from functools import cache
from typing import Any

from pytest_verel.bus.fingerprints import normalize
from pytest_verel.memory.fixes import Fix, Fixes
from pytest_verel.memory.git_ancestry import GitAncestry, RunState
from pytest_verel.messages.text import escape_controls

DAY = 86_400
FLAKY_DAYS, TRANSIENT_DAYS = 30, 7
TESTS = "tests"
_RECENT_RUNS = 20
#: Asking git about every failure that there ever was would slow each run down.
_DORMANT_DAYS = 30


@dataclass(frozen=True)
class FailureRecord:
    grader: str
    rule: str | None
    path: str | None
    message: str
    #: A digest of a finding's line.
    code: str | None = None
    transient: bool = False
    #: It passed when it was run again in the same session.
    flaky: bool = False


class LineState(Enum):
    """What has become of the line that a finding was on."""

    GONE = auto()
    UNCHANGED = auto()
    SUPPRESSED = auto()


@dataclass(frozen=True)
class CheckedInRun:
    """What a run looked at."""

    #: The tests that passed, and their files.
    passed: Collection[str]
    #: All tests and their files, if the whole suite was collected.
    collected: Collection[str] | None
    #: The digest of each, and which of them the change has edited.
    inputs: Mapping[str, str]
    changed: Collection[str]
    #: The files that each grader scanned, if it passed. One new error can hide old ones.
    scanned: Mapping[str, Collection[str]]
    #: A digest of each grader's version and settings, which can switch a rule off.
    setups: Mapping[str, str]
    #: From a path and `FailureRecord.code`.
    line: Callable[[str, str], LineState]


@dataclass(frozen=True)
class KnownFailures:
    #: When each returned failure had been fixed, by key.
    regressions: Mapping[str, RunState]
    #: The flaky tests that failed in this run, or that it has shown to be flaky.
    flaky: Collection[str]
    #: Those of them that fail as they did when they flaked. The others may have met a real bug.
    flaking: Collection[str]
    #: What is known of how each regression had been fixed, and each test that was fixed elsewhere.
    fixes: Mapping[str, Fix]


class _Resolution(Enum):
    FIXED = auto()
    VANISHED = auto()
    UNCHECKED = auto()


class FailureHistory:
    def __init__(self, database: sqlite3.Connection, project: str, ancestry: GitAncestry) -> None:
        self._db, self._project = database, escape_controls(project)
        self._ancestry, self._now = ancestry, ancestry.now
        rows = self._rows("SELECT * FROM failures")
        self._expired = [row["key"] for row in rows if self._has_expired(row)]
        self._known = {row["key"]: row for row in rows if not self._has_expired(row)}
        moments = self._rows("SELECT id, time, inputs, branch, head, moves, tree FROM moments")
        self._moments = {row["id"]: RunState(*tuple(row)[1:]) for row in moments}
        self._history = cache(self._events)
        self._fixes = Fixes(database, self._project, ancestry)
        fixed = self._rows("SELECT DISTINCT key FROM events", "kind = 'fixed'")
        self._ever_fixed = {row["key"] for row in fixed}

    def record(self, failures: Mapping[str, FailureRecord], checks: CheckedInRun) -> KnownFailures:
        self._remove(self._expired)
        proven = self._proven_flaky(failures, checks.passed)
        suspects = {k for k, row in self._known.items() if row["flaky_at"] and k in failures}
        flaked_with = {k: normalize(self._known[k]["message"]) for k in suspects}
        alike = {k for k in suspects if normalize(failures[k].message) == flaked_with[k]}
        returned = {
            key: fix
            for key, failure in failures.items()
            if not (key in proven or key in suspects or failure.transient)
            if (fix := self._fix(key))
        }
        fixed = dict(self._settle_absent(failures, checks))
        state = self._ancestry.now_with_tree() if failures or fixed else self._now
        moment = self._add_moment(state, checks.passed)
        self._add_failures(failures, checks.setups, proven)
        self._add_events(dict.fromkeys(failures), "failed", moment)
        self._add_events(fixed, "fixed", moment)
        if failures:
            self._fixes.note_edits(moment, checks.inputs, checks.changed)
        # A squashed or rebased fix is in no run's past. It proves no regression, but it helps.
        tests = {key for key, f in failures.items() if f.grader == TESTS and not f.transient}
        others = (tests & self._ever_fixed) - {*returned, *proven, *suspects}
        fixes = self._fixes.latest(others) | self._fixes.at(returned)
        return KnownFailures(returned, proven | suspects, proven | alike, fixes)

    def listing(self) -> Iterator[dict[str, Any]]:
        """The failures in this run's past, and the flaky and transient ones. The latest first."""
        for key, row in sorted(self._known.items(), key=lambda item: -item[1]["last_seen"]):
            fix = self._fix(key)
            if row["flaky_at"] or row["transient"]:
                yield dict(row, status="flaky" if row["flaky_at"] else "transient", fix=None)
            elif self._open_since(key):
                yield dict(row, status="regressed" if fix else "open", fix=fix)
            elif fix:
                yield dict(row, status="fixed", fix=fix)

    def _has_expired(self, row: sqlite3.Row) -> bool:
        if row["flaky_at"]:
            return bool(row["flaky_at"] < self._now.time - FLAKY_DAYS * DAY)
        return bool(row["transient"] and row["last_seen"] < self._now.time - TRANSIENT_DAYS * DAY)

    def _fix(self, key: str) -> RunState | None:
        """Return the failure's latest fix that is in this run's git history."""
        for moment, blob in self._history(key, "fixed"):
            row = self._known[key]
            if (
                self._ancestry.holds_fixed_test(moment)
                if row["grader"] == TESTS
                else self._ancestry.holds_fixed_file(moment, row["path"], blob)
            ):
                return moment
        return None

    def _open_since(self, key: str) -> RunState | None:
        """When it last failed in this run's past, unless it has been fixed since."""
        failed = next((m for m, _ in self._history(key, "failed") if self._ancestry.saw(m)), None)
        fix = failed and self._fix(key)
        return None if failed and fix and failed.time < fix.time else failed

    def _is_dormant(self, key: str) -> bool:
        is_old = self._known[key]["last_seen"] < self._now.time - _DORMANT_DAYS * DAY
        failed_here = any(m.branch == self._now.branch for m, _ in self._history(key, "failed"))
        return is_old and (key in self._ever_fixed or not failed_here)

    def _events(self, key: str, kind: str) -> list[tuple[RunState, str | None]]:
        """Return a failure's events of that kind, the latest first. They are read on demand."""
        if key not in self._known or (kind == "fixed" and key not in self._ever_fixed):
            return []
        rows = self._rows("SELECT moment, blob FROM events", "key = ? AND kind = ?", key, kind)
        return sorted(((self._moments[m], blob) for m, blob in rows), key=lambda e: -e[0].time)

    def _proven_flaky(
        self, failures: Mapping[str, FailureRecord], passed: Collection[str]
    ) -> set[str]:
        inputs = self._now.inputs
        earlier = self._rows("SELECT passed FROM moments", "inputs = ? AND passed NOT NULL", inputs)
        passed_before = {
            key for (blob,) in earlier if failures for key in json.loads(zlib.decompress(blob))
        }
        failed_before = self._rows(
            "SELECT key FROM events",
            "kind = 'failed' AND moment IN (SELECT id FROM moments WHERE inputs = ?)",
            inputs,
        )
        proven = {key for key, f in failures.items() if f.flaky or key in passed_before}
        return proven | {row["key"] for row in failed_before if row["key"] in passed}

    def _settle_absent(
        self, failures: Mapping[str, FailureRecord], checks: CheckedInRun
    ) -> Iterator[tuple[str, str | None]]:
        """Of the open failures that this run lacks, forget the vanished. Yield each fixed one."""

        # A finding whose line is edited, or moved to another file, returns under another key.
        @cache
        def has_arrival(grader: str, rule: str | None) -> bool:
            alike = (key for key, f in failures.items() if (f.grader, f.rule) == (grader, rule))
            return not all(map(self._open_since, alike))

        for key in self._known.keys() - failures.keys():
            row, failed = self._known[key], not self._is_dormant(key) and self._open_since(key)
            if not failed:
                continue
            is_test, same_files = row["grader"] == TESTS, failed.inputs == self._now.inputs
            if is_test:
                resolution = _resolve_test(key, checks, same_files)
            else:
                explained = same_files or has_arrival(row["grader"], row["rule"])
                resolution = _resolve_finding(row, checks, explained)
            if resolution is _Resolution.VANISHED:
                self._forget(key, failed)
            elif resolution is _Resolution.FIXED:
                self._fixes.add(row, failed, checks.inputs, checks.changed)
                yield key, None if is_test else self._ancestry.blob(row["path"])

    def _forget(self, key: str, failed: RunState) -> None:
        self._db.execute(
            "DELETE FROM events WHERE project = ? AND key = ? AND branch = ?",
            [self._project, key, failed.branch],
        )
        if not self._rows("SELECT 1 FROM events", "key = ?", key):
            self._remove([key])

    def _remove(self, keys: Iterable[str]) -> None:
        rows = ([self._project, key] for key in keys)
        self._db.executemany("DELETE FROM failures WHERE project = ? AND key = ?", rows)

    def _add_moment(self, state: RunState, passed: Collection[str]) -> int | None:
        blob = zlib.compress(json.dumps(sorted(passed)).encode())
        moment = self._db.execute(
            "INSERT INTO moments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
            [self._project, *astuple(state), blob],
        ).lastrowid
        old = (moment or 0) - _RECENT_RUNS
        self._db.execute(
            "DELETE FROM moments WHERE id < ? AND id NOT IN (SELECT moment FROM events)", [old]
        )
        self._db.execute("UPDATE moments SET passed = NULL WHERE id < ? AND passed NOT NULL", [old])
        return moment

    def _add_failures(
        self, failures: Mapping[str, FailureRecord], setups: Mapping[str, str], flaky: set[str]
    ) -> None:
        """Store this run's failures. A flaky test keeps the message that it flaked with."""
        run = {"project": self._project, "now": self._now.time}
        self._db.executemany(
            """INSERT INTO failures VALUES (:project, :key, :grader, :rule, :path, :message, :code,
                :setup, :now, :now, 1, :transient, NULL)
            ON CONFLICT (project, key) DO UPDATE SET path = :path, setup = :setup, last_seen = :now,
                message = CASE WHEN flaky_at AND NOT :flaky THEN message ELSE :message END,
                times = times + 1, transient = transient AND :transient""",
            (
                run | vars(f) | {"key": k, "setup": setups.get(f.grader), "flaky": k in flaky}
                for k, f in failures.items()
            ),
        )
        self._db.executemany(
            "UPDATE failures SET flaky_at = :now WHERE project = :project AND key = :key",
            (run | {"key": key} for key in flaky),
        )

    def _add_events(self, blobs: Mapping[str, str | None], kind: str, moment: int | None) -> None:
        rows = [[self._project, key, kind, self._now.branch, moment, b] for key, b in blobs.items()]
        self._db.executemany("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?)", rows)

    def _rows(self, select: str, where: str = "1", *values: object) -> list[sqlite3.Row]:
        query = f"{select} WHERE project = ? AND {where}"  # nosec B608
        return self._db.execute(query, [self._project, *values]).fetchall()


def _resolve_test(key: str, checks: CheckedInRun, same_files: bool) -> _Resolution:
    if checks.collected is not None and key not in checks.collected:
        return _Resolution.VANISHED
    return _Resolution.FIXED if key in checks.passed and not same_files else _Resolution.UNCHECKED


def _resolve_finding(row: sqlite3.Row, checks: CheckedInRun, explained: bool) -> _Resolution:
    """Decide why a finding is absent. It is `explained` if something other than a fix did it."""
    if row["path"] not in checks.scanned.get(row["grader"], ()):
        return _Resolution.UNCHECKED if row["path"] in checks.inputs else _Resolution.VANISHED
    line = checks.line(row["path"], row["code"])
    switched_off = line is LineState.UNCHANGED and row["setup"] != checks.setups.get(row["grader"])
    is_hidden = explained or switched_off or line is LineState.SUPPRESSED
    return _Resolution.VANISHED if is_hidden else _Resolution.FIXED
