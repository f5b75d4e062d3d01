"""What every grader of one run is given."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.graders.project import Workspace
from pytest_verel.system.change import Change
from pytest_verel.system.files import locked
from pytest_verel.system.git import without_repository
from pytest_verel.system.inputs import Checkout

#: Each would redirect or colour a tool's output, measure it, or start another gate.
_NOT_FOR_TOOLS = (
    *("RUFF_OUTPUT_", "MYPY_FORCE_COLOR", "FORCE_COLOR", "CLICOLOR_FORCE", "PYTHONWARNINGS"),
    *("COV_CORE_", "COVERAGE_PROCESS_", "PYTEST_ADDOPTS"),
)


@dataclass(frozen=True)
class Assignment:
    checkout: Checkout
    inputs: frozenset[str]
    change: Change
    environ: Mapping[str, str]
    timeout: float
    scratch: Path
    cache: Path

    @contextmanager
    def workspace(self, name: str) -> Iterator[Workspace]:
        scratch, spare_cache = self.scratch / name, self.scratch / f"{name}-cache"
        scratch.mkdir()
        spare_cache.mkdir()
        with ExitStack() as stack:
            cache = spare_cache  # for when the real one is read-only, or another run has it
            with suppress(OSError):
                (self.cache / name).mkdir(parents=True, exist_ok=True)
                free = stack.enter_context(locked(self.cache / name, wait=False))
                if free and os.access(self.cache / name, os.W_OK):
                    cache = self.cache / name
            yield Workspace(
                self.checkout,
                self.checkout,
                self.inputs,
                self.change.files,
                self.change.since,
                self.environ,
                scratch,
                cache,
                self.timeout,
            )


def tool_environment(environ: Mapping[str, str], cwd: Path) -> dict[str, str]:
    """The session's environment, fit for a tool that runs in some other folder."""
    kept = {
        name: value
        for name, value in without_repository(environ).items()
        if not name.startswith(_NOT_FOR_TOOLS)
    }
    for name in {"PYTHONPATH", "MYPYPATH"} & kept.keys():
        entries = filter(None, kept[name].split(os.pathsep))
        kept[name] = os.pathsep.join(str(cwd / entry) for entry in entries)
    return kept | {"PYTHONIOENCODING": "utf-8:surrogateescape"}
