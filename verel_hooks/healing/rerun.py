"""Run the failing tests again, confined, to see how they fail and what they reach."""

import os
from collections.abc import Mapping, Sequence

from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import LOG
from pytest_verel.messages.failing_tests import RESULTS, Request, SeenTest
from pytest_verel.messages.json_files import ResultFile, write_request
from pytest_verel.system.git import without_repository
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.process import scratch_folder
from verel_hooks.gate.confined import ConfinedGate
from verel_hooks.gate.pytest_process import launcher_in

_PLUGIN = "pytest_verel.session.plugins.describe_failures"


class RerunningGate(ConfinedGate):
    def rerun(
        self, copy: Checkout, environ: Mapping[str, str], args: Sequence[str], tests: Sequence[str]
    ) -> list[SeenTest]:
        """The tests may do what they could in a gate. A crash or a hang loses only the rest."""
        with scratch_folder() as home, scratch_folder() as folder:
            write_request(folder, Request(str(copy.root), tests))
            ours = ["-p", _PLUGIN, f"--verel-describe={folder}", "-o", "cache_dir=.pytest_cache"]
            launcher = launcher_in(copy.folder, without_repository(environ), args)
            confinement = Confinement(
                home, [self._project.root], self._allowed, os.environ, servers=self._servers
            )
            with (
                confinement.run([copy.root.parent, folder], turn=self._turn) as run,
                launcher.started(ours, folder / LOG, run) as child,
            ):
                child.wait(self._policy.timeout)
            return ResultFile(folder / RESULTS).read(SeenTest)
