"""Join the shards' mutants. Shards may have split the mutants, the tests, or both."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.mutation_types import Fate, MutantRecord
from pytest_verel.bus.vocabulary import IssueKind, Verdict
from pytest_verel.engine.recognise_findings import fingerprinted
from pytest_verel.graders import mutant_reports
from pytest_verel.graders.finding_context import FindingContext
from pytest_verel.messages.test_id import without_group
from pytest_verel.messages.text import count, some_of
from pytest_verel.system.masking import MASK
from pytest_verel.system.masking.ids import id_key
from verel_hooks.ci.read_artifacts import RunArtifacts

#: What one test can show, whatever the others would do.
_CERTAIN = (Fate.KILLED, Fate.STOPPED, Fate.REACHED)
#: What holds only if every test was asked. The first that any shard found stands.
_IF_ALL_WERE_ASKED = (Fate.SURVIVED, Fate.UNREACHED, Fate.EXCUSED)


def join_mutants(shards: Sequence[RunArtifacts]) -> list[MutantRecord]:
    """Return one record per mutant. If it did not meet every test, it may stay `OTHER_SHARD`."""
    tests = [frozenset(id_key(without_group(t)) for t in shard.tests.outcomes) for shard in shards]
    suite = frozenset().union(*tests)
    by_id = defaultdict(list)
    for index, shard in enumerate(shards):
        for record in shard.mutants:
            by_id[record.id].append((index, record))

    @cache
    def are_whole(indices: frozenset[int]) -> bool:
        return suite == frozenset().union(*(tests[index] for index in indices))

    joined = []
    for sightings in by_id.values():
        asked = frozenset(index for index, r in sightings if r.fate in _IF_ALL_WERE_ASKED)
        joined.append(_one([record for _, record in sightings], are_whole(asked)))
    return joined


def mutation_report(joined: Report, records: Sequence[MutantRecord], root: Path) -> Report:
    """Make the findings anew from all records, since each shard saw only some of them."""
    unread = [issue for issue in joined.issues if issue.kind is IssueKind.SYNTAX_ERROR]
    found = [*mutant_reports.issues(records), *_missing(records), *unread]
    # A masked record cannot give the fingerprint that its shard made from the plain line.
    theirs = {(i.path, i.line, i.message): i.fingerprint for i in joined.issues}
    for issue in (issue for issue in found if MASK in issue.message):
        issue.fingerprint = theirs.get((issue.path, issue.line, issue.message), "")
    issues = fingerprinted(joined.name, found, FindingContext(root))
    update = {"issues": issues, "summary": mutant_reports.summary(records), "verdict": Verdict.PASS}
    return joined.model_copy(update=update)


def _missing(records: Sequence[MutantRecord]) -> list[Issue]:
    """Report the untried mutants, so that a shard that never uploaded fails the merge."""
    lost = [f"{r.path}:{r.line}" for r in records if r.fate is Fate.OTHER_SHARD]
    issue = Issue(
        kind=IssueKind.MISSING_EVIDENCE,
        rule="shards",
        message=f"no shards tried {count(len(lost), 'mutant')} against the whole suite",
        detail=f"{some_of(set(lost))}\nEach share of the mutants must meet every test.",
    )
    return [issue] if lost else []


def _one(records: list[MutantRecord], all_were_asked: bool) -> MutantRecord:
    fates = [*_CERTAIN, *(_IF_ALL_WERE_ASKED if all_were_asked else ()), Fate.UNTRIED]
    for fate in fates:
        if alike := [record for record in records if record.fate is fate]:
            names = dict.fromkeys(test for record in alike for test in record.tests)
            is_split = len({tuple(record.tests) for record in alike}) > 1
            run = sum(record.tests_run for record in alike) if is_split else alike[0].tests_run
            return replace(
                alike[0], tests=[*names][: mutant_reports.MOST_TESTS_NAMED], tests_run=run
            )
    return replace(records[0], fate=Fate.OTHER_SHARD, before=(), after=(), tests=(), tests_run=0)
