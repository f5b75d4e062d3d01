"""What we need to know of the project's interpreter, which may be this one."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pytest_verel.errors import ToolError
from pytest_verel.messages.text import last_lines
from pytest_verel.system import interpreter_facts, process
from pytest_verel.system.interpreters import project_python, safe_python

_PATIENCE_SECONDS = 60
_RUN_SCRIPT = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"
#: Of the variables, only these bear on the answer.
_ASKED_WITH = ("PYTHON", "LD_", "DYLD_", "HOME", "PATH", "SYSTEMROOT", "APPDATA", "VEREL_CONFINED")


@dataclass(frozen=True)
class Interpreter:
    executable: str
    prefix: str
    base_prefix: str
    #: `sys.version`, and its short form, such as 3.12.1.
    build: str
    version: str
    version_info: Sequence[Any]
    path: Sequence[str]
    site_folders: Sequence[str]

    @property
    def is_ours(self) -> bool:
        return os.path.realpath(self.prefix) == os.path.realpath(sys.prefix)

    def has(self, module: str) -> bool:
        """Whether it can import this top-level module. A bare folder of that name is none."""
        spec = find_spec(module) if self.is_ours else PathFinder.find_spec(module, self.path)
        return bool(spec and spec.origin)

    def version_of(self, package: str) -> str | None:
        from importlib import metadata

        return next(
            (d.version for d in metadata.distributions(name=package, path=[*self.path])), None
        )


def our_interpreter() -> Interpreter:
    facts: dict[str, Any] = interpreter_facts.facts()
    return Interpreter(**facts)


def project_interpreter(environ: Mapping[str, str] = os.environ) -> Interpreter:
    """In a process of the engine, `os.environ` names it. A command must pass its own variables."""
    if (python := project_python(environ)) == sys.executable:
        return our_interpreter()
    return _described(python, frozenset(v for v in environ.items() if v[0].startswith(_ASKED_WITH)))


def forget_interpreters() -> None:
    """A server outlives the environments that it has seen."""
    _described.cache_clear()


@cache
def _described(python: str, variables: frozenset[tuple[str, str]]) -> Interpreter:
    command = [*safe_python(python), "-c", _RUN_SCRIPT, interpreter_facts.__file__]
    done = process.run(command, cwd=Path(), env=dict(variables), timeout=_PATIENCE_SECONDS)
    try:
        return Interpreter(**json.loads(done.stdout.rstrip().rpartition("\n")[2] if done else ""))
    except (ValueError, TypeError):
        said = last_lines(done.stderr, 3) if done else "it gave no answer"
        raise ToolError(f"{python} is no working Python 3: {said}".removesuffix(": ")) from None
