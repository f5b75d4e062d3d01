"""Set up the sandbox for `verel sandbox` and for `verel attest --sandbox`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from pytest_verel.engine.settings import Settings, read_settings
from pytest_verel.errors import SandboxError, VerelError
from pytest_verel.execution.sandbox import seccomp
from pytest_verel.execution.sandbox.running import Sandbox
from pytest_verel.execution.sandbox.settings import CONTAINER, DENYLIST, SANDBOX, SandboxSettings
from pytest_verel.memory.database import memory_file
from pytest_verel.receipts.secret_variables import without_secrets
from pytest_verel.system.inputs import Checkout
from verel_hooks.gate.environment import check_can_run_tests, with_project_python
from verel_hooks.project.locate import project_at
from verel_hooks.project.results import Result

#: A suite needs more than one check does.
_FOR_A_SUITE: dict[str, Any] = {"seconds": 3600, "memory": 8192, "processes": 2048, "output": 256}
#: The project is read-only, and these would be written into it.
_ELSEWHERE = {
    "COVERAGE_FILE": "/tmp/.coverage",  # nosec B108
    "HYPOTHESIS_STORAGE_DIRECTORY": "/tmp/.hypothesis",  # nosec B108
}


class SandboxResult(Result):
    sandbox: str
    status: int | None
    limit: str | None
    ending: str
    stdout: str
    stderr: str
    profile: str | None


def run_command(
    repo: Path, command: Sequence[str], learn: bool, echo: IO[bytes] | None
) -> SandboxResult:
    if not command:
        raise VerelError("give a command after --")
    project = project_at(repo)
    table = read_settings(project.upwards()).policy(None)._tables.get(SANDBOX, {})
    terms = SandboxSettings(**table)
    if learn:
        terms = replace(terms, seccomp=DENYLIST)
    environ = with_project_python(project, without_secrets(os.environ))
    sandbox, profile = Sandbox.around(project, terms, environ), None
    if learn:
        finished, calls = sandbox.learn(command, echo=echo)
        if finished.status == 0:
            seccomp.write_profile(profile := project.folder / terms.syscalls, calls)
    else:
        finished = sandbox.run(command, echo=echo)
    return {
        "sandbox": str(sandbox),
        "status": finished.status,
        "limit": finished.limit,
        "ending": str(finished),
        "stdout": finished.stdout,
        "stderr": finished.stderr,
        "profile": str(profile) if profile else None,
    }


def for_the_gate(checkout: Checkout, accepted: Settings, stage: str | None) -> Sandbox:
    """Build the sandbox from the base's settings, so that a change cannot widen its own.

    The gate starts processes, which only the denylist allows. There is no opting out.
    """
    table = accepted.policy(stage)._tables.get(SANDBOX, {})
    limits = {name: max(table.get(name, 0), least) for name, least in _FOR_A_SUITE.items()}
    fixed = {"isolation": CONTAINER, "seccomp": DENYLIST, "env": _ELSEWHERE | table.get("env", {})}
    terms = SandboxSettings(**table | limits | fixed)
    environ = with_project_python(checkout, without_secrets(os.environ))
    check_can_run_tests(environ)
    sandbox = Sandbox.around(checkout, terms, environ, gating=True)
    if not sandbox.bwrap:
        raise SandboxError("there is no sandbox within the sandbox")
    if not checkout.repository:
        return sandbox
    # Failure memory has a say in the verdict, but this run must not rewrite it.
    (memory := memory_file(checkout)).parent.mkdir(exist_ok=True)
    lent = {memory: memory.read_bytes() if memory.is_file() else b""}
    return replace(sandbox, view=replace(sandbox.view, lent=lent))
