"""Make one report per grader out of the shards' reports. The worst news always stands."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import (
    CEILING,
    CIRCUMSTANCES,
    WAIVED,
    Adjustment,
    Issue,
    Report,
    Shortfall,
    Suite,
    Tally,
)
from pytest_verel.bus.mutation_types import MUTATION, MutantRecord
from pytest_verel.bus.vocabulary import Status, worst
from pytest_verel.engine.severity_overrides import change_severity, undo
from pytest_verel.engine.waivers import Waivers
from pytest_verel.graders import tests
from pytest_verel.memory.waivers import read_waivers
from pytest_verel.messages.test_id import without_group
from pytest_verel.messages.test_run import TestOutcome
from pytest_verel.messages.text import some_of
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking.ids import id_key, is_masked
from verel_hooks.ci.read_artifacts import RunArtifacts
from verel_hooks.ci.shard_mutants import join_mutants, mutation_report

#: Where shards overlap, the first of these stands.
_PRECEDENCE = [TestOutcome(word) for word in ("failed", "passed", "skipped", "xfailed", "not run")]


@dataclass(frozen=True)
class Joined:
    tests: Tally
    reports: list[Report]
    shortfalls: list[Shortfall]
    adjustments: list[Adjustment]
    mutants: list[MutantRecord]


def join(shards: Sequence[RunArtifacts], suite: Sequence[str], checkout: Checkout) -> Joined:
    """Join the shards' results. `suite` has the id of every test that should have run."""
    by_name: dict[str, list[Report]] = {}
    for shard in shards:
        undo(shard.reports, [made for made in shard.adjustments if made.by == CEILING])
        for report in shard.reports[1:]:
            by_name.setdefault(report.name, []).append(report)
    spelt = _spelling([*suite, *(name for shard in shards for name in shard.tests.outcomes)])
    suite = [*map(spelt, suite)]
    run = tests.TestResults(_tally(shards, suite, spelt))
    reports = [_tests(run, [shard.reports[0] for shard in shards]), *map(_one, by_name.values())]
    if run.tally.unfinished and (strangers := run.tally.outcomes.keys() - set(suite)):
        reports[0].notes.append(
            f"the shards ran {some_of(strangers, 1)}, which the suite does not have here. "
            "A test's id must be the same in every collection."
        )

    # One shard makes up for the tests and graders that another left out, and for nothing else.
    lacking = {CIRCUMSTANCES, *(r.name for r in reports if r.status is not Status.RAN)}
    shortfalls = {s.text: s for shard in shards for s in shard.shortfalls if s.about in lacking}
    adjustments = {
        made.model_dump_json(): made
        for shard in shards
        for made in shard.adjustments
        if made.by != CEILING
    }
    joined = Joined(
        run.tally,
        reports,
        [*shortfalls.values(), *tests.shortfalls(run)],
        [*adjustments.values()],
        join_mutants(shards),
    )
    for index, report in enumerate(reports):
        if report.name == MUTATION and report.status is Status.RAN and joined.mutants:
            reports[index] = mutation_report(report, joined.mutants, checkout.root)
            _carry_over_hooks(joined.adjustments, report, reports[index])
            waivers = Waivers(read_waivers(checkout), checkout, shards[0].change)
            joined.adjustments.extend(waivers.waive([reports[index]], set(checkout.inputs())))
    return joined


def _carry_over_hooks(adjustments: list[Adjustment], old: Report, new: Report) -> None:
    """What a shard's hook did to a finding stands, if the merge has that finding too."""
    theirs = {issue.fingerprint for issue in old.issues}
    by_hooks = {made.fingerprint: made for made in adjustments if made.by != WAIVED}
    adjustments[:] = [made for made in adjustments if made.fingerprint not in theirs]
    for issue in new.issues:
        if made := by_hooks.get(issue.fingerprint):
            adjustments += change_severity(issue, made.after, made.by, made.reason)


def _spelling(ids: Iterable[str]) -> Callable[[str], str]:
    """Return a function that masks an id if any shard did, since jobs know different secrets."""
    masked = {
        id_key(each): each
        for name in ids
        if is_masked(name)
        for each in (name, without_group(name))
    }
    return lambda name: masked.get(id_key(name), name) if masked else name


def _tally(
    shards: Sequence[RunArtifacts], suite: Sequence[str], spelt: Callable[[str], str]
) -> Tally:
    outcomes = dict.fromkeys(suite, TestOutcome.NOT_RUN)
    for shard in shards:
        for theirs, outcome in shard.tests.outcomes.items():
            name = spelt(theirs)
            if name not in outcomes and (ungrouped := spelt(without_group(name))) in outcomes:
                name = ungrouped
            outcomes[name] = min(outcomes.get(name, outcome), outcome, key=_PRECEDENCE.index)
    facts: dict[str, list[str]] = {}
    for fact, names in (item for shard in shards for item in shard.tests.facts.items()):
        facts[fact] = sorted({*facts.get(fact, ()), *map(spelt, names)})
    reused = sorted({spelt(name) for shard in shards for name in shard.tests.reused})
    return Tally(outcomes=outcomes, reused=reused, facts=facts)


def _tests(run: tests.TestResults, reports: Sequence[Report]) -> Report:
    whole = tests.report(run, Suite(), ())
    # A shard may be empty. Whether the whole is, `whole` says.
    theirs = [
        issue for report in reports for issue in report.issues if issue.rule != tests.NO_TESTS
    ]
    issues = _distinct([*whole.issues, *theirs])
    files = {path: sha256 for report in reports for path, sha256 in report.suite.files.items()}
    return _one(reports).model_copy(
        update={
            "verdict": worst(issue.severity.verdict for issue in issues),
            "summary": whole.summary,
            "issues": issues,
            "suite": reports[0].suite.model_copy(update={"arguments": [], "files": files}),
        }
    )


def _one(reports: Sequence[Report]) -> Report:
    """Join one grader's reports. An error outranks a run, and a run outranks a skip."""
    status = next(
        status
        for status in (Status.ERRORED, Status.RAN, Status.SKIPPED)
        if any(report.status is status for report in reports)
    )
    alike = [report for report in reports if report.status is status]
    scanned = {path for report in alike for path in report.scanned}
    joined = alike[0].model_copy(
        update={
            "screenshots": {k: v for report in alike for k, v in report.screenshots.items()},
            "verdict": worst(report.verdict for report in alike),
            "elapsed_ms": max(report.elapsed_ms for report in alike),
            "issues": _distinct(issue for report in reports for issue in report.issues),
            "notes": [*dict.fromkeys(note for report in alike for note in report.notes)],
            "scanned": sorted(scanned),
            "excluded": sorted({path for report in alike for path in report.excluded} - scanned),
        }
    )
    joined._pictures = {sha: png for report in alike for sha, png in report._pictures.items()}
    return joined


def _distinct(issues: Iterable[Issue]) -> list[Issue]:
    """Keep each issue once. Different issues that share a fingerprint get new ones."""
    kept: dict[str, Issue] = {}
    for issue in issues:
        twin = kept.get(issue.fingerprint)
        if twin and (twin.path, twin.locator) != (issue.path, issue.locator):
            renamed = digest([issue.fingerprint, issue.path, issue.locator])[:16]
            issue = issue.model_copy(update={"fingerprint": renamed})
        known = kept.setdefault(issue.fingerprint, issue)
        if worst([known.severity.verdict, issue.severity.verdict]) != known.severity.verdict:
            kept[issue.fingerprint] = issue
    return list(kept.values())
