"""Run the post-merge canary, and revert the commit that broke it. Nothing is pushed."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pytest_verel.bus.vocabulary import ADVISORY_GRADERS, Action, IssueKind, Stage
from pytest_verel.errors import GitError, VerelError
from pytest_verel.execution.allowances import explain
from pytest_verel.execution.git_content import committed
from pytest_verel.execution.ignored_files import Use
from pytest_verel.messages.text import clip, some_of
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system.base_commit import HOW_TO_DEEPEN
from pytest_verel.system.git import Repository
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.process import run_to_the_end
from verel_hooks.gate import verdicts
from verel_hooks.gate.confined import ConfinedGate, refusals_of, with_refusals
from verel_hooks.gate.pytest_process import gate_flags
from verel_hooks.gate.runner import Runner
from verel_hooks.gate.throwaway_copy import throwaway_copy
from verel_hooks.gate.verdicts import Finding
from verel_hooks.project.errors import RefusedError
from verel_hooks.project.locate import project_at, repository_of
from verel_hooks.project.result_entries import CanaryRunJson
from verel_hooks.project.results import RollbackResult, as_result

#: These say something about the run, and nothing about the code.
_NO_EVIDENCE = (
    *(IssueKind.MISSING_EVIDENCE, IssueKind.TOOL_ERROR, IssueKind.INPUTS_CHANGED),
    *(IssueKind.FLAKY_TEST, IssueKind.CONFIGURATION, IssueKind.WAIVER),
)
_DEPENDENCIES = re.compile(r"pyproject\.toml|setup\.(py|cfg)|requirements|\.lock$|Pipfile")
_Say = Callable[[str], object]
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


def rollback(
    repo: Path, commit: str, apply: bool, pytest_args: Sequence[str], say: _Say = len
) -> RollbackResult:
    return as_result("rollback", lambda: _Rollback(repo, commit, apply, pytest_args, say).result())


class _Rollback:
    def __init__(
        self, repo: Path, commit: str, apply: bool, pytest_args: Sequence[str], say: _Say
    ) -> None:
        self._project, self._apply, self._say = project_at(repo), apply, say
        self._git = repository_of(self._project)
        self._runner = Runner(self._project, pytest_args)
        self.confined_gate = ConfinedGate(self._project, Stage.POST_MERGE.value, pytest_args)
        self.commit = committed(self._git, commit).head or ""
        self._head, self._branch = self._git.commit("HEAD") or "", self._git.branch()
        self._parent = self._git.commit(f"{self.commit}^")
        self.revert: str | None = None
        self.evidence: list[Finding] = []
        self.runs: list[CanaryRunJson] = []

    def result(self) -> RollbackResult:
        try:
            outcome, reason = self._decide()
        except RefusedError as refusal:
            outcome, reason = "refused", str(refusal)
        return {
            "outcome": outcome,
            "reason": reason,
            "commit": self.commit,
            "revert": self.revert,
            "evidence": [finding.as_json() for finding in self.evidence],
            "runs": self.runs,
            "confinement": sorted(self.confined_gate.means_used),
        }

    def _decide(self) -> tuple[str, str]:
        name, is_latest = self.commit[:8], self.commit == self._head
        if self._git.ask("merge-base", "--is-ancestor", self.commit, self._head) is None:
            raise VerelError(f"{name} is not in the history of HEAD")
        if verdicts.lets_through(first := self._canary(self.commit)):
            return "healthy", f"the canary passes on {name}"
        self._prove(first)
        if not is_latest:
            self._narrow(today := self._canary(self._head), "HEAD no longer fails in that way")
        revert = self._make_revert()
        if not is_latest:
            self._check_cure(today, self._canary(revert))
        proof = f"{name} fails the canary twice, and its parent passes"
        if not self._apply:
            return "would-revert", f"{proof}. This is a dry run: --apply reverts it."
        self._advance_to(revert)
        self.revert = revert
        return "reverted", f"{proof}. {revert[:8]} reverts it, and is not pushed."

    def _prove(self, first: ReportJson) -> None:
        self.evidence = verdicts.failures(first)
        if self._parent is None:
            is_shallow = self._git.ask("rev-parse", "--is-shallow-repository") == "true"
            raise RefusedError("there is no parent to compare with. " + HOW_TO_DEEPEN * is_shallow)
        if not (precise := self._precise(first)):
            raise RefusedError("the canary fails, but on no precise evidence against the commit")
        self.evidence = precise
        # The parent runs in between, so that an outage is not blamed on the commit.
        if not verdicts.lets_through(on_parent := self._canary(self._parent)):
            why = f"the canary does not pass on the parent {self._parent[:8]} either"
            raise RefusedError(with_refusals(why, on_parent))
        if refusals := refusals_of(first) - refusals_of(on_parent):
            raise RefusedError(f"the canary's failure proves nothing, since {explain(refusals)}")
        self._narrow(self._canary(self.commit), "the failure did not repeat, so it may be flaky")

    def _check_cure(self, today: ReportJson, reverted: ReportJson) -> None:
        """Refuse unless the revert cures the failures and adds none in later commits."""
        if self._still_failing(reverted):
            raise RefusedError(f"the canary would still fail with {self.commit[:8]} reverted")
        known = {failure.fingerprint for failure in verdicts.failures(today)}
        if fresh := [f for f in verdicts.failures(reverted) if f.fingerprint not in known]:
            raise RefusedError(f"reverting it brings new failures:\n{verdicts.listing(fresh, 3)}")

    def _narrow(self, report: ReportJson, otherwise: str) -> None:
        if not (again := self._still_failing(report)):
            raise RefusedError(otherwise)
        self.evidence = again

    def _still_failing(self, report: ReportJson) -> list[Finding]:
        failing = {failure.fingerprint for failure in verdicts.failures(report)}
        return [finding for finding in self.evidence if finding.fingerprint in failing]

    def _precise(self, report: ReportJson) -> list[Finding]:
        """Return the errors that a tool is sure of, leaving out warnings and opinions."""
        excusable = [Action.QUARANTINE]
        changed = self._git.listing("diff", "--name-only", self._parent or "", self.commit, "--")
        if any(map(_DEPENDENCIES.search, changed)):  # and this environment has yet to follow
            excusable.append(Action.REGEN_LOCKFILE)
        sure = {
            issue["fingerprint"]
            for grader, issue in verdicts.issues(report)
            if issue["severity"] in ("error", "critical") and issue["confidence"] != "low"
            if ADVISORY_GRADERS.isdisjoint([grader["grader"], issue["source"]])
            if issue["kind"] not in _NO_EVIDENCE and issue["action"] not in excusable
        }
        return [f for f in verdicts.failures(report) if f.fingerprint in sure]

    def _canary(self, commit: str) -> ReportJson:
        content = committed(self._git, commit)

        @contextmanager
        def checked_out() -> Iterator[tuple[Checkout, Runner]]:
            # What today's rules ignore, this commit's may not.
            with throwaway_copy(self._project, content, [".gitignore"]) as copy:
                yield copy, self._runner

        report = self.confined_gate.gate(checked_out, gate_flags(Stage.POST_MERGE.value, None))
        verdict = report["verdict"]
        self.runs.append({"commit": commit, "verdict": verdict, "reasons": report["reasons"]})
        self._say(f"the canary on {commit[:8]}: {verdict}")
        return report

    def _make_revert(self) -> str:
        """Commit the revert in a copy, where a conflict does no harm. No branch moves yet."""
        content = committed(self._git, self._head)
        with throwaway_copy(self._project, content, use=Use.COMMANDS) as copy:
            objects = {"GIT_OBJECT_DIRECTORY": str(self._git.path("objects").resolve())}
            git = Repository(copy.root, {**self._git.environ, **objects, **self._identity()})
            is_merge = self._git.commit(f"{self.commit}^2") is not None
            try:
                git.read("revert", "--no-commit", *["--mainline=1"] * is_merge, self.commit)
            except GitError:
                if conflicts := git.listing("diff", "--name-only", "--diff-filter=U"):
                    raise RefusedError(f"reverting it conflicts in {some_of(conflicts)}") from None
                raise
            message = self._message(is_merge)
            git.read("commit", *self._signing(), "--cleanup=whitespace", "--message", message)
            return git.commit("HEAD") or ""

    def _identity(self) -> dict[str, str]:
        """Return the author and committer, since per-folder git settings miss a copy."""
        variables: dict[str, str] = {}
        for role in ("AUTHOR", "COMMITTER"):
            found = re.match(r"(.*) <(.*)>", self._git.ask("var", f"GIT_{role}_IDENT") or "")
            if not found and self._apply:
                raise VerelError("git does not know who would commit: set user.name and user.email")
            name, email = found.groups() if found else ("verel", "verel@invalid")
            variables |= {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email}
        return variables

    def _signing(self) -> list[str]:
        if not self._apply or self._git.ask("config", "--bool", "commit.gpgsign") != "true":
            return ["--no-gpg-sign"]
        key = self._git.ask("config", "user.signingkey")
        return [f"--gpg-sign={key}" if key else "--gpg-sign"]

    def _message(self, is_merge: bool) -> str:
        subject = self._git.ask("log", "-1", "--no-show-signature", "--format=%s", self.commit)
        reversing = f", reversing\nchanges made to {self._parent}" if is_merge else ""
        return (
            f'Revert "{subject}"\n\nThis reverts commit {self.commit}{reversing}.\n\n'
            "The post-merge canary failed on it twice, and passed on its parent:\n"
            + clip(verdicts.listing(self.evidence, 5), 3000)
        )

    def _advance_to(self, revert: str) -> None:
        git = self._git
        if (git.commit("HEAD"), git.branch()) != (self._head, self._branch):
            raise RefusedError("HEAD moved meanwhile")
        if any(git.path(name).exists() for name in _UNFINISHED):
            raise RefusedError("a merge, rebase or the like is under way. Finish it first.")
        if dirty := git.listing("status", "--porcelain", "--untracked-files=no", "--no-renames"):
            raise RefusedError(f"{some_of(row[3:] for row in dirty)}: commit or stash that first")
        # A hook would be told of a merge, and a post-merge hook may well be what called us.
        merge = ["git", "-c", f"core.hooksPath={os.devnull}", "merge", "--ff-only", "--quiet"]
        care = ["--no-overwrite-ignore", "--no-autostash", "--no-squash", "--no-verify-signatures"]
        environ = {**git.environ, "GIT_REFLOG_ACTION": "verel rollback"}
        status, said = run_to_the_end([*merge, *care, revert], cwd=git.root, env=environ)
        if status:
            raise RefusedError(f"git cannot bring the revert in: {said}")
