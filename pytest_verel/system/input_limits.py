"""How much input the gate takes. Each limit is far above real use, and checked before reading."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pytest_verel.errors import VerelError

MIB, GIB = 2**20, 2**30
MOST_INPUTS = 500_000
_IGNORE = "Have git ignore what is no part of the project, and stop tracking it."


@dataclass(frozen=True)
class Limit:
    size: int
    #: What it is the limit for, and what to do about it.
    subject: str
    remedy: str = ""

    def __str__(self) -> str:
        return _spell(self.size)

    def check(self, name: object, size: int) -> None:
        if size > self.size:
            excess = f"{name} holds {_spell(size)}, and the limit for {self.subject} is {self}."
            raise VerelError(f"{excess} {self.remedy}".strip())

    def read(self, file: Path) -> bytes:
        with file.open("rb") as opened:
            return self.read_from(opened, file)

    def read_from(self, file: IO[bytes], name: object) -> bytes:
        self.check(name, os.fstat(file.fileno()).st_size)
        file.seek(0)
        return file.read()


ALL_INPUTS = Limit(50 * GIB, "all inputs together", _IGNORE)
PYTHON_FILE = Limit(32 * MIB, "a Python file", _IGNORE)
SETTINGS = Limit(16 * MIB, "settings and waivers")
TOOL_OUTPUT = Limit(256 * MIB, "a tool's output", "Exclude generated code in its settings.")
RECEIPT = Limit(16 * MIB, "a receipt")
REPORT = Limit(512 * MIB, "a report")


def check_number_of_inputs(number: int) -> None:
    if number > MOST_INPUTS:
        raise VerelError(
            f"there are {number:,} inputs, and the limit is {MOST_INPUTS:,}. {_IGNORE}"
        )


def check_size_of_inputs(sizes: Mapping[str, int]) -> None:
    for path, size in sizes.items():
        if size > PYTHON_FILE.size and path.endswith((".py", ".pyi")):
            PYTHON_FILE.check(path, size)
    largest = max(sizes, key=sizes.__getitem__, default=None)
    ALL_INPUTS.check(f"the project, whose largest file is {largest},", sum(sizes.values()))


def _spell(size: int) -> str:
    return f"{size / GIB:.4g} GiB" if size >= GIB else f"{size / MIB:.4g} MiB"
