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
from typing import Any

from pytest_verel.bus.prose import escape_controls
from pytest_verel.memory.lineage import Lineage, Moment

DAY = 86_400
FLAKY_DAYS, TRANSIENT_DAYS = 30, 7
TESTS = "tests"
_RECENT_RUNS = 20
_EVENTS = """SELECT key, time, inputs, events.branch, head, tree
    FROM events JOIN (SELECT id, time, inputs, head, tree FROM moments) ON id = moment"""


@dataclass(frozen=True)
class Failure:
    grader: str
    rule: str | None
    path: str | None
    message: str
    transient: bool = False
    #: It passed when it was run again in the same session.
    flaky: bool = False


@dataclass(frozen=True)
class Checks:
    """What a run looked at."""

    #: The tests that passed, and their files.
    passed: Collection[str]
    #: All tests and their files, if the whole suite was collected.
    collected: Collection[str] | None
    inputs: Collection[str]
    #: The files that each grader scanned, if it passed. One new error can hide old ones.
    scanned: Mapping[str, Collection[str]]
    #: A digest of each grader's version and settings, which can switch a rule off.
    setups: Mapping[str, str]


@dataclass(frozen=True)
class Recollection:
    #: When each returned failure had been fixed, by key.
    regressions: Mapping[str, Moment]
    #: The flaky tests that failed in this run, or that it has shown to be flaky.
    flaky: Collection[str]


