"""One language's tests in a project, and how to run its program."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CompletedProcess
from typing import TypedDict

from pytest_verel.graders import external_programs
from pytest_verel.graders.workspace import timed_out
from pytest_verel.system import process


class NodeCall(TypedDict):
    """How a script in `package.json` starts Node."""

    program: str
    flags: list[str]
    cwd: str
    variables: dict[str, str]


@dataclass(frozen=True)
class LanguageSuite:
    name: str
    files: Sequence[str]
    arguments: Sequence[str]
    timeout: float
    #: By file.
    calls: Mapping[str, Sequence[NodeCall]] = field(default_factory=dict)

    def run(
        self, program: str, arguments: Sequence[str], cwd: Path, variables: Mapping[str, str] = {}
    ) -> CompletedProcess[str]:
        # Under another `node --test`, this would make it report to that one.
        environ = {name: text for name, text in os.environ.items() if name != "NODE_TEST_CONTEXT"}
        environ |= variables
        command = [external_programs.find(program, cwd, environ), *arguments]
        if not (finished := process.run(command, cwd=cwd, env=environ, timeout=self.timeout)):
            raise timed_out(self.timeout)
        return finished
