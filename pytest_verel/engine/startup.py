"""Clear the way before any of the project's code runs.

It imports little, so that the linters' process can start up while the session imports the rest.
"""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.bus.policy import Role
from pytest_verel.engine.linter_process import LinterProcess
from pytest_verel.engine.project_folder import checkout_of, member_of
from pytest_verel.engine.settings import read_settings
from pytest_verel.errors import SettingsError
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.secret_variables import SECRET_VARIABLES
from pytest_verel.system.environment_digest import tool_environment
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.process import scratch_folder
from pytest_verel.system.stale_bytecode import drop_stale_bytecode


@dataclass(frozen=True)
class StartingPoint:
    checkout: Checkout
    artifacts: Artifacts
    keyring: Keyring
    environ: Mapping[str, str]
    scratch: Path
    linters: LinterProcess


def prepare(session: PytestSession, rootdir: Path, resources: ExitStack) -> StartingPoint:
    """Until `resources` is closed, the environment holds no signing secret."""
    keyring = Keyring(dict(os.environ))
    secrets = {name: os.environ.pop(name) for name in SECRET_VARIABLES if name in os.environ}
    resources.callback(os.environ.update, secrets)
    chosen, home = session.options["verel_dir"], member_of(session) or rootdir
    artifacts = Artifacts.at(session.here / chosen if chosen else None, home)
    artifacts.clear()
    checkout, environ = checkout_of(home), dict(os.environ)
    scratch = resources.enter_context(scratch_folder())
    linters = LinterProcess(scratch, checkout.folder, tool_environment(environ, session.here))
    resources.callback(linters.close)
    if _expects_linters(checkout, session.options["verel_stage"]):
        linters.warm_up()
    drop_stale_bytecode(checkout.root, set(checkout.inputs()))
    return StartingPoint(checkout, artifacts, keyring, environ, scratch, linters)


def _expects_linters(checkout: Checkout, stage: str | None) -> bool:
    """A guess, since a conftest has yet to speak. A wrong one costs only time."""
    with suppress(SettingsError):
        policy = read_settings(checkout.upwards()).policy(stage)
        skipped = {name for name, role in dict(policy._roles).items() if role is Role.SKIPPED}
        graders = (grader for name, grader in BUILT_IN.items() if name not in skipped)
        return any(grader.beside_tests and policy.stage in grader.stages for grader in graders)
    return False
