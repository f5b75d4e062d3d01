"""What released versions wrote. Never regenerate these files: add a folder for a new version."""

import json

import pytest
from support import FAIL, REPOSITORY

from verel_hooks import api

RELEASED = sorted((REPOSITORY / "tests/memory/released").iterdir())


@pytest.mark.parametrize("kept", RELEASED, ids=lambda path: path.name)
def test_its_memory_still_recalls_and_its_waivers_still_hold(folder, kept):
    folder.write(json.loads((kept / "project.json").read_text()))
    for name, place in {"memory.sqlite3": ".verel", "verel-waivers.toml": "."}.items():
        folder.write({f"{place}/{name}": (kept / name).read_bytes()})
    listed = {entry["path"]: entry["status"] for entry in api.failures(folder.root)["failures"]}
    assert listed == {"old.py": "open", "tests/test_app.py": "fixed"}
    assert "tests/test_app.py::" in api.memory(folder.root).recall("answer app")["text"]

    folder.write({"app.py": "ANSWER = 0\n", "tests/test_f.py": "def test_flaky():\n    assert 0\n"})
    result = folder.pytest("--verel-stage=pre-commit")

    assert (result.outcome, result.issues("regressions", "path")) == (
        FAIL,
        [("tests/test_app.py",)],
    )
    assert result.grader("waivers")["summary"] == "1 finding waived, 1 test in quarantine"
    assert result.grader("tests")["summary"] == "1 failed, 1 xfailed"
