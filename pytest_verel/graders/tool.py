"""Running a tool that is installed beside us."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from subprocess import CompletedProcess
from typing import TypeVar

from pydantic import TypeAdapter

from pytest_verel.bus.models import Suite
from pytest_verel.errors import ToolError, ToolMissingError
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import last_lines
from pytest_verel.system.process import describe_exit

#: From a path as a tool printed it to that of reports. None if it is not in the checkout.
Locate = Callable[[str], str | None]
_Shape = TypeVar("_Shape")
#: Characters of file names per command. Windows allows 32,767 for all of it.
_LONGEST_FILE_LIST = 24_000


@dataclass(frozen=True)
class Tool:
    name: str
    #: The extra of ours that installs it, unless it is always installed.
    extra: str | None = None

    @property
    def version(self) -> str:
        try:
            return metadata.version(self.name)
        except metadata.PackageNotFoundError:
            raise self.missing() from None

    def run(
        self,
        workspace: Workspace,
        arguments: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] = {},
    ) -> CompletedProcess[str]:
        # Without -P, a project file named after the tool would run in its place, and exit 0.
        command = [sys.executable, "-P", "-m", self.name, *arguments]
        finished = workspace.run(command, cwd=cwd, env=env)
        if finished.stderr.strip().endswith(f": No module named {self.name}"):
            raise self.missing()
        return finished

    def suite(self, arguments: Sequence[str], files: Mapping[str, str]) -> Suite:
        return Suite(
            tool=self.name, version=self.version, arguments=[*arguments], files=dict(files)
        )

    def missing(self) -> ToolError:
        extra = f", or install pytest-verel with its `{self.extra}` extra" if self.extra else ""
        return ToolMissingError(
            f"{self.name} is not installed: run `pip install {self.name}`{extra}"
        )


def no_result(status: int, output: str) -> ToolError:
    """For a run that crashed, or whose output cannot be read."""
    words = last_lines(output)
    said = f":\n{words}" if words else ""
    return ToolError(f"it {describe_exit(status)} and gave no readable result{said}")


def from_json(shape: type[_Shape], text: str) -> _Shape | None:
    """None unless the text is JSON of that shape."""
    with suppress(ValueError, RecursionError):
        # pydantic's own parser refuses the surrogates of an undecodable file name.
        return TypeAdapter(shape).validate_python(json.loads(text))
    return None


def batches(paths: Sequence[str]) -> Iterator[list[str]]:
    """Split file names into lists that fit on a command line, spelt so that none is an option."""
    batch: list[str] = []
    length = 0
    for path in paths:
        if length + len(path) > _LONGEST_FILE_LIST:
            yield batch
            batch, length = [], 0
        batch.append(f"./{path}")
        length += len(path) + 3
    if batch:
        yield batch
