"""Clear the way before any of the project's code runs.

It imports little, so that the linters' process can start up while the session imports the rest.
"""

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.bus.policy import Policy, Role
from pytest_verel.bus.vocabulary import Stage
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
from pytest_verel.system.hook_context import HookContext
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
    #: The folder for the records of test selection, if this run keeps one.
    records: Path | None
    started_ns: int


def prepare(session: PytestSession, rootdir: Path, resources: ExitStack) -> StartingPoint:
    """Until `resources` is closed, the environment holds no signing secret."""
    started_ns, keyring = time.time_ns(), Keyring(dict(os.environ))
    secrets = {name: os.environ.pop(name) for name in SECRET_VARIABLES if name in os.environ}
    resources.callback(os.environ.update, secrets)
    chosen, home = session.options["verel_dir"], member_of(session) or rootdir
    artifacts = Artifacts.at(session.here / chosen if chosen else None, home)
    artifacts.clear()
    checkout, environ = checkout_of(home), dict(os.environ)
    scratch = resources.enter_context(scratch_folder())
    linters = LinterProcess(scratch, checkout.folder, tool_environment(environ, session.here))
    resources.callback(linters.close)
    policy = _likely_policy(checkout, session.options["verel_stage"])
    if policy and _expects_linters(policy):
        linters.warm_up()
    drop_stale_bytecode(checkout.root, set(checkout.inputs()))
    records = _records(session, checkout, policy) if policy else None
    return StartingPoint(
        checkout, artifacts, keyring, environ, scratch, linters, records, started_ns
    )


def _likely_policy(checkout: Checkout, stage: str | None) -> Policy | None:
    """A guess, since a conftest has yet to speak. A wrong one costs only time."""
    with suppress(SettingsError):
        return read_settings(checkout.upwards()).policy(stage)
    return None


def _expects_linters(policy: Policy) -> bool:
    skipped = {name for name, role in dict(policy._roles).items() if role is Role.SKIPPED}
    graders = (grader for name, grader in BUILT_IN.items() if name not in skipped)
    return any(grader.beside_tests and policy.stage in grader.stages for grader in graders)


def _records(session: PytestSession, checkout: Checkout, policy: Policy) -> Path | None:
    """`pre-merge` refreshes a record that is there. Code that nobody wrote leaves none."""
    options = session.options
    is_asked = options["verel_affected"] or policy.affected
    if (
        policy.stage == Stage.POST_MERGE
        or options["verel_supervised"]
        or "VEREL_CONFINED" in os.environ
    ):
        return None
    if not (is_asked or policy.stage == Stage.PRE_MERGE):
        return None
    hook = options["verel_hook_context"] and HookContext.read(options["verel_hook_context"])
    folder = Path(hook.records) if hook and hook.records else checkout.records_folder()
    return folder if is_asked or folder.is_dir() else None
