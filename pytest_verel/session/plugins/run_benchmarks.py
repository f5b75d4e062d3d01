"""The plugin of a pytest that runs only the tests that measure."""

import json
import os
from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_verel.messages.child_options import METRICS_FILE, switch_off
from pytest_verel.session.perf_fixture import RECORDED, Meter

pytest_plugins = ["pytest_verel.session.plugins.overrule_deselection"]


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    switch_off(config.option)
    if hasattr(config.option, "benchmark_enable"):
        vars(config.option).update(benchmark_enable=True, benchmark_skip=False)
        vars(config.option).update(benchmark_autosave=None, benchmark_json=None)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> Generator[None]:
    """Keep the tests that measure, even if the project's settings deselect them."""
    wanted = json.loads(Path(os.environ[METRICS_FILE]).read_bytes())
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
    recorded = session.config.stash.get(RECORDED, {})
    Path(os.environ[METRICS_FILE]).write_text(json.dumps(recorded), encoding="ascii")
