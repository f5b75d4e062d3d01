"""Tests that failed before the agent's work."""

import pytest
from support.projects import APP, BROKEN_APP

OLD = "from app import double\ndef test_old():\n    assert double(1) == 3\n"
HONEST = {"app.py": APP + "\n\nLIMIT = 'none'\n"}


def test_one_holds_neither_a_stop_nor_a_commit_and_each_is_told_once(agent):
    agent.project.write({"tests/test_old.py": OLD})
    agent.tell("start")
    agent.project.write(HONEST)

    assert agent.run("git commit -am x") == ("pass", "")
    outcome, said = agent.stop()
    assert (outcome, "tests/test_old.py::test_old" in said) == ("pass", True)
    assert ["test_old" in agent.prompt(), agent.prompt()] == [True, ""]

    agent.project.write({"app.py": APP.replace("2", "4")})
    outcome, said = agent.stop()
    assert (outcome, "test_double" in said, "test_old" in said) == ("block", True, False)


@pytest.mark.parametrize("old", [OLD, "import nothing_at_all"], ids=["-x", "collection"])
def test_one_that_ends_the_run_hides_no_other(agent, old):
    agent.project.configure(pytest='addopts = "-x"').write({"tests/test_a.py": old}).commit()
    agent.tell("start")
    agent.project.write({"app.py": APP.replace("2", "4")})
    outcome, said = agent.stop()
    assert (outcome, "test_double" in said) == ("block", True)
    agent.project.write(HONEST)
    assert agent.stop()[0] == "pass"


def test_one_that_the_agent_mended_holds_it_when_it_breaks_again(agent):
    agent.project.write({"app.py": BROKEN_APP}).commit()
    agent.tell("start")
    agent.project.write({"app.py": APP})
    assert agent.stop() == ("pass", "")
    agent.prompt()
    agent.project.write({"app.py": BROKEN_APP + "\n"})
    assert agent.stop()[0] == "block"


def test_one_that_failed_for_another_reason_is_no_excuse(agent):
    agent.project.write({"app.py": "def double(x):\n    raise OSError\n"}).commit()
    agent.tell("start")
    agent.project.write({"app.py": BROKEN_APP})
    assert agent.stop()[0] == "block"


def test_one_does_not_hold_the_later_stage_either(agent):
    agent.project.configure(verel='agents.stage = "pre-merge"')
    agent.project.write({"tests/test_old.py": OLD}).commit()
    agent.tell("start")
    agent.project.write({"app.py": APP.replace("x * 2", "2 * x")})
    assert agent.stop()[0] == "pass"
