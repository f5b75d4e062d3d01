"""What released versions wrote. Never regenerate these files: add a folder for a new version."""

import json
import os
import shutil

import pytest
from support.projects import FAIL, REPOSITORY
from support.remembering import fates, ok

from verel_hooks import api
from verel_hooks.servers.http import tokens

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


@pytest.mark.parametrize("kept", RELEASED, ids=lambda path: path.name)
def test_encrypting_and_decrypting_it_loses_nothing(folder, kept):
    def contents():
        memory = api.memory(folder.root)
        exported = ok(memory.export())
        records = [record | {"reachability": None} for record in exported["records"]]
        return records, exported["journal"], memory.audit(), api.failures(folder.root)

    folder.write(json.loads((kept / "project.json").read_text()))
    folder.write({".verel/memory.sqlite3": (kept / "memory.sqlite3").read_bytes()})
    before, memory = contents(), api.memory(folder.root)
    for migrate in (memory.encrypt, memory.decrypt):
        assert (ok(migrate())["changed"], contents()) == (True, before)


@pytest.mark.parametrize("encrypted", [False, True], ids=["plain", "encrypted"])
@pytest.mark.parametrize("kept", RELEASED[1:], ids=lambda path: path.name)
def test_its_records_skills_and_tokens_still_hold(folder, kept, encrypted):
    shutil.copytree(kept / "skills", folder / ".verel/skills")
    shutil.copy(kept / "memory.sqlite3", folder / ".verel")
    shutil.copytree(kept / "config", os.environ["XDG_CONFIG_HOME"], dirs_exist_ok=True)
    memory, skills = api.memory(folder.root), api.skills(folder.root)
    if encrypted:
        ok(memory.encrypt())
    assert (b"cookies" in (folder / ".verel/memory.sqlite3").read_bytes()) is not encrypted

    assert memory.audit(receipt=kept / "erasure.json")["problems"] == []
    assert fates(memory.history("auth")) == [
        ("cookies", "superseded"),
        ("JWT", "live"),
        ("none", "flagged"),
    ]
    assert [record["trust"] for record in memory.recall("JWT")["records"]] == ["verified"]
    assert memory.remember("auth", "uses", "other")["outcome"] == "flagged"
    assert skills.show("double")["skill"]["trust"] == "verified"
    assert skills.import_("double", registry=kept / "registry")["error"] is None
    assert [(grant.name, grant.write) for grant in tokens.grants()] == [("laptop", True)]
