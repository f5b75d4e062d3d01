"""What released versions wrote. Never regenerate these files: add a folder for a new version."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.projects import REPOSITORY

from pytest_verel import Report, Verdict, gate
from verel_hooks import api

RELEASED = sorted((REPOSITORY / "tests/receipts/released").iterdir())


@pytest.fixture(params=RELEASED, ids=lambda path: path.name)
def kept(request, folder):
    """The project as it was, with its artifacts, its history, and a verifier's keys."""
    folder.write(json.loads((request.param / "project.json").read_text()))
    shutil.copytree(request.param / "artifacts", folder / ".verel")
    shutil.copytree(request.param / "keys", Path(os.environ["XDG_CONFIG_HOME"], "verel"))
    return folder


def test_the_receipt_verifies_for_its_files_alone(kept):
    result = kept.verel("verify", "--require-public", "--stage=pre-merge")
    assert (
        result.status,
        "policy:  required tests, ruff, mypy; advisory bandit" in result.stdout,
    ) == (0, True)
    assert api.verify(repo=kept.write({"app.py": ""}).root)["differences"]["changed"] == ["app.py"]


def test_its_reports_load_and_their_run_receipts_hold(kept):
    reports = map(
        Report.model_validate, json.loads((kept / ".verel/report.json").read_text())["reports"]
    )
    result = gate(reports, required={"tests", "ruff", "mypy", "bandit"})
    assert (result.verdict, result.complete) == (Verdict.WARN, True)


def test_it_can_be_attested_and_its_history_goes_on(kept):
    """The verdict is not asserted: today's stages may require graders that it did not have."""
    reports = api.attest(repo=kept.root)["reports"]
    assert [report["name"] for report in reports] == ["tests", "ruff", "mypy", "bandit"]
    answer = api.log(kept.root)
    assert (answer["intact"], [entry["flaw"] for entry in answer["entries"]]) == (True, [None] * 3)


def test_its_revocations_hold(kept):
    assert " revoked " in kept.verel("key", "list").stdout
