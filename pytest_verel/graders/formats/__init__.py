"""The formats in which other tools report. Each reader is pure, and refuses what is not whole."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class TestResult:
    __test__ = False

    name: str
    outcome: Literal["passed", "failed", "skipped"]
    message: str = ""
    #: As the tool spells it.
    file: str | None = None
    line: int | None = None
