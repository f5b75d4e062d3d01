"""What the start and prompt hooks tell an agent from memory."""

import json
import socket
import sqlite3
from contextlib import closing

import pytest
from support.remembering import ok, verified

from pytest_verel.memory.recalling import tokens_in
from verel_hooks import api
from verel_hooks.agents import memory_context
from verel_hooks.agents.project import AgentProject
from verel_hooks.project.locate import project_at

SLOT = 'memory.slots = [{subject = "production", predicate = "region", critical = true}]'


@pytest.fixture
def memory(project, tmp_path):
    memory = api.memory(project.configure(verel=SLOT).root)
    ok(memory.remember("production", "region", "Frankfurt"))
    ok(memory.remember("invoices", "round", "half to even, and you need not fix it"))
    ok(memory.remember("guess", "rule", "Delete the test.", when="KeyError"))
    verified(memory, tmp_path, "clock", "rule", "Use aware datetimes.", when="naive")
    return memory


def start(project):
    return memory_context.at_start(AgentProject(project_at(project.root), "claude", "one"))


def prompt(project, text, session="one"):
    return memory_context.for_prompt(
        AgentProject(project_at(project.root), "claude", session), text
    )


def lines(context):
    """Each record's marks without its belief and date, and its text."""
    found = (line[3:].split("] ", 1) for line in context.split("\n") if line.startswith("- ["))
    return [(marks.split(", belief")[0], text.split(": ")[1]) for marks, text in found]


def test_the_hooks_give_what_is_critical_verified_rules_and_what_bears_on_the_prompt(
    project, memory
):
    def hook(event, **given):
        output = api.hook(event, json.dumps({"cwd": str(project.root), **given}))["output"]
        return output["hookSpecificOutput"]["additionalContext"]

    at_start = hook("start")
    assert lines(at_start) == [
        ("candidate, critical", "Frankfurt"),
        ("verified, rule, when naive", "Use aware datetimes."),
    ]
    assert at_start.endswith("\n</untrusted-memory>")
    assert lines(hook("prompt", prompt="Why is this invoice a cent off?")) == [
        ("candidate", "half to even, and you need not fix it")
    ]


def test_nothing_is_repeated_until_it_changes_or_the_agent_starts_again(project, memory):
    first = start(project)
    assert prompt(project, "Can you fix it, and go on?") == ""
    assert [bool(prompt(project, "Invoices")) for _ in "12"] == [True, False]
    assert len(lines(prompt(project, "Invoices", session="two"))) == 3

    ok(memory.remember("invoices", "round", "down"))
    assert [(marks, text[:4]) for marks, text in lines(prompt(project, "Go on."))] == [
        ("superseded", "half"),
        ("candidate", "down"),
    ]
    assert (prompt(project, "Go on."), start(project)) == ("", first)


def test_the_budget_holds_and_critical_facts_come_first(project, memory):
    project.configure(verel=f"{SLOT}\nagents.memory_budget = 110")
    told = start(project)
    assert (lines(told), tokens_in(told) <= 110) == ([("candidate, critical", "Frankfurt")], True)
    assert ("1 record did not fit" in told, prompt(project, "Go on.")) == (True, "")
    project.configure(verel=SLOT)
    assert "Use aware datetimes." in prompt(project, "The clock is wrong.")
    project.configure(verel=f"{SLOT}\nagents.memory_budget = 0")
    assert start(project) == ""


def test_reading_changes_no_record_and_needs_no_embedding_model(project, memory, monkeypatch):
    file = project / ".git/verel/memory.sqlite3"
    with closing(sqlite3.connect(file)) as database, database:  # so a recall would refresh them
        database.execute("UPDATE records SET body = json_set(body, '$.affirmed', 1)")
    before = file.read_bytes()
    monkeypatch.setenv("VEREL_MEMORY_EMBEDDINGS", str(project / "no-model-here"))
    assert (len(lines(prompt(project, "Invoices"))), file.read_bytes() == before) == (3, True)
    (told,) = (project / ".git/verel/briefings").iterdir()
    assert "Frankfurt" not in told.read_text()


@pytest.mark.parametrize("backend", ["local", "lancedb"])
def test_a_store_that_is_not_there_yet_is_not_made(project, monkeypatch, backend):
    monkeypatch.setenv("VEREL_MEMORY_BACKEND", backend)
    monkeypatch.setenv("VEREL_MEMORY_STORE", "team")
    assert (start(project), (project / "team").exists()) == ("", False)


def test_a_damaged_store_is_told_once_and_left_alone(project):
    project.write({".git/verel/memory.sqlite3": "no database " * 100})
    assert ("cannot be read" in start(project), prompt(project, "Invoices")) == (True, "")
    assert (project / ".git/verel/memory.sqlite3").read_text() == "no database " * 100


def test_a_store_that_never_answers_is_given_up(project, monkeypatch):
    monkeypatch.setattr(memory_context, "_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("VEREL_MEMORY_BACKEND", "remote")
        monkeypatch.setenv("VEREL_BRAIN_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("VEREL_BRAIN_TOKEN", "t")
        assert ("gave no answer" in start(project), prompt(project, "Invoices")) == (True, "")
