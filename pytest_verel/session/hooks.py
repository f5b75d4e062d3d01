"""Find who implements the `pytest_verel_` hooks."""

import inspect
from typing import Any

import pytest


def names_in(holder: object) -> list[str]:
    return [name for name in dir(holder) if name.startswith("pytest_verel_")]


def implementations(config: pytest.Config) -> dict[str, list[Any]]:
    hooks = config.pluginmanager.hook
    found = {name: getattr(hooks, name).get_hookimpls() for name in names_in(hooks)}
    return {name: each for name, each in found.items() if each}


def files(config: pytest.Config) -> list[str]:
    return sorted({file_of(one) for each in implementations(config).values() for one in each})


def file_of(implementation: Any) -> str:
    return inspect.getfile(inspect.unwrap(implementation.function))
