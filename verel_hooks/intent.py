"""`spec`, `invariants` and `review` by themselves: no tests run, and nothing is signed.

The project's code runs only in the sandbox, so they need no pytest session around them.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pytest_verel.bus.gate import Rules
from pytest_verel.bus.unverified import left_work_undone
from pytest_verel.bus.vocabulary import Stage, Status
from pytest_verel.errors import SettingsError, VerelError
from pytest_verel.graders.builtin import BUILT_IN
from pytest_verel.graders.commission import Commission
from pytest_verel.outputs.artifacts import Artifacts
from pytest_verel.receipts.keyring import without_secrets
from pytest_verel.session.assignment import Assignment
from pytest_verel.session.baseline import Baseline
from pytest_verel.session.grading import grade
from pytest_verel.session.intent import parts_of
from pytest_verel.session.settings import read_settings
from pytest_verel.system import pytest_settings, source
from pytest_verel.system.change import find_change
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.llm import Chat
from pytest_verel.system.process import scratch_folder
from pytest_verel.system.tickets import Ticket
from verel_hooks.projects import project_at
from verel_hooks.results import as_result


@dataclass(frozen=True)
class Request:
    grader: str
    repo: Path
    base: str | None = None
    chat: Chat | None = None
    ticket: Callable[[], Ticket | None] = lambda: None
    rules: Sequence[str] | None = None
    focus: str = ""
    save: bool = False
    watch: Callable[[], None] = lambda: None


def examine(request: Request) -> dict[str, Any]:
    """The grader's report, as in `report.json`, with each claim's standing."""
    return {"verdict": "fail"} | as_result(request.grader, lambda: _examine(request))


def commission_for(project: Checkout, request: Request) -> Commission:
    policy = read_settings(project.upwards()).policy(Stage.PRE_MERGE.value)
    return Commission(
        policy._tables,
        dict(os.environ),
        Artifacts.at(None, project.folder).drafts,
        {request.grader: request.chat},
        request.ticket,
        request.rules,
        request.focus,
        request.save,
        _import_roots(project.folder),
        request.watch,
    )


def _examine(request: Request) -> dict[str, Any]:
    if isinstance(request.rules, str):
        raise SettingsError("`rules` takes a list of rules, and not one string")
    project = project_at(request.repo)
    policy = read_settings(project.upwards()).policy(Stage.PRE_MERGE.value)
    Artifacts.at(None, project.folder).create()  # so that git ignores the drafts
    parts, claims = parts_of(request.grader, commission_for(project, request))
    inputs = frozenset(path for path in project.inputs() if os.path.lexists(project.root / path))
    change = find_change(project, inputs, request.base or policy.base)
    with scratch_folder() as scratch:
        environ, cache = without_secrets(os.environ), scratch / "cache"
        assignment = Assignment(project, inputs, change, environ, policy.timeout, scratch, cache)
        adapter = replace(BUILT_IN[request.grader], **parts)
        report = grade(adapter, assignment, Baseline(assignment, scratch / "base"))
    if report.status is Status.ERRORED:
        cause = report.issues[0]
        raise VerelError("\n".join(filter(None, [cause.message, cause.detail])))
    shown = report.model_dump(mode="json", include={"name", "summary", "issues", "notes"})
    return shown | {
        "verdict": Rules().verdict(report).value,
        "complete": not left_work_undone(report),
        "claims": [
            {"claim": each.claim, "standing": each.standing.value, "account": each.account}
            for each in (claims.rulings if claims else ())
        ],
    }


def _import_roots(folder: Path) -> list[Path]:
    """pytest's `pythonpath`."""
    tables = (pytest_settings.read(n, source.read_text(folder / n)) for n in pytest_settings.FILES)
    present = zip(pytest_settings.FILES, tables, strict=True)
    table = next((t for name, t in present if t is not None and (folder / name).is_file()), None)
    paths = table.get("pythonpath", []) if isinstance(table, dict) else []
    return [
        folder / str(path) for path in (paths if isinstance(paths, list) else str(paths).split())
    ]
