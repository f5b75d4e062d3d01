"""Starting another pytest the way this one was started, but in a copy of the project."""

import os
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pytest

from pytest_verel.system.copies import led_into
from pytest_verel.system.environment import MEASURING
from pytest_verel.system.git import without_repository
from pytest_verel.system.process import Child
from pytest_verel.system.redirect import Moves
from pytest_verel.system.strays import no_strays

LOG = "log"
#: Another gate, a debugger, and reports that would replace the session's own.
_OFF: dict[str, object] = {
    **dict.fromkeys(["verel", "usepdb", "trace", "json_report", "lf", "stepwise"], False),
    **dict.fromkeys(["xmlpath", "log_file", "debug", "htmlpath", "report_log", "pastebin"], None),
    "cov_source": [],
    "maxfail": 0,
}
_NO_WORKERS: dict[str, object] = {"numprocesses": 0, "dist": "no", "tx": []}


@dataclass(frozen=True)
class Invocation:
    arguments: Sequence[str]
    cwd: Path
    environ: Mapping[str, str]
    #: As with `python -m pytest`, and unlike `pytest`.
    cwd_is_importable: bool

    @classmethod
    def of(cls, config: pytest.Config, environ: Mapping[str, str]) -> "Invocation":
        here = config.invocation_params.dir
        return cls(
            [str(argument) for argument in config.invocation_params.args],
            here.resolve(),
            {k: v for k, v in without_repository(environ).items() if not k.startswith(MEASURING)},
            cwd_is_importable=bool({"", str(here)} & set(sys.path)),
        )

    def moved(self, original: Path, table: Mapping[str, str], scratch: Path) -> "Invocation":
        """With every path and import that leads into `original` led where `table` says."""
        moves = Moves(dict(table))

        def move(text: str) -> str:
            flag, equals, value = text.partition("=") if text[:1] == "-" else ("", "", text)
            is_list = os.pathsep in value.replace("::", "")
            is_path = value.startswith(str(original)) and not is_list
            return flag + equals + moves(value) if is_path else text

        cwd = Path(move(str(self.cwd)))
        cwd.mkdir(parents=True, exist_ok=True)
        environ = led_into(table, {k: move(v) for k, v in self.environ.items()}, scratch)
        return replace(self, arguments=[*map(move, self.arguments)], cwd=cwd, environ=environ)

    @contextmanager
    def started(self, arguments: Sequence[str], folder: Path, **variables: str) -> Iterator[Child]:
        """Its output goes to a log in `folder`. Nothing that it starts outlives the block."""
        python = [sys.executable, *([] if self.cwd_is_importable else ["-P"])]
        command = [*python, "-m", "pytest", *arguments, *self.arguments]
        with no_strays(str(folder)) as marked, (folder / LOG).open("wb") as log:
            env = {**self.environ, **marked, **variables}
            with Child(command, cwd=self.cwd, env=env, stdout=log, stderr=log) as child:
                yield child


def switch_off(options: Any, *, keep_workers: bool = False) -> None:
    """In the other pytest, undo the options that belong to the real session alone."""
    off = _OFF if keep_workers else _OFF | _NO_WORKERS
    vars(options).update({name: off[name] for name in off.keys() & vars(options).keys()})


class Instructions:
    """What the other pytest is to do. It finds them in a folder that only we can write to."""

    def save(self, folder: Path) -> None:
        (folder / "order").write_bytes(pickle.dumps(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        instructions: Self = pickle.loads((folder / "order").read_bytes())  # nosec B301
        return instructions
