"""Run the user's own tests once more, to see which servers they reach."""

import json
import tempfile
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.execution.child.rules import CONNECTED
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import LOG, PytestLauncher
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.messages.child_options import DISCOVERY_STOP, DISCOVERY_TESTS
from pytest_verel.system.files import remove_folder
from pytest_verel.system.inputs import Checkout

_PLUGIN = "pytest_verel.session.plugins.discover_servers"


@dataclass(frozen=True)
class ServerDiscovery:
    """Runs the tests in a copy, with files confined as usual but every server open."""

    checkout: Checkout
    launcher: Callable[[], PytestLauncher]
    seconds: float
    #: The ids of the tests that the user ran, from pytest's rootdir. None for all.
    tests: Collection[str] | None = None
    canaries_only: bool = False
    turn: Path | None = None

    def __call__(self, confinement: Confinement, wanted: Collection[str]) -> bool:
        home = Path(tempfile.mkdtemp(dir=confinement.home))
        tests = None if self.tests is None else [*self.tests]
        copy = ProjectCopy.of_working_tree(self.checkout, self.checkout.inputs(), home)
        (home / DISCOVERY_TESTS).write_text(json.dumps(tests), encoding="ascii")
        arguments = ["-p", _PLUGIN, f"--verel-discovery={home}"]
        arguments += ["--verel-canaries"] * self.canaries_only
        deadline = time.monotonic() + self.seconds
        with (
            confinement.run([home], is_learning=True, turn=self.turn) as run,
            self.launcher().in_copy(copy).started(arguments, home / LOG, run) as child,
        ):
            while child.wait(0.05) is None and time.monotonic() < deadline:
                if {*run.subjects(CONNECTED)}.issuperset(wanted):
                    (home / DISCOVERY_STOP).touch()
        confinement.servers.add(run.subjects(CONNECTED))
        has_run_all = not (home / DISCOVERY_STOP).exists()
        remove_folder(home)
        return has_run_all
