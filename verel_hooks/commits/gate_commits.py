"""Gate a commit or a push, unless the last receipt already covers it."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from pytest_verel.bus.vocabulary import Stage, Verdict, worst
from pytest_verel.errors import VerelError
from pytest_verel.execution.git_content import Content, holds_project, pushed, staged
from pytest_verel.messages.text import escape_controls, some_of
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.receipts.reuse import Fileset
from pytest_verel.system.inputs import Checkout
from verel_hooks.commits.grading_folder import GradingFolder
from verel_hooks.gate.runner import Runner, files_of
from verel_hooks.gate.verdicts import lets_through
from verel_hooks.project.errors import RefusedError, without_verdict
from verel_hooks.project.locate import project_at, repository_of
from verel_hooks.project.results import PrecommitResult, PrepushResult, PushedCommitResult


@dataclass(frozen=True)
class GitHookOptions:
    repo: Path
    pytest_args: Sequence[str] = ()
    reuse: bool = True
    #: Where pytest and we write for a person, if anywhere.
    output: IO[bytes] | None = None
    #: Whether the project may be on other branches only.
    if_present: bool = False


def precommit(options: GitHookOptions) -> PrecommitResult:
    try:
        hook = _GitHook(options, Stage.PRE_COMMIT)
        content = staged(hook.repository, os.environ)
        result = hook.gate(content)
        # git reads the index again after the hook.
        has_run = result["passed"] and result["verdict"] and not result["reused"]
        if has_run and staged(hook.repository, os.environ).tree != content.tree:
            hook.refuse("something else was staged during the run")
    except (VerelError, OSError) as error:
        return _result(without_verdict(error))
    return result


def prepush(options: GitHookOptions, updates: Iterable[tuple[str, str]]) -> PrepushResult:
    """`updates` are pairs of a local ref and the object that is pushed for it."""
    runs: list[PushedCommitResult] = []
    try:
        hook = _GitHook(options, Stage.PRE_MERGE)
        for content in pushed(hook.repository, updates):
            runs.append({**hook.gate(content), "commit": content.head})
            if not runs[-1]["passed"]:
                break
    except (VerelError, OSError) as error:
        runs.append({**_result(without_verdict(error)), "commit": None})
    verdicts = [Verdict(run["verdict"]) for run in runs if run["verdict"]]
    return {
        "schema": "verel-prepush/1",
        "passed": all(run["passed"] for run in runs),
        "verdict": worst(verdicts).value if verdicts else None,
        "reasons": [reason for run in runs for reason in run["reasons"]],
        "error": runs[-1]["error"] if runs else None,
        "runs": runs,
    }


def _result(report: ReportJson, *, reused: bool = False) -> PrecommitResult:
    return {**report, "passed": lets_through(report), "reused": reused}


def _project(options: GitHookOptions) -> Checkout:
    if not options.if_present:
        return project_at(options.repo)
    folder = options.repo.resolve()
    around = project_at(next(up for up in (folder, *folder.parents) if up.is_dir()))
    return replace(around, folder=folder)


def _why_a_copy(content: Content, withheld: list[str]) -> str:
    why = f", since the working tree differs in {some_of(withheld, 3)}" if withheld else ""
    return f"grading {content} in a copy{why}. `verel verify --commit REF` checks its receipt."


class _GitHook:
    def __init__(self, options: GitHookOptions, stage: Stage) -> None:
        self._options, self._stage = options, stage
        self._project = _project(options)
        self.repository = repository_of(self._project)
        self._runner = Runner(self._project, options.pytest_args)

    def gate(self, content: Content) -> PrecommitResult:
        folder = GradingFolder(self._project, content)
        if folder.is_otherwise_alike and (result := self._reuse(self._project, folder.files)):
            return result
        if not holds_project(self.repository, content, self._project.prefix):
            why = f"not graded: {content} has no Python project in {self._project.prefix}"
            self._say(why)
            return _result(without_verdict(RefusedError(why))) | {"verdict": None, "passed": True}
        if self._runner.imports_elsewhere:
            self._say("this environment imports from another worktree; the tests will use this one")
        with folder.checkout() as checkout:
            if not folder.is_in_place:
                if result := self._reuse(checkout, lambda: files_of(checkout)):
                    return result
                self._say(_why_a_copy(content, folder.withheld))
            result = _result(self._run(checkout, folder))
        passed_in_place = result["passed"] and folder.is_in_place
        if passed_in_place and (late := folder.differing(result["changed"])):
            self.refuse(f"{some_of(late)} changed during the run")
        if content.is_staged and folder.withheld and not result["passed"]:
            self._say(f"not staged, so not graded: {some_of(folder.withheld)}. Forgot a `git add`?")
        return result

    def refuse(self, why: str) -> None:
        self._runner.receipt.unlink(missing_ok=True)
        raise RefusedError(f"{why}, so the verdict is about other files. Try again.")

    def _reuse(self, checkout: Checkout, files: Callable[[], Fileset]) -> PrecommitResult | None:
        report = self._options.reuse and self._runner.reusable_report(checkout, files, self._stage)
        if not report:
            return None
        result = _result(report, reused=True)
        self._say(
            f"{report['verdict'].upper()}, reused from the last receipt without running pytest: "
            "the files, base, policy and environment are the same",
            *result["reasons"],
        )
        return result

    def _run(self, checkout: Checkout, folder: GradingFolder) -> ReportJson:
        flags = [f"--verel-stage={self._stage.value}", f"--verel-dir={self._runner.receipt.parent}"]
        output = self._options.output
        return self._runner.run(checkout, flags, withheld=folder.withheld, output=output)

    def _say(self, *lines: str) -> None:
        if output := self._options.output:
            output.writelines(f"verel: {escape_controls(line)}\n".encode() for line in lines)
            output.flush()
