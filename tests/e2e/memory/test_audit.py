"""Erasing and auditing, from the command line and in the gate."""

import json
import shutil
import sqlite3
from contextlib import closing

from support.remembering import texts

from verel_hooks import api


def test_the_commands_from_a_claim_to_an_erasure_and_its_receipt(project, tmp_path):
    def run(*arguments):
        return project.verel("memory", *arguments)

    assert run("remember", "--", "alice", "phone", "-555 0100").stdout.startswith("stored: ")
    assert run("remember", "bob", "manager", "Alice").status == 0
    run("remember", "bob", "city", "Köln")
    assert (
        "K\\xf6ln"
        in project.verel("memory", "history", "bob", env={"PYTHONIOENCODING": "ascii"}).stdout
    )
    assert "- [candidate, belief 0.67, " in run("recall", "phone").stdout
    assert (run("forget", "alice", "age").status, run("erase", "alice").status) == (1, 2)
    shutil.copy(file := project / ".git/verel/memory.sqlite3", tmp_path / "backup")

    erased = json.loads(run("erase", "alice", "--yes", "--json").stdout)
    assert (erased["erased"], [r["subject"] for r in erased["mentions"]]) == (1, ["bob"])
    assert run("audit", "--receipt", erased["receipt_file"]).stdout.startswith("intact: 2 records")
    assert texts(json.loads(run("export").stdout)) == ["Alice", "Köln"]
    shutil.copy(tmp_path / "backup", file)
    audit = run("audit", "--receipt", erased["receipt_file"])
    assert (audit.status, "put back to before it" in audit.stdout) == (1, True)


def test_the_gate_never_sets_a_file_with_records_aside(project):
    (memory := api.memory(project.root)).remember("a", "is", "kept")
    with closing(sqlite3.connect(project / ".git/verel/memory.sqlite3")) as database:
        database.execute("DROP TABLE events")
    assert "holds records too" in project.gate().summary
    assert texts(memory.export()) == ["kept"]
