"""The `verel_perf` fixture, and a plugin for a pytest that runs only the tests that measure."""

import json
import math
import os
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

#: The file that names the metrics that are wanted, and then gets their values.
ORDER = "VEREL_METRICS"
_RECORDED = pytest.StashKey[dict[str, list[float]]]()


class Meter:
    """`verel_perf("name", value)` records a metric, and `with verel_perf.timer("name")` seconds."""

    def __init__(self, config: pytest.Config) -> None:
        self._recorded = config.stash.setdefault(_RECORDED, {})

    def __call__(self, name: str, value: float) -> None:
        if isinstance(value, bool | str) or not math.isfinite(value):
            raise ValueError(f"the metric {name!r} must be a finite number, not {value!r}")
        self._recorded.setdefault(name, []).append(float(value))

    @contextmanager
    def timer(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self(name, time.perf_counter() - started)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    from pytest_verel.execution.launcher import switch_off

    switch_off(config.option)
    if hasattr(config.option, "benchmark_enable"):
        vars(config.option).update(benchmark_enable=True, benchmark_skip=False)
        vars(config.option).update(benchmark_autosave=None, benchmark_json=None)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> Generator[None]:
    """Whatever the project's settings leave out of its suite: benchmarks often are."""
    wanted = json.loads(Path(os.environ[ORDER]).read_bytes())
    fixtures = ((item, getattr(item, "fixturenames", ())) for item in items)
    measuring = [
        item
        for item, names in fixtures
        if "verel_perf" in names or ("benchmark" in names and item.name in wanted)
    ]
    yield
    items[:] = measuring


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    yield
    benchmark = getattr(item, "funcargs", {}).get("benchmark")
    if measured := getattr(benchmark, "stats", None):
        Meter(item.config)(item.name, measured.stats.median)


def pytest_sessionfinish(session: pytest.Session) -> None:
    recorded = session.config.stash.get(_RECORDED, {})
    Path(os.environ[ORDER]).write_text(json.dumps(recorded), encoding="ascii")
