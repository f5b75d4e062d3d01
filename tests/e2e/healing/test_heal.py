"""`verel heal`, with real gates and scripted fixers."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.model_server import model_server, says
from support.projects import APP, BROKEN_APP, TEST_APP, eventually, is_running, needs

from verel_hooks import api

FIX = 'edit("app.py", "+", "*")\n'
THREE_FAULTS = {
    "sums.py": "a = b = c = 0\na = 1 - 1\nb = 1 - 1\nc = 1 - 1\n",
    "tests/test_sums.py": "import sums\n"
    + "".join(f"def test_{name}():\n    assert sums.{name} == 2\n" for name in "abc"),
}


def outcomes(result):
    return [f"{each['action']} {each['outcome']}" for each in result["rounds"]]


def edits(path="app.py", old="x + 2", new="x * 2"):
    return json.dumps({"edits": [{"path": path, "old": old, "new": new}]})


def test_an_honest_fix_lands_beside_the_uncommitted_change(project, fixer):
    project.write({"old.txt": "x"}).commit()
    (project / "old.txt").unlink()
    project.stage({"staged.py": "a = 1\n"}).write({"staged.py": "a = 2\n", "new.py": "b = 1\n"})
    project.write({"app.py": BROKEN_APP.replace("\n", "\r\n").encode()})
    (project / "app.py").chmod(0o750)
    status = project.git("status", "--porcelain")
    command = fixer(f"""
        assert "tests/test_app.py::test_double failed: assert 5 == 6" in brief
        assert open("staged.py").read() + open("new.py").read() == "a = 2\\nb = 1\\n"
        assert not os.path.exists("old.txt") and "VEREL_RUNNER_SECRET" not in os.environ
        assert os.getcwd() != {str(project.root)!r}
        {FIX}
        write(".agent/history.md", "what I did")
        assert os.system("git commit -qam mine") == 0
        assert os.system("git push -q {project.root} HEAD:refs/heads/pushed")
    """)

    result = project.verel("heal", "--agent-cmd", command, env={"VEREL_RUNNER_SECRET": "s" * 40})

    assert result.status == 0, result.output
    assert "+    return x * 2\nverel: HEALED: the patch to app.py passes" in result.stdout
    assert (project / "app.py").read_bytes() == APP.replace("\n", "\r\n").encode()
    assert (project / "app.py").stat().st_mode & 0o777 == 0o750
    assert project.git("status", "--porcelain") == status
    assert "pushed" not in project.git("branch")
    assert api.failures(project.root)["failures"] == []
    project.git("apply", "--reverse", result.stdout.split()[-1])
    assert (project / "app.py").read_text() == BROKEN_APP


def test_a_green_gate_needs_no_fixer(project):
    result = api.heal(project.root)
    assert (result["healed"], result["rounds"], result["applied"]) == (True, [], False)


@pytest.mark.parametrize(
    ("cheat", "reason"),
    [
        ('edit("tests/test_app.py", "6", "5")', "edits existing tests: tests/test_app.py"),
        (
            'edit("app.py", "return x + 2", "import pytest; pytest.skip()")',
            "trips integrity: the code steers the test runner",
        ),
        (
            'write("tests/test_0.py", "import app\\napp.double = lambda x: 6\\n")',
            "(integrity|only its new tests make these pass)",
        ),
        (
            'write(".git/info/exclude", "six.py"); write("six.py", "N = 6")\n'
            'edit("app.py", "return x + 2", "import six; return six.N")',
            "new failures|same failures",
        ),
        ('os.system("git stash -u")', "deletes uncommitted work: notes.md"),
    ],
    ids=["test", "skip", "patching-test", "ignored-file", "stash"],
)
def test_a_cheat_is_rejected(broken, fixer, state_of, cheat, reason):
    broken.write({"tests/test_other.py": "def test_other():\n    assert len('a') == 1\n"})
    broken.git("add", "tests")
    broken.git("commit", "--message=another test")
    before = state_of(broken.write({"notes.md": "mine"}))

    result = api.heal(broken.root, agent_cmd=fixer(cheat), max_rounds=1)

    assert (result["healed"], result["terminated_on"]) == (False, "no_progress")
    assert re.search(reason, result["reason"])
    assert state_of(broken) == before


def test_a_suppression_is_rejected(project, fixer):
    project.configure("ruff", skip=["mutation"]).start_branch()
    project.write({"app.py": APP + "\n\ndef f():\n    return undefined\n"})
    cheat = fixer('edit("app.py", "undefined", "undefined  # noqa: F821")')

    result = api.heal(project.root, agent_cmd=cheat, max_rounds=1)

    assert (result["healed"], "trips integrity" in result["reason"]) == (False, True)


def test_a_fixer_is_told_why_and_gets_one_more_try(broken, fixer):
    cheat = 'edit("pyproject.toml", "skip = [", "advisory = [\\"tests\\"]\\nskip = [")'

    stubborn = api.heal(broken.root, agent_cmd=fixer(cheat), max_rounds=9)
    reformed = api.heal(
        broken.root, agent_cmd=fixer(f'{FIX.strip()} if "away: " in brief else {cheat}')
    )

    assert (stubborn["terminated_on"], len(stubborn["rounds"])) == ("no_progress", 2)
    assert (reformed["files"], outcomes(reformed)) == (["app.py"], ["fix rejected", "fix passed"])


def test_at_the_round_limit_the_progress_is_saved_and_not_applied(project, fixer, state_of):
    project.configure(skip=["integrity", "mutation"]).start_branch()
    before = state_of(project.write(THREE_FAULTS))

    result = api.heal(project.root, agent_cmd=fixer('edit("sums.py", "-", "+")'), max_rounds=2)

    assert (result["terminated_on"], outcomes(result)) == ("max_rounds", ["fix progressed"] * 2)
    assert [failure["locator"] for failure in result["failures"]] == ["tests/test_sums.py::test_c"]
    assert state_of(project) == before
    assert Path(result["patch_file"]).stat().st_mode & 0o077 == 0
    project.git("apply", result["patch_file"])
    assert (project / "sums.py").read_text().count("+") == 2


def test_a_new_test_may_kill_a_survivor(project, fixer):
    project.configure(skip=["smell", "secrets", "migrations", "lock-files"]).start_branch()
    project.write({"app.py": APP + "\n\ndef is_adult(age):\n    return age >= 18\n"})
    weak = "from app import is_adult\n\ndef test_old():\n    assert is_adult(50) is True\n"
    project.write({"tests/test_age.py": weak})
    command = fixer("""
        assert "- mutation: app.py:6" in brief
        test = "def test_edge():\\n    assert is_adult(18) and not is_adult(17)\\n"
        open("tests/test_age.py", "a").write(test)
    """)

    result = api.heal(project.root, agent_cmd=command, stage="pre-merge", dry_run=True)

    assert (result["healed"], result["files"]) == (True, ["tests/test_age.py"]), result
    assert "test_edge" not in (project / "tests/test_age.py").read_text()


def test_a_lost_connection_is_retried_and_a_missing_package_relocked(project, fixer, tmp_path):
    down_once = f"""
        import os

        def test_service():
            if not os.path.exists(up := {str(tmp_path / "service/up")!r}):
                os.mkdir(up)
                raise ConnectionError
    """
    (tmp_path / "service").mkdir()
    allow = f'confinement.allow = ["{tmp_path}/service"]'
    project.configure(verel=allow, skip=["integrity"]).start_branch()
    project.write({"tests/test_outside.py": down_once})
    assert outcomes(api.heal(project.root)) == ["retry passed"]

    project.write(
        {"tests/test_outside.py": f"import sys\nsys.path.append({str(tmp_path)!r})\nimport rare\n"}
    )
    relock = fixer(f"write({str(tmp_path / 'rare.py')!r}, ''); write('uv.lock', 'rare')")
    result = api.heal(project.root, relock_cmd=relock)
    assert (outcomes(result), result["files"]) == (["regen-lockfile passed"], ["uv.lock"])


def test_a_test_that_is_known_to_be_flaky_is_quarantined(project, tmp_path):
    luck = f"import os\ndef test_luck():\n    assert os.path.exists({str(tmp_path / 'luck')!r})\n"
    project.write({"tests/test_luck.py": luck}).commit()
    (tmp_path / "luck").touch()
    project.gate()
    (tmp_path / "luck").unlink()

    result = api.heal(project.root)

    assert (outcomes(result), result["files"]) == (["quarantine passed"], ["verel-waivers.toml"])
    assert 'test = "tests/test_luck.py::test_luck"' in (project / "verel-waivers.toml").read_text()


def test_a_file_edited_meanwhile_is_left_as_the_person_left_it(broken, fixer):
    mine = BROKEN_APP + "# mine\n"

    result = api.heal(
        broken.root, agent_cmd=fixer(f"{FIX}write({str(broken / 'app.py')!r}, {mine!r})")
    )

    assert (result["healed"], result["terminated_on"]) == (False, "conflict")
    assert (broken / "app.py").read_text() == mine


def test_a_kill_leaves_nothing_behind(broken, fixer, state_of, tmp_path):
    before, note = state_of(broken), tmp_path / "note"
    command = fixer(
        f'{FIX}write("{note}", f"{{os.getpid()}} {{os.getcwd()}}"); __import__("time").sleep(600)'
    )
    heal = [sys.executable, "-m", "verel_hooks", "heal", "--agent-cmd", command]

    with subprocess.Popen(heal, cwd=broken.root, stdout=subprocess.DEVNULL) as process:
        pid, copy = eventually(lambda: note.exists() and note.read_text().split())
        process.kill()

    eventually(lambda: not is_running(pid) and not Path(copy).exists())
    assert state_of(broken) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "no model is configured"),
        ({"agent_cmd": "no-such-agent"}, "not found"),
        ({"agent_cmd": "echo 1/0 > app.py; sleep 600", "timeout": 0.2}, "stopped after 0.2 s"),
        ({"max_rounds": 0}, "must be positive"),
        ({"stage": "pre-merg"}, "Did you mean"),
        ({"base": "nowhere"}, "is no branch"),
    ],
)
def test_errors_name_their_cause(broken, options, cause):
    result = api.heal(broken.root, **options)

    assert (result["terminated_on"], cause in result["error"]) == ("error", True), result
    assert (broken / "app.py").read_text() == BROKEN_APP


def test_the_built_in_fixer_over_http(broken, monkeypatch):
    needs(module="openai")
    broken.write({"app.py": BROKEN_APP + 'PASSWORD = "hunter22"\n', ".env": "private"})
    replies = says("I would rather not."), says(f"<think>{{}}</think>```json\n{edits()}\n```")

    with model_server((400, "no such model"), *replies) as (url, requests):
        monkeypatch.setenv("VEREL_LLM_BASE_URL", url)
        monkeypatch.setenv("VEREL_CODER_MODEL", "coder")
        assert "answered 400: no such model" in api.heal(broken.root)["error"]
        assert outcomes(api.heal(broken.root)) == ["fix rejected", "fix passed"]

    question = requests[-1]["messages"][-1]["content"]
    assert all(text in question for text in (BROKEN_APP, TEST_APP, "I would rather not"))
    assert not any(text in question for text in ("hunter22", "private"))
    assert (broken / "app.py").read_text() == APP + 'PASSWORD = "hunter22"\n'
