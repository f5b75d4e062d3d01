"""Find out which means of confinement work on this machine, by using them."""

from collections.abc import Mapping
from pathlib import Path

from pytest_verel.errors import ToolError
from pytest_verel.execution.allowances import Allowances
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import LOG, PytestLauncher
from pytest_verel.system.process import last_words, scratch_folder


def working_means(checkout: Path, environ: Mapping[str, str]) -> str:
    with scratch_folder() as home:
        confinement = Confinement(home, [checkout], Allowances(), environ)
        launcher = PytestLauncher([], home, environ, program=["-c", "pass"])
        with confinement.run([]) as run, launcher.started([], home / LOG, run) as child:
            status = child.wait(60)
        if status != 0:
            raise ToolError(f"a confined Python does not start: {last_words(home / LOG, 1)}")
        return confinement.means_used.pop()
