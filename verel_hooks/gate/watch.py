"""Gate a project after each save, and tell each result from the one before."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import watchfiles

from pytest_verel.messages.text import count, some_of
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import is_source, relative
from verel_hooks.gate import verdicts
from verel_hooks.gate.pytest_process import check
from verel_hooks.gate.verdicts import Finding

#: The watcher starts with its first answer, and the first run waits for that.
_FIRST_ANSWER_MS = 100


@dataclass(frozen=True)
class Round:
    saved: Sequence[str]
    report: ReportJson
    seconds: float
    #: What fails or warns, by whether it did in the round before, and what did so only then.
    new: Sequence[Finding]
    still: Sequence[Finding]
    fixed: Sequence[Finding]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        tests = [each["summary"] for each in self.report["reports"][:1]]
        head = ", ".join([*tests, f"in {self.seconds:.1f}s"])
        groups = {"new": self.new, "still there": self.still, "fixed": self.fixed}
        lists = (f"{title}:\n{verdicts.listing(found)}" for title, found in groups.items() if found)
        return "\n".join([*lists, f"verel: {self.report['verdict'].upper()}: {head}", ""])


def rounds(
    project: Checkout, arguments: Sequence[str], say: Callable[[str], None]
) -> Iterator[Round]:
    """Yield a round at once, and then one whenever the inputs have changed."""
    gated: Mapping[str, str] | None = None
    standing: dict[str, Finding] = {}
    snapshot, outputs, written = None, set[str](), set[str]()
    for events in _saves(project):
        if gated is not None and not events:
            continue
        snapshot = project.snapshot(snapshot)
        saved = sorted(_differing(gated, snapshot.digests) - outputs) if gated is not None else []
        if gated is not None and not saved:
            continue
        say(
            f"{some_of(saved, 3)} changed"
            if saved
            else f"watching {count(len(snapshot.files), 'file')}"
        )
        gated, started = snapshot.digests, time.monotonic()
        report = check(project.folder, arguments, None)
        found = {_key(each): each for each in verdicts.failures(report) + verdicts.warnings(report)}
        # A grader that gave no answer has not seen its findings go.
        heard = verdicts.FailureSet.of(report).heard
        gone = {key: each for key, each in standing.items() if key not in found}
        yield Round(
            saved,
            report,
            time.monotonic() - started,
            [each for key, each in found.items() if key not in standing],
            [each for key, each in found.items() if key in standing],
            [each for each in gone.values() if each.grader in heard],
        )
        standing = found | {key: each for key, each in gone.items() if each.grader not in heard}
        # What changes during two runs in a row is the tests' own work, and starts no third.
        during = {
            p for p in _differing(gated, project.snapshot(snapshot).digests) if not is_source(p)
        }
        outputs, written = outputs | (during & written), during


def _saves(project: Checkout) -> Iterator[object]:
    def may_be_an_input(change: object, file: str) -> bool:
        return project.counts(relative(project.root / file, project.root) or ".git")

    return watchfiles.watch(
        project.root,
        watch_filter=may_be_an_input,
        rust_timeout=_FIRST_ANSWER_MS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )


def _differing(one: Mapping[str, str], other: Mapping[str, str]) -> set[str]:
    return {path for path in one.keys() | other.keys() if one.get(path) != other.get(path)}


def _key(finding: Finding) -> str:
    return f"{finding.grader} {finding.locator or finding.fingerprint}"
