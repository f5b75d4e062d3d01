"""Drive mutmut's command line on a scratch copy of the project. Its modules change too often."""

import re
import sys
from codecs import BOM_UTF8
from collections.abc import Sequence
from importlib.util import find_spec
from subprocess import CompletedProcess

from pytest_verel.bus.mutants import Fate
from pytest_verel.bus.prose import last_lines
from pytest_verel.errors import ToolError
from pytest_verel.graders.mutmut.mutants import Mutant, read_fates, read_mutants, was_mutated
from pytest_verel.graders.mutmut.settings import Settings
from pytest_verel.graders.project import Workspace
from pytest_verel.graders.tool import Tool
from pytest_verel.system.copies import copy_working_tree, search_paths

MUTMUT = Tool("mutmut", extra="mutmut")

_NOTHING_MATCHES = "Filtered for specific mutants, but nothing matches"
_NO_TEST_REACHES = "could not find any test case for any mutant"
_SPINNER = re.compile(r"^.?[⠀-⣿].*$", re.MULTILINE)


class Laboratory:
    def __init__(self, workspace: Workspace, settings: Settings, files: Sequence[str]) -> None:
        self._workspace = workspace
        self._bench = workspace.scratch / "bench"  # the originals of the files to mutate
        self._copy = workspace.scratch / "copy" / workspace.root.name  # where the tests run
        self._files = {path: self._copy / path for path in files}
        self._reached = True

        self.left_out = copy_working_tree(workspace.checkout, workspace.inputs, self._copy)
        for path, copied in self._files.items():
            original = self._bench / workspace.local(path)
            original.parent.mkdir(parents=True, exist_ok=True)
            # With a BOM, mutmut sees no test reach the file.
            original.write_bytes((workspace.root / path).read_bytes().removeprefix(BOM_UTF8))
            copied.unlink()
        (self._bench / "mutants").symlink_to(self._copy / workspace.checkout.prefix)
        text = settings.render(
            source_paths=[workspace.local(path) for path in files],
            pytest_add_cli_args=settings.lines("pytest_add_cli_args") + _pytest_arguments(),
            # With plain `fork`, the suite runs several times in one process, which many cannot.
            process_isolation=settings.values.get("process_isolation", _isolation()),
            use_git_change_detection=False,
        )
        (self._bench / "setup.cfg").write_text(text, encoding="utf-8")

    def generate(self) -> list[Mutant]:
        """mutmut has no command for this, but it stops there when asked for no mutant it has."""
        finished = self._run(["no-such-mutant"])
        said = finished.stdout + finished.stderr
        self._reached = _NO_TEST_REACHES not in said
        if "Unsupported syntax in" in said or (self._reached and _NOTHING_MATCHES not in said):
            raise _failure(finished)
        return [m for path in self.mutated_files() for m in read_mutants(path, self._files[path])]

    def mutated_files(self) -> list[str]:
        """The files that the project's own mutmut settings did not leave out."""
        return [path for path, copied in self._files.items() if was_mutated(copied)]

    def test(self, mutants: Sequence[Mutant]) -> dict[str, Fate]:
        if not (mutants and self._reached):
            return {mutant.name: Fate.UNREACHED for mutant in mutants}
        finished = self._run([mutant.name for mutant in mutants])
        if finished.returncode:
            raise _failure(finished)
        fates = {path: read_fates(self._files[path]) for path in self.mutated_files()}
        return {mutant.name: fates[mutant.path][mutant.name] for mutant in mutants}

    def _run(self, names: Sequence[str]) -> CompletedProcess[str]:
        env = search_paths(self._workspace.checkout, self._copy, None)
        return MUTMUT.run(self._workspace, ["run", *names], cwd=self._bench, env=env)


def _pytest_arguments() -> list[str]:
    """Undo what `addopts` may hold: another gate in each of mutmut's runs, workers, coverage."""
    return [
        "--no-verel",
        *(["-n0"] if find_spec("xdist") else []),
        *(["--no-cov"] if find_spec("pytest_cov") else []),
        # mutmut hands test ids back to pytest, which does not find the ones that it has escaped.
        *("-o", "disable_test_id_escaping_and_forfeit_all_rights_to_community_support=true"),
    ]


def _isolation() -> str:
    return "spawn" if sys.platform == "win32" else "forkserver"


def _failure(finished: CompletedProcess[str]) -> ToolError:
    said = _SPINNER.sub("", f"{finished.stdout}\n{finished.stderr}".replace("\r", "\n"))
    return ToolError(f"mutmut could not test the mutants:\n{last_lines(said, 15)}")
