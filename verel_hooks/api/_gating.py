"""API functions that run the gate, and check what it signed."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_verel.outputs.report_json import ReportJson
from verel_hooks.project.errors import as_report
from verel_hooks.project.locate import PathLike, optional_path
from verel_hooks.project.results import LogResult, PrecommitResult, PrepushResult, VerifyResult

if TYPE_CHECKING:
    from pytest_verel.engine.publish import Published


def check(
    repo: PathLike = ".",
    *,
    stage: str | None = None,
    base: str | None = None,
    lint: bool = True,
    approve: bool = False,
    pytest_args: Sequence[str] = (),
    python: PathLike | None = None,
) -> ReportJson:
    """Run the gate in a child process, and return its `report.json`.

    `python` names the environment or interpreter that runs the tests, in place of the one found.
    If the run gave no verdict, `error` says why, and `verdict` is "fail".
    """
    from verel_hooks.gate.pytest_process import check, gate_flags

    arguments = [*gate_flags(stage, base, lint=lint, approve=approve), *pytest_args]
    return check(Path(repo), arguments, output=None, python=python)


def verify(
    receipt: PathLike | None = None,
    *,
    repo: PathLike = ".",
    keys: Iterable[PathLike] = (),
    stage: str | None = None,
    require_public: bool = False,
    signature_only: bool = False,
    commit: str | None = None,
) -> VerifyResult:
    """Check a receipt against a checkout, or a commit of it. Without one, use the latest.

    `valid` is true only for a trusted signature over a complete run of exactly these files that
    did not fail. Otherwise `flaw` names the first thing that is wrong.
    """
    from verel_hooks.manage.verify import verify

    file, key_files = optional_path(receipt), [Path(key) for key in keys]
    return verify(file, Path(repo), key_files, stage, require_public, signature_only, commit)


def attest(
    artifacts: PathLike | None = None,
    *,
    repo: PathLike = ".",
    stage: str | None = None,
    base: str | None = None,
    policy: PathLike | None = None,
    run: bool = False,
    sandbox: bool = False,
    approve: bool = False,
    pytest_args: Sequence[str] = (),
) -> ReportJson:
    """Judge a finished run again under the base's policy, sign it, and return the new report.

    None of the project's code runs, unless `run` asks for a new run in a child that has no key.
    `sandbox` asks for that too, with the child inside the sandbox.
    """
    from verel_hooks.ci.attest import AttestOptions, attest

    file, folder = optional_path(policy), optional_path(artifacts)
    options = AttestOptions(
        Path(repo), stage, base, file, sandbox, folder, run, pytest_args, approve
    )
    return _report_of(lambda: attest(options))


def merge(shards: Iterable[PathLike], *, repo: PathLike = ".", strict: bool = False) -> ReportJson:
    """Join the artifact folders of shards into one signed run, and return its report."""
    from verel_hooks.ci import merge

    return _report_of(lambda: merge.merge(Path(repo), [*map(Path, shards)], strict=strict))


def log(repo: PathLike = ".") -> LogResult:
    """The repository's past receipts. `intact` is false if one was edited, dropped or moved."""
    from verel_hooks.manage import receipt_log

    return receipt_log.log(Path(repo))


def iac(
    repo: PathLike = ".",
    *,
    plans: Iterable[PathLike] = (),
    manifests: Iterable[PathLike] = (),
    base: str | None = None,
    approve: bool = False,
) -> ReportJson:
    """Gate these plans and manifests, or else the project's. Returns the `report.json`."""
    from verel_hooks.gate.infrastructure import gate_iac

    files = [*map(Path, plans)], [*map(Path, manifests)]
    return _report_of(lambda: gate_iac(Path(repo), *files, base, approve=approve))


def precommit(
    repo: PathLike = ".", *, reuse: bool = True, pytest_args: Sequence[str] = ()
) -> PrecommitResult:
    """Gate what is staged. The result is its report, with `passed` and `reused`."""
    from verel_hooks.commits import gate_commits

    return gate_commits.precommit(gate_commits.GitHookOptions(Path(repo), pytest_args, reuse))


def prepush(
    repo: PathLike = ".",
    *,
    refs: Iterable[str] = ("HEAD",),
    reuse: bool = True,
    pytest_args: Sequence[str] = (),
) -> PrepushResult:
    """Gate each of these commits, until one does not pass. `runs` holds a result for each."""
    from verel_hooks.commits import gate_commits

    options = gate_commits.GitHookOptions(Path(repo), pytest_args, reuse)
    return gate_commits.prepush(options, [(ref, ref) for ref in refs])


def _report_of(work: "Callable[[], Published]") -> ReportJson:
    return as_report(lambda: json.loads(work().report))
