"""The hooks that conftest files and plugins can implement.

Each is asked of plugins and of the conftest files that pytest loads at start-up: those in the
rootdir, in `testpaths` and in `test*` folders. One in a deeper conftest is a usage error, since
it would silently vanish under pytest-xdist.

Mark an implementation `@pytest.hookimpl(optionalhook=True)`, so that the conftest still works
where pytest-verel is not installed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import pytest

if TYPE_CHECKING:
    from pytest_verel import Action, GateResult, Grader, Issue, Policy, Report, Severity
    from pytest_verel.memory.stores.protocol import Store


class Adjust(Protocol):
    def __call__(self, issue: Issue, *, severity: Severity | str, reason: str) -> None: ...


@pytest.hookspec
def pytest_verel_configure(config: pytest.Config, policy: Policy) -> None:
    """Shape the policy. `[tool.verel]` has been applied, and flags come afterwards."""


@pytest.hookspec
def pytest_verel_graders(config: pytest.Config) -> Iterable[Grader] | None:
    """Return graders to add. A name that is taken is an error."""


@pytest.hookspec
def pytest_verel_modify_reports(
    config: pytest.Config, reports: list[Report], adjust: Adjust
) -> None:
    """Change the severity of findings, by calling `adjust(issue, severity=..., reason=...)`.

    Each call is recorded in the report and the receipt. Editing `reports` fails the gate.
    """


@pytest.hookspec(firstresult=True)
def pytest_verel_triage(
    config: pytest.Config, phase: str, exception: Sequence[str]
) -> Action | str | None:
    """Say what a failed test calls for, or return None. It changes the advice, not the verdict.

    `exception` names the class and then its bases, each as `top-level package.Class`.
    """


@pytest.hookspec(firstresult=True)
def pytest_verel_chat(
    config: pytest.Config, grader: str
) -> Callable[[Sequence[Mapping[str, str]]], str] | None:
    """Return the model for that grader, or None for the configured one.

    It is given messages with a `role` and a `content`, and returns the reply. Several threads may
    call it at once.
    """


@pytest.hookspec(firstresult=True)
def pytest_verel_memory_store(config: pytest.Config) -> Store | None:
    """Return the store in which the gate looks for verified rules, or None for the configured one.

    Make one with `pytest_verel.open_store` or `Mem0Store`. It is asked only when something fails.
    """


@pytest.hookspec
def pytest_verel_verdict(config: pytest.Config, result: GateResult) -> None:
    """Learn the verdict. `result` is a copy, and the verdict is final."""


@pytest.hookspec
def pytest_verel_receipt(config: pytest.Config, path: Path) -> None:
    """Learn that the receipt has been written, with the other artifacts beside it."""
