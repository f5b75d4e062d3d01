"""The start hook and the stop hook."""

import json

import pytest
from support.projects import APP, BROKEN_APP, TEST_APP, Project

from verel_hooks import api
from verel_hooks.gate.verdicts import FailureSet

SILENCE = ("pass", "")
#: The earlier code has no such file, so the hook need not run that code to see whose fault it is.
FAILING = {"tests/test_new.py": TEST_APP.replace("6", "5")}


def test_the_agent_is_sent_back_until_the_gate_passes_and_an_idle_turn_is_free(agent):
    assert agent.tell("start") == agent.stop() == SILENCE
    assert agent.gates_run == 0

    agent.project.write(FAILING)
    outcome, reason = agent.stop()
    assert outcome == "block"
    assert "- tests: tests/test_new.py:5 tests/test_new.py::test_double failed: assert 6" in reason
    (session,) = (agent.project / ".git/verel/agents").glob("*.json")
    assert session.stat().st_mode & 0o077 == 0

    agent.project.write({"tests/test_new.py": TEST_APP})
    assert agent.stop() == agent.stop() == SILENCE
    assert agent.gates_run == 2


def test_a_failure_that_was_fixed_by_an_undo_comes_back_with_that_fix(agent):
    agent.tell("start")
    said = []
    for app in (BROKEN_APP, APP, BROKEN_APP):
        agent.project.write({"app.py": app})
        said.append(agent.stop()[1])
    assert ["return x * 2" in each for each in said] == [False, False, True]


def test_committing_and_resuming_hide_nothing(agent):
    agent.project.configure().commit()
    agent.tell("start")
    agent.project.write({"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP.replace("6", "5")})
    agent.project.configure(verel="integrity.changes_need_waiver = true").commit()
    agent.tell("start", source="compact")

    outcome, reason = agent.stop()

    assert outcome == "block"
    assert "- integrity: " in reason


def test_without_a_start_it_measures_from_the_usual_base(agent):
    agent.project.git("checkout", "-b", "work")
    assert (agent.stop(), agent.gates_run) == (SILENCE, 0)

    agent.project.write(FAILING).commit()
    assert agent.stop()[0] == "block"


def test_the_person_takes_over_when_rounds_stop_making_progress(agent):
    def failing(number):
        tests = "".join(f"def test_{n}():\n    assert {n} >= {number}\n" for n in range(15))
        agent.project.write({"tests/test_new.py": tests})
        return agent.stop(stop_hook_active=True)

    agent.tell("start")
    assert "- and 4 more findings" in failing(14)[1]
    assert "no progress" not in failing(3)[1]
    outcome, reason = failing(3)
    assert (outcome, "tell the person plainly" in reason) == ("block", True)
    outcome, reason = failing(3)
    assert (outcome, "over to you" in reason, "test_2" in reason) == ("pass", True, True)
    outcome, reason = failing(3)
    assert (outcome, "have not passed" in reason) == ("pass", True)
    assert agent.gates_run == 2
    assert failing(2)[0] == "block"


def test_progress_is_fewer_failures_among_those_that_could_show():
    before = FailureSet({"tests": ["a", "b"]}, heard=["tests", "ruff"])

    assert FailureSet({"tests": ["a"]}, []).improves_on(before)
    assert FailureSet({"mutation": ["m", "n", "o"]}, []).improves_on(before)
    assert not FailureSet({"tests": ["a", "b"]}, []).improves_on(before)
    assert not FailureSet({"tests": ["c"]}, []).improves_on(before)
    assert not FailureSet({"ruff": ["r"]}, []).improves_on(before)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"pyproject.toml": "[tool.verel]\nstrikt = true\n"}, "strikt"),
        ({"conftest.py": "import os\nos._exit(0)\n"}, "no verdict"),
        (
            {"pyproject.toml": "[tool.verel.agents]\ntimeout = 0.1\n", "conftest.py": "while 1: 0"},
            "no verdict in 0.1 s",
        ),
    ],
)
def test_a_gate_that_cannot_run_blocks_but_not_for_ever(agent, files, cause):
    agent.tell("start")
    agent.project.write(files)

    answers = [agent.stop() for _ in range(3)]

    assert [outcome for outcome, _ in answers] == ["block", "block", "pass"]
    assert all(cause in reason for _, reason in answers)


@pytest.mark.parametrize("given", [b"", b"{", b"[]", b"\xff", b'{"cwd": 3}', b"[" * 10**5], ids=len)
def test_malformed_input_blocks_but_not_for_ever(agent, given):
    answers = [api.hook("stop", given) for _ in range(3)]

    assert [answer["outcome"] for answer in answers] == ["block", "block", "pass"]
    assert all("the hook's input" in answer["reason"] for answer in answers)
    assert api.hook("pre-tool", given)["outcome"] == "block"


def test_where_rounds_cannot_be_counted_it_blocks_once(agent):
    agent.project.write({"app.py": BROKEN_APP, ".git/verel/agents": "a file is in the way"})

    assert agent.stop(stop_hook_active=False)[0] == "block"
    outcome, reason = agent.stop(stop_hook_active=True)
    assert (outcome, "test_double" in reason) == ("pass", True)


def test_it_follows_the_agent_into_another_worktree_but_not_into_another_project(agent, tmp_path):
    def stop(cwd):
        payload = json.dumps({"session_id": "one", "cwd": str(cwd)})
        return api.hook("stop", payload, repo=agent.project.root)["outcome"]

    agent.tell("start")
    agent.project.git("worktree", "add", tmp_path / "other")
    Project(tmp_path / "other").write(FAILING)

    assert (stop(tmp_path / "other/tests"), stop(tmp_path)) == ("block", "pass")


def test_findings_are_plain_text_whatever_colours_the_project_asks_for(agent):
    agent.project.configure(pytest='addopts = "--color=yes"').commit()
    agent.project.write({"tests/test_new.py": "def test():\n    assert 'a b' == 'a c'"})

    _, reason = agent.stop()

    assert ("- a c" in reason, "x1b" in reason) == (True, False)
