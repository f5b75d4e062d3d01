"""Drive mutmut's command line on a scratch copy of the project. Its modules change too often."""

import re
import sys
from codecs import BOM_UTF8
from collections.abc import Sequence
from typing import NamedTuple

from pytest_verel.bus.mutation_types import Fate
from pytest_verel.errors import ToolError
from pytest_verel.execution.allowances import Refusal, explain
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import LOG, PytestLauncher
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.execution.redirection import search_paths
from pytest_verel.graders.mutmut.mutants import MutmutMutant, read_fates, read_mutants, was_mutated
from pytest_verel.graders.mutmut.settings import MutmutSettings
from pytest_verel.graders.workspace import Workspace, timed_out
from pytest_verel.messages.text import last_lines
from pytest_verel.system.project_interpreter import project_interpreter
from pytest_verel.system.source import read_text

_NOTHING_MATCHES = "Filtered for specific mutants, but nothing matches"
_NO_TEST_REACHES = "could not find any test case for any mutant"
_SPINNER = re.compile(r"^.?[⠀-⣿].*$", re.MULTILINE)
_KILLED = (Fate.KILLED, Fate.STOPPED)


class _MutmutRun(NamedTuple):
    status: int
    said: str
    refusals: frozenset[Refusal]
    has_shared: bool


class MutmutRunner:
    def __init__(
        self,
        workspace: Workspace,
        confinement: Confinement,
        settings: MutmutSettings,
        files: Sequence[str],
    ) -> None:
        self._workspace, self._confinement = workspace, confinement
        self._home = workspace.scratch / "copy"
        copy = ProjectCopy.of_working_tree(workspace.checkout, workspace.inputs, self._home)
        self._originals = self._home / "originals"  # of the files to mutate
        self._files = {path: copy.place(path) for path in files}
        self._reached = True
        #: What the tests are refused with no mutant, and pass all the same.
        self._harmless: frozenset[Refusal] = frozenset()
        #: For each mutant that failed after a refusal, what was refused.
        self.refused: dict[str, str] = {}

        for path, copied in self._files.items():
            original = self._originals / workspace.local(path)
            original.parent.mkdir(parents=True, exist_ok=True)
            # With a BOM, mutmut sees no test reach the file.
            original.write_bytes((workspace.root / path).read_bytes().removeprefix(BOM_UTF8))
            copied.unlink()
        (self._originals / "mutants").symlink_to(copy.checkout.folder)
        environ = {**workspace.environ, **search_paths(workspace.checkout, copy.root, None)}
        launcher = PytestLauncher([], self._originals, environ, program=["-m", "mutmut", "run"])
        self._launcher = launcher.in_copy(copy)
        text = settings.render(
            source_paths=[workspace.local(path) for path in files],
            pytest_add_cli_args=settings.lines("pytest_add_cli_args") + _pytest_arguments(),
            # With plain `fork`, the suite runs several times in one process, which many cannot.
            process_isolation=settings.values.get("process_isolation", _isolation()),
            use_git_change_detection=False,
        )
        (self._originals / "setup.cfg").write_text(text, encoding="utf-8")

    def generate(self) -> list[MutmutMutant]:
        """Make the mutants. mutmut has no command for that, so ask it to run one that is absent."""
        finished = self._run(["no-such-mutant"])
        said, self._harmless = finished.said, finished.refusals
        self._reached = _NO_TEST_REACHES not in said
        if "Unsupported syntax in" in said or (self._reached and _NOTHING_MATCHES not in said):
            raise _failure(finished)
        return [m for path in self.mutated_files() for m in read_mutants(path, self._files[path])]

    def mutated_files(self) -> list[str]:
        """The files that the project's own mutmut settings did not leave out."""
        return [path for path, copied in self._files.items() if was_mutated(copied)]

    def test(self, mutants: Sequence[MutmutMutant]) -> dict[str, Fate]:
        if not (mutants and self._reached):
            return {mutant.name: Fate.UNREACHED for mutant in mutants}
        fates, finished = self._test(mutants)
        killed = [mutant for mutant in mutants if fates[mutant.name] in _KILLED]
        if killed and (finished.has_shared or finished.refusals - self._harmless):
            fates |= self._test_again(killed)
        return fates

    def _test(
        self, mutants: Sequence[MutmutMutant], *options: str
    ) -> tuple[dict[str, Fate], _MutmutRun]:
        finished = self._run([*options, *(mutant.name for mutant in mutants)])
        if finished.status:
            raise _failure(finished)
        fates = {path: read_fates(self._files[path]) for path in self.mutated_files()}
        return {mutant.name: fates[mutant.path][mutant.name] for mutant in mutants}, finished

    def _test_again(self, mutants: Sequence[MutmutMutant]) -> dict[str, Fate]:
        """Test serially, halving the list to find which mutant's access was refused."""
        fates, finished = self._test(mutants, "--max-children=1")
        if not (refusals := finished.refusals - self._harmless):
            return fates
        if half := len(mutants) // 2:
            return self._test_again(mutants[:half]) | self._test_again(mutants[half:])
        if fates[name := mutants[0].name] in _KILLED:
            fates[name], self.refused[name] = Fate.UNTRIED, explain(refusals)
        return fates

    def _run(self, arguments: Sequence[str]) -> _MutmutRun:
        workspace, log = self._workspace, self._home / LOG
        with (
            self._confinement.run([self._home]) as run,
            self._launcher.started(arguments, log, run) as child,
        ):
            if (status := child.wait(workspace.seconds_left)) is None:
                raise timed_out(workspace.timeout)
        if status and self._confinement.learn_servers(run, run.refusals):
            return self._run(arguments)
        return _MutmutRun(status, read_text(log), run.refusals, run.has_shared)


def _pytest_arguments() -> list[str]:
    """Undo what `addopts` may hold: another gate in each of mutmut's runs, workers, coverage."""
    return [
        "--no-verel",
        *("-p", "pytest_verel.session.plugins.fail_skips_after_refusal"),
        *(["-n0"] if project_interpreter().has("xdist") else []),
        *(["--no-cov"] if project_interpreter().has("pytest_cov") else []),
        # mutmut hands test ids back to pytest, which does not find the ones that it has escaped.
        *("-o", "disable_test_id_escaping_and_forfeit_all_rights_to_community_support=true"),
    ]


def _isolation() -> str:
    return "spawn" if sys.platform == "win32" else "forkserver"


def _failure(finished: _MutmutRun) -> ToolError:
    said = last_lines(_SPINNER.sub("", finished.said.replace("\r", "\n")), 15)
    refused = f"\n{explain(finished.refusals)}" if finished.refusals else ""
    return ToolError(f"mutmut could not test the mutants:\n{said}{refused}")
