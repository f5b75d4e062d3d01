"""Clear the way before any of the project's code runs.

It imports little, so that the helper process can start up while the session imports the rest.
"""

import errno
import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from pytest_verel.bus.policy import Role
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.project_folder import checkout_of, member_of, rootdir_of
from pytest_verel.engine.settings import read_settings
from pytest_verel.engine.tool_process import ToolProcess
from pytest_verel.errors import SettingsError, VerelError
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.receipts.keyring import SECRET_VARIABLES, Keyring
from pytest_verel.system.environment import tool_environment
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import redacted
from pytest_verel.system.process import scratch_folder
from pytest_verel.system.stale_bytecode import drop_stale_bytecode

#: Tells a pytest that the tests start which project is being gated around it.
_OUTER_RUN = "VEREL_OUTER_RUN"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_STATIC = ("ruff", "mypy", "bandit")


@dataclass(frozen=True)
class StartingPoint:
    parser: pytest.Parser
    checkout: Checkout
    artifacts: Artifacts
    keyring: Keyring
    environ: Mapping[str, str]
    scratch: Path
    helper: ToolProcess
    #: Closing it ends the helper, and removes the scratch folder.
    resources: ExitStack


def prepare(config: pytest.Config, parser: pytest.Parser) -> StartingPoint | None:
    """Returns None inside another gate."""
    rootdir, here = rootdir_of(config), config.invocation_params.dir
    if _is_nested(config, rootdir):
        return None
    keyring = Keyring(dict(os.environ))
    config.add_cleanup(veil(rootdir).close)
    with as_usage_error(), ExitStack() as resources:
        chosen = config.known_args_namespace.verel_dir
        home = member_of(config) or rootdir
        artifacts = Artifacts.at(here / chosen if chosen else None, home)
        artifacts.clear()
        checkout, environ = checkout_of(home), dict(os.environ)
        scratch = resources.enter_context(scratch_folder())
        helper = ToolProcess(scratch, checkout.folder, tool_environment(environ, here))
        resources.callback(helper.close)
        if _expects_tools(config, checkout):
            helper.warm_up()
        drop_stale_bytecode(checkout.root, set(checkout.inputs()))
        return StartingPoint(
            parser, checkout, artifacts, keyring, environ, scratch, helper, resources.pop_all()
        )


def _expects_tools(config: pytest.Config, checkout: Checkout) -> bool:
    """A guess, since a conftest has yet to speak. A wrong one costs only time."""
    with suppress(SettingsError):
        policy = read_settings(checkout.upwards()).policy(config.known_args_namespace.verel_stage)
        are_skipped = all(dict(policy._roles).get(name) is Role.SKIPPED for name in _STATIC)
        return not are_skipped and policy.stage != Stage.POST_MERGE
    return False


@contextmanager
def out_of_the_collectors_way(resources: ExitStack) -> Iterator[None]:
    """Our imports double the live objects, and every full collection would walk them all."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        resources.callback(gc.unfreeze)


def veil(rootdir: Path) -> ExitStack:
    """Until it is closed, the environment holds no signing secret, and names this run."""
    stack = ExitStack()
    patch = stack.enter_context(pytest.MonkeyPatch.context())
    patch.setenv(_OUTER_RUN, str(rootdir))
    for name in SECRET_VARIABLES:
        patch.delenv(name, raising=False)
    return stack


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except VerelError as error:
        raise pytest.UsageError(redacted(f"verel: {error}", os.environ)) from None
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise pytest.UsageError(
            f"verel: the disk is full, so there is no verdict: {error}"
        ) from None


def _is_nested(config: pytest.Config, rootdir: Path) -> bool:
    """Whether a gate's tests started this pytest, on the same project or with its options."""
    outer = os.environ.get(_OUTER_RUN)
    if outer is None:
        return False
    own = [*map(str, config.invocation_params.args), *config.getini("addopts")]
    implying = ("--verel-stage", "--verel-mutate", "--verel-spec", "--verel-sight")
    asks = any(argument == "--verel" or argument.startswith(implying) for argument in own)
    return outer == str(rootdir) or not asks
