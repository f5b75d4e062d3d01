"""Run a task's command, and then the gate, each in its own copy of the project."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.execution.git_content import Content
from pytest_verel.execution.ignored_files import Use
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.secret_variables import without_secrets
from pytest_verel.system.git import Repository
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.logs import kept_log
from pytest_verel.system.orphan_processes import kill_orphans, no_orphans
from pytest_verel.system.process import SHELL, Child, describe_exit, last_words, scratch_folder
from verel_hooks.fleet.clone import Clone
from verel_hooks.fleet.messages import Job
from verel_hooks.fleet.plan import Task
from verel_hooks.fleet.push_fencing import StaleError
from verel_hooks.gate.confined import ConfinedGate
from verel_hooks.gate.pytest_process import gate_flags
from verel_hooks.gate.runner import Runner
from verel_hooks.gate.throwaway_copy import throwaway_copy
from verel_hooks.project.errors import without_verdict
from verel_hooks.project.locate import repository_of

_WATCH_SECONDS, _LEAST_GATE_SECONDS = 0.25, 3600


class OutOfTimeError(VerelError):
    def __init__(self) -> None:
        super().__init__("the budget of time is spent")


class TaskRunner:
    def __init__(
        self,
        clone: Clone,
        job: Job,
        token: int,
        checkouts: Sequence[Checkout],
        check: Callable[[], None],
    ) -> None:
        """`check` raises once the job is no longer ours."""
        self._clone, self._job, self._token = clone, job, token
        self._checkouts, self._check = checkouts, check

    def work(self, task: Task, base: str, tree: str, feedback: str) -> str:
        """Run the command on that tree, with `base` as its HEAD. Returns the tree that it left."""
        job = self._job
        log = self._clone.project.state_folder() / f"fleet/{job.run}/{job.name}/{job.attempt}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        kill_orphans(self._is_from_before)
        with self._copy(base, tree, Use.COMMANDS) as (copy, runner), scratch_folder() as scratch:
            (findings := scratch / "findings.txt").write_text(feedback, "utf-8", "replace")
            told = {
                "VEREL_TASK": job.name,
                "VEREL_ATTEMPT": str(job.attempt),
                "VEREL_FINDINGS": str(findings),
            }
            command = [*SHELL, task.run] if isinstance(task.run, str) else task.run
            repository_of(copy).read("config", "protocol.allow", "never")  # so nothing is pushed
            with (
                runner.environment(copy) as environ,
                no_orphans(f"{job.run}/{job.name}/{self._token}") as mark,
                findings.open("rb") as stdin,
                kept_log(log) as output,
                Child(
                    command,
                    cwd=copy.folder,
                    env=without_secrets(environ) | mark | told,
                    stdin=stdin,
                    stdout=output,
                    stderr=output,
                ) as child,
            ):
                watch = self._watch("its command", task.timeout)
                while (status := child.wait(_WATCH_SECONDS)) is None:
                    watch("")
            if status:
                said = last_words(log, 20)
                raise VerelError(f"its command {describe_exit(status)}\n{said}".strip())
            return self._tree_in(copy, tree)

    def gate(self, commit: str, base: str, policy: str, artifacts: Path) -> ReportJson:
        """Gate the commit in a new copy, under the policy of the commit `policy`."""
        flags = [*gate_flags(self._job.stage, base), f"--verel-policy-from={policy}"]
        seconds = max(self._job.task.timeout if self._job.task else 0, _LEAST_GATE_SECONDS)
        copies = partial(self._copy, commit, self._clone.tree_of(commit), Use.TESTS)
        try:
            Keyring(os.environ).identity()  # a key that the confined gate made would not last
            confined_gate = ConfinedGate(self._clone.project, self._job.stage)
            watch = self._watch("the gate", seconds)
            return confined_gate.gate(copies, flags, watch=watch, artifacts=artifacts)
        except (StaleError, OutOfTimeError):
            raise
        except VerelError as error:
            return without_verdict(error)

    def _is_from_before(self, mark: str) -> bool:
        """Return whether a process was left by an earlier worker on this job."""
        job, _, token = mark.rpartition("/")
        return job == f"{self._job.run}/{self._job.name}" and int(token) < self._token

    @contextmanager
    def _copy(self, head: str, tree: str, use: Use) -> Iterator[tuple[Checkout, Runner]]:
        """Yield a copy. Imports of the plan's other repositories lead to the work done there."""
        with ExitStack() as stack:
            copy, redirects = stack.enter_context(_copy_of(self._clone, head, tree, use)), {}
            for repo, heads in self._job.beside:
                clone = Clone.of(repo, self._checkouts)
                clone.fetch(repo.start, *heads.values())
                commit = clone.work_on(repo.start, heads)
                other = _copy_of(clone, commit, clone.tree_of(commit), use)
                theirs = stack.enter_context(other).root
                redirects[str(clone.project.root)] = str(theirs)
                if (link := copy.root.with_name(theirs.name)).resolve() == clone.project.root:
                    link.unlink()
                    link.symlink_to(theirs)
            yield copy, Runner(self._clone.project, redirects=redirects)

    def _watch(self, what: str, seconds: float) -> Callable[[str], None]:
        limit = time.monotonic() + seconds

        def watch(line: str) -> None:
            self._check()
            if time.time() > self._job.deadline:
                raise OutOfTimeError
            if time.monotonic() > limit:
                raise VerelError(f"{what} was stopped after {seconds:g} s")

        return watch

    def _tree_in(self, copy: Checkout, before: str) -> str:
        """Return a git tree of the copy's files, whatever the command staged or committed."""
        if not (copy.root / ".git/HEAD").is_file():
            raise VerelError("its command removed the repository")
        with tempfile.TemporaryDirectory() as scratch:
            places = {
                "GIT_INDEX_FILE": f"{scratch}/index",
                "GIT_OBJECT_DIRECTORY": str(self._clone.git.path("objects")),
            }
            git = Repository(copy.root, {**self._clone.git.environ, **places})
            git.read("read-tree", before)
            paths = {*git.tracked(), *copy.inputs()}
            submodules = {path for path in paths if (copy.root / path / ".git").exists()}
            inside = tuple(f"{path}/" for path in submodules)
            files = sorted(p for p in paths - submodules if not p.startswith(inside))
            git.read("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=files)
            return git.read("write-tree").decode().strip()


def _copy_of(clone: Clone, head: str, tree: str, use: Use) -> AbstractContextManager[Checkout]:
    """Make a copy that links to the user's ignored files, if the commit ignores them too."""
    return throwaway_copy(clone.project, Content(False, tree, head, None), [".gitignore"], use)
