"""List a project's remembered failures, as seen from its current branch."""

from pathlib import Path
from typing import Any

from pytest_verel.memory.database import memory_file, transaction
from pytest_verel.memory.failure_history import TESTS, FailureHistory
from pytest_verel.memory.git_ancestry import GitAncestry
from pytest_verel.messages.text import timestamp
from verel_hooks.project.locate import project_at
from verel_hooks.project.result_entries import FailureJson
from verel_hooks.project.results import FailuresResult


def failures(repo: Path) -> FailuresResult:
    project, rows = project_at(repo), []
    file = memory_file(project)
    if file.exists():
        lineage = GitAncestry(project.repository, inputs="")
        with transaction(file) as database:
            rows = list(FailureHistory(database, project.prefix, lineage).listing())
    return {"path": str(file), "failures": [_entry(row) for row in rows]}


def _entry(row: dict[str, Any]) -> FailureJson:
    fix = row["fix"]
    return {
        "status": row["status"],
        "grader": row["grader"],
        "rule": row["rule"],
        "path": row["path"],
        "message": row["message"],
        "times": row["times"],
        "test": row["key"] if row["grader"] == TESTS else None,
        "first_seen": timestamp(row["first_seen"]),
        "last_seen": timestamp(row["last_seen"]),
        "fixed_on": fix and timestamp(fix.time),
        "fixed_after": fix and fix.head,
    }