class Ledger:
    def __init__(self, database: sqlite3.Connection, project: str, lineage: Lineage) -> None:
        self._db, self._project, self._now = database, escape_controls(project), lineage.now
        self._delete("failures", "flaky_at < ?", self._now.time - FLAKY_DAYS * DAY)
        self._delete(
            "failures", "transient AND last_seen < ?", self._now.time - TRANSIENT_DAYS * DAY
        )
        self._known = {row["key"]: row for row in self._rows("SELECT * FROM failures")}
        self._failed = self._latest("failed", lineage.saw)
        self._fixed = self._latest("fixed", lineage.holds)

    def record(self, failures: Mapping[str, Failure], checks: Checks) -> Recollection:
        proven = self._proven_flaky(failures, checks.passed)
        flaky = proven | {k for k, row in self._known.items() if row["flaky_at"] and k in failures}
        returned = {
            key: self._fixed[key]
            for key, failure in failures.items()
            if key in self._fixed and key not in flaky and not failure.transient
        }
        moment = self._add_moment(checks.passed)
        self._add_failures(failures, checks.setups, proven)
        self._add_events(failures, "failed", moment)
        self._add_events(self._settle_absent(failures, checks), "fixed", moment)
        return Recollection(returned, flaky)

    def listing(self) -> Iterator[dict[str, Any]]:
        """The failures in this run's past, and the flaky and transient ones. The latest first."""
        for key, row in sorted(self._known.items(), key=lambda item: -item[1]["last_seen"]):
            fix = self._fixed.get(key)
            if row["flaky_at"] or row["transient"]:
                yield dict(row, status="flaky" if row["flaky_at"] else "transient", fix=None)
            elif self._is_open(key):
                yield dict(row, status="regressed" if fix else "open", fix=fix)
            elif fix:
                yield dict(row, status="fixed", fix=fix)

    def _is_open(self, key: str) -> bool:
        failed, fixed = self._failed.get(key), self._fixed.get(key)
        return failed is not None and (fixed is None or fixed.time < failed.time)

    def _proven_flaky(self, failures: Mapping[str, Failure], passed: Collection[str]) -> set[str]:
        inputs = self._now.inputs
        earlier = self._rows("SELECT passed FROM moments", "inputs = ? AND passed NOT NULL", inputs)
        passed_before = {
            key for (blob,) in earlier if failures for key in json.loads(zlib.decompress(blob))
        }
        failed_before = self._rows(_EVENTS, "kind = 'failed' AND inputs = ?", inputs)
        proven = {key for key, f in failures.items() if f.flaky or key in passed_before}
        return proven | {row["key"] for row in failed_before if row["key"] in passed}

    def _settle_absent(self, failures: Mapping[str, Failure], checks: Checks) -> list[str]:
        """Of the open failures that this run lacks, forget the vanished and return the fixed."""
        # A finding whose line is edited, or moved to another file, returns under another key.
        arrivals = {(f.grader, f.rule) for key, f in failures.items() if not self._is_open(key)}
        fixed = []
        for key in filter(self._is_open, self._known.keys() - failures.keys()):
            row, failed = self._known[key], self._failed[key]
            grader, same_files = row["grader"], failed.inputs == self._now.inputs
            if grader == TESTS:
                cleared = key in checks.passed and not same_files
                vanished = checks.collected is not None and key not in checks.collected
            else:
                cleared = row["path"] in checks.scanned.get(grader, ())
                explained = same_files or (grader, row["rule"]) in arrivals
                explained = explained or row["setup"] != checks.setups.get(grader)
                vanished = explained if cleared else row["path"] not in checks.inputs
            if vanished:
                self._forget(key, failed)
            elif cleared:
                fixed.append(key)
        return fixed

    def _forget(self, key: str, failed: Moment) -> None:
        self._delete("events", "key = ? AND branch = ?", key, failed.branch)
        if not self._rows("SELECT 1 FROM events", "key = ?", key):
            self._delete("failures", "key = ?", key)

    def _add_moment(self, passed: Collection[str]) -> int | None:
        blob = zlib.compress(json.dumps(sorted(passed)).encode())
        moment = self._db.execute(
            "INSERT INTO moments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            [self._project, *astuple(self._now), blob],
        ).lastrowid
        old = (moment or 0) - _RECENT_RUNS
        self._db.execute(
            "DELETE FROM moments WHERE id < ? AND id NOT IN (SELECT moment FROM events)", [old]
        )
        self._db.execute("UPDATE moments SET passed = NULL WHERE id < ? AND passed NOT NULL", [old])
        return moment

    def _add_failures(
        self, failures: Mapping[str, Failure], setups: Mapping[str, str], flaky: set[str]
    ) -> None:
        run = {"project": self._project, "now": self._now.time}
        self._db.executemany(
            """INSERT INTO failures VALUES (:project, :key, :grader, :rule, :path, :message, :setup,
                :now, :now, 1, :transient, NULL)
            ON CONFLICT (project, key) DO UPDATE SET path = :path, message = :message,
                setup = :setup, last_seen = :now, times = times + 1,
                transient = transient AND :transient""",
            (
                run | vars(f) | {"key": k, "setup": setups.get(f.grader)}
                for k, f in failures.items()
            ),
        )
        self._db.executemany(
            "UPDATE failures SET flaky_at = :now WHERE project = :project AND key = :key",
            (run | {"key": key} for key in flaky),
        )

    def _add_events(self, keys: Iterable[str], kind: str, moment: int | None) -> None:
        rows = [[self._project, key, kind, self._now.branch, moment] for key in keys]
        self._db.executemany("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?)", rows)

    def _latest(self, kind: str, is_ours: Callable[[Moment], bool]) -> dict[str, Moment]:
        rows = self._rows(_EVENTS, "kind = ? ORDER BY time", kind)
        moments = ((row["key"], Moment(*tuple(row)[1:])) for row in rows)
        return {key: moment for key, moment in moments if is_ours(moment)}

    def _rows(self, select: str, where: str = "1", *values: object) -> list[sqlite3.Row]:
        query = f"{select} WHERE project = ? AND {where}"
        return self._db.execute(query, [self._project, *values]).fetchall()

    def _delete(self, table: str, where: str, *values: object) -> None:
        self._rows("DELETE FROM " + table, where, *values)  # nosec B608
