"""Join the runs of CI shards into one verdict and one receipt."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import reduce
from pathlib import Path

from pytest_verel.bus import reporting
from pytest_verel.bus.models import CIRCUMSTANCES, Issue, Report, Shortfall
from pytest_verel.bus.optional_graders import SUITES
from pytest_verel.bus.policy import ResolvedPolicy
from pytest_verel.bus.vocabulary import IssueKind, Stage
from pytest_verel.engine.plan import SHARDS
from pytest_verel.engine.publish import Published, publish
from pytest_verel.engine.settings import read_settings
from pytest_verel.engine.verdict import judge
from pytest_verel.errors import VerelError
from pytest_verel.graders.suites.discover import suite_of
from pytest_verel.graders.tests import rooted
from pytest_verel.messages.child_options import SUITES_FILE
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.outputs.outcome import GradedRun, Isolation
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.secret_variables import without_secrets
from pytest_verel.receipts.verify import FilesDifferError, compare_files, downloads
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import relative
from pytest_verel.system.process import scratch_folder
from verel_hooks.ci.read_artifacts import RunArtifacts, read_run
from verel_hooks.ci.shard_reports import join
from verel_hooks.gate.environment import environment_for
from verel_hooks.gate.pytest_process import collect
from verel_hooks.project.errors import existing


def merge(repo: Path, folders: Sequence[Path], *, strict: bool) -> Published:
    if not folders:
        raise VerelError("there are no shards to merge")
    keyring, environ = Keyring(dict(os.environ)), without_secrets(os.environ)
    identity, checkout = keyring.identity(), Checkout.at(existing(repo), environ)
    artifacts = Artifacts.at(None, checkout.folder)
    artifacts.clear(unless_in=folders)
    shards = [read_run(folder, keyring) for folder in folders]
    for shard in shards:
        shard.check_scope(checkout)
    outputs = sorted({output for shard in shards for output in shard.claim.outputs})
    checkout = replace(checkout, outputs=outputs)

    first = shards[0]
    rootdir, ids = _collect_suite(checkout, environ, shards)
    prefix = relative(rootdir.resolve(), checkout.root)
    # After collecting, which runs the project's code.
    foreign = downloads(checkout, [shard.receipt for shard in shards])
    present = replace(checkout, outputs=()).snapshot().digests
    mismatches = list(_mismatches(shards, checkout, present, foreign))

    joined = join(shards, [rooted(nodeid, prefix) for nodeid in ids], checkout)
    terms = reduce(ResolvedPolicy.tightened, (shard.terms for shard in shards))
    arrived = sorted(foreign & present.keys())
    checkout = replace(checkout, outputs=[*outputs, *arrived])
    graded = GradedRun(
        replace(terms, strict=terms.strict or strict),
        checkout,
        {path: digest for path, digest in present.items() if checkout.counts(path)},
        first.change,
        joined.tests,
        joined.reports + ([_report_of(mismatches)] if mismatches else []),
        joined.shortfalls + ([_DISAGREE] if mismatches else []),
        joined.adjustments,
        min(shard.started for shard in shards),
        isolation=Isolation.MERGED,
        sources=[shard.source for shard in shards],
        appeared={path for shard in shards for path in shard.claim.appeared},
        mutants=joined.mutants,
        evidence=sorted({p.test: p for shard in shards for p in shard.evidence}.values()),
        confinement=sorted({means for shard in shards for means in shard.confinement}),
    )
    return publish(judge(graded, identity.signer), identity, artifacts, os.environ)


_DISAGREE = Shortfall(about=CIRCUMSTANCES, text="the shards are not of one run")


def _collect_suite(
    checkout: Checkout, environ: Mapping[str, str], shards: Sequence[RunArtifacts]
) -> tuple[Path, list[str]]:
    stage = shards[0].terms.stage
    tables = read_settings(checkout.upwards()).policy(stage.value)._tables
    ran = {report.suite.tool for shard in shards for report in shard.reports}
    suites = [suite_of(name, checkout, tables.get(name, {}), 0) for name in SUITES if name in ran]
    with scratch_folder() as scratch, environment_for(checkout, environ) as variables:
        (file := scratch / "suites.json").write_text(json.dumps([*map(asdict, suites)]), "ascii")
        told = {**variables, SUITES_FILE: str(file)}
        return collect(checkout.folder, told, canaries=stage is Stage.POST_MERGE)


def _mismatches(
    shards: Sequence[RunArtifacts],
    checkout: Checkout,
    present: Mapping[str, str],
    foreign: set[str],
) -> Iterator[str]:
    first = shards[0]
    ignored = foreign | {path for path in present if not checkout.counts(path)}
    for shard in shards:
        name = shard.receipt.parent
        try:
            compare_files(shard.claim, checkout.root, dict(present), shard.receipt, ignored)
        except FilesDifferError as error:
            yield f"{name}: {error}"
        for what, theirs, usual in [
            ("stage", shard.terms.stage.value, first.terms.stage.value),
            ("base", shard.change.base.commit, first.change.base.commit),
        ]:
            if theirs != usual:
                yield f"{name}: its {what} is {theirs}, but the first shard's is {usual}"


def _report_of(mismatches: list[str]) -> Report:
    issues = [Issue(kind=IssueKind.INPUTS_CHANGED, rule=SHARDS, message=m) for m in mismatches]
    summary = "they graded different files, or used a different stage or base"
    return reporting.ran(SHARDS, summary, issues)
