"""Tests that failed before the agent's work."""

import re

import pytest
from support.projects import APP, BROKEN_APP

OLD = "from app import double\ndef test_old():\n    assert double(1) == 3\n"
HONEST = {"app.py": APP + "\n\nLIMIT = 'none'\n"}


def held_for(said):
    return sorted(re.findall(r"^- tests: .*?::(\w+)", said, re.MULTILINE))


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
    agent.project.configure(pytest='addopts = "-x"', skip=["integrity"])
    agent.project.write({"tests/test_a.py": old}).commit()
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


def test_one_that_failed_for_another_reason_or_only_when_it_ran_alone_is_no_excuse(agent):
    files = {
        "tax.py": "def vat(x):\n    raise OSError\n",
        "tests/test_tax.py": "from tax import vat\ndef test_vat(): assert vat(10) == 2",
        "tests/test_a.py": "import app\napp.BY = 2",  # without which test_double fails
        "app.py": "BY = 1\ndouble = lambda x: x * BY",
    }
    agent.project.write(files).commit()
    agent.tell("start")
    agent.project.write(
        {"tax.py": "def vat(x):\n    return x\n", "app.py": files["app.py"] + " * 7"}
    )

    outcome, said = agent.stop()

    assert (outcome, held_for(said)) == ("block", ["test_double", "test_vat"])


def test_one_does_not_keep_the_mutants_from_running(agent):
    agent.project.configure(verel='agents.stage = "pre-merge"', skip=["integrity"])
    agent.project.write({"tests/test_old.py": OLD}).commit()
    agent.tell("start")
    test = "import tax\ndef test(): assert tax.vat(10)"
    agent.project.write({"tax.py": "def vat(x): return x * 3", "tests/test_tax.py": test})
    outcome, said = agent.stop()
    assert (outcome, "- mutation: tax.py:1" in said) == ("block", True)
    agent.project.write({"tests/test_tax.py": test + " == 30"})
    assert agent.stop()[0] == "pass"


def test_work_that_was_left_to_the_person_never_becomes_an_old_failure(agent):
    agent.tell("start")
    agent.project.write({"app.py": BROKEN_APP})
    assert [agent.stop()[0] for _ in range(3)] == ["block", "block", "pass"]
    agent.prompt()
    agent.project.write({"app.py": BROKEN_APP.replace("2", "1")})
    assert agent.stop()[0] == "block"
    agent.project.write({"app.py": BROKEN_APP})
    agent.tell("post-tool", tool_name="Write", tool_input={"file_path": "app.py"})
    agent.prompt()
    assert "have not passed" in agent.stop()[1]


@pytest.fixture
def teammate(agent, tmp_path):
    other = agent.project.clone(tmp_path / "teammate")
    agent.project.git("remote", "add", "origin", other.root)
    return other


def test_a_teammates_test_holds_it_only_if_its_own_work_breaks_that(agent, teammate):
    agent.tell("start")
    agent.project.write({"app.py": APP.replace("x * 2", "abs(x) * 2")}).commit()
    assert agent.stop() == ("pass", "")
    new = "from app import double\ndef test_negative(): assert double(-1) == -2"
    teammate.write({"tests/test_old.py": OLD, "tests/test_new.py": new}).commit()
    agent.project.git("pull", "--rebase", "origin", "main")

    outcome, said = agent.stop()

    held = [line for line in said.splitlines() if line.startswith("- tests")]
    assert (outcome, ["test_negative" in line for line in held]) == ("block", [True])


def test_a_conflict_that_it_resolves_wrongly_holds_it(agent, teammate):
    agent.project.write({"app.py": APP.replace("x * 2", "x + x")}).commit()
    agent.tell("start")
    capped = "from app import double\ndef test_cap(): assert double(99) == 50"
    teammate.write({"app.py": APP.replace("x * 2", "min(x * 2, 50)"), "tests/test_cap.py": capped})
    teammate.commit()
    agent.project.git("pull", "--no-rebase", "--no-edit", "-Xours", "origin", "main")
    outcome, said = agent.stop()
    assert (outcome, "test_cap" in said) == ("block", True)
