"""The `verel_perf` fixture."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

RECORDED = pytest.StashKey[dict[str, list[float]]]()


class Meter:
    """`verel_perf("name", value)` records a metric, and `with verel_perf.timer("name")` seconds."""

    def __init__(self, config: pytest.Config) -> None:
        self._recorded = config.stash.setdefault(RECORDED, {})

    def __call__(self, name: str, value: float) -> None:
        if isinstance(value, bool | str) or not math.isfinite(value):
            raise ValueError(f"the metric {name!r} must be a finite number, not {value!r}")
        self._recorded.setdefault(name, []).append(float(value))

    @contextmanager
    def timer(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self(name, time.perf_counter() - started)
