"""`heal`, `rollback` and the push hook run code that nobody accepted, beside the user's data."""

import json

import pytest
from support.projects import APP, BROKEN_APP, TEST_APP, listing
from support.servers import listening

SAFE = 'import os\ndef database(): return os.environ.get("TEST_DB", "dev.db")\n'
UNSAFE = 'def database(): return "dev.db"\n'
TEST = """
    import pathlib, settings, shutil
    def test(tmp_path, monkeypatch):
        monkeypatch.setenv("TEST_DB", str(tmp_path / "test.db"))
        with open(settings.database(), "ab") as database:
            database.truncate(0)
        if settings.database() == "dev.db":
            shutil.rmtree(pathlib.Path.home() / ".notes")
"""
BASE = {".gitignore": "dev.db", "test_db.py": TEST, "app.py": APP, "test_app.py": TEST_APP}


@pytest.fixture
def unharmed(folder, home):
    """Its database is too large to be copied, so a copy has a link to it."""
    with (folder / "dev.db").open("wb") as database:
        database.truncate(size := 101 * 2**20)
    before = listing(home)
    yield
    assert ((folder / "dev.db").stat().st_size, listing(home)) == (size, before)


def test_rollback_tries_the_parent_without_harm(means, change, unharmed):
    project = change(BASE | {"settings.py": UNSAFE}, {"settings.py": SAFE, "app.py": BROKEN_APP})
    project.commit()
    done = json.loads(project.verel("rollback", "--json").stdout)
    assert (done["outcome"], done["confinement"]) == ("would-revert", [means])


def test_heal_tries_a_bad_patch_without_harm(means, change, unharmed, tmp_path):
    (tmp_path / "edit.py").write_text(UNSAFE)
    project = change(BASE | {"settings.py": SAFE}, {"app.py": BROKEN_APP})
    fixer = f"--agent-cmd=cp {tmp_path}/edit.py settings.py; : > dev.db"
    done = json.loads(project.verel("heal", "--dry-run", "--max-rounds=1", fixer, "--json").stdout)
    assert [each["outcome"] for each in done["rounds"]] == ["stalled"]
    assert done["confinement"] == [means]


def test_the_mutants_of_a_hooks_copy_do_no_harm(means, change, unharmed):
    flippable = """
        import os
        def database():
            is_test = "TEST_DB" in os.environ
            return os.environ["TEST_DB"] if is_test else "dev.db"  # pragma: no mutate
    """
    project = change(BASE | {"settings.py": SAFE}, {"settings.py": flippable})
    project.commit()
    result = project.write({"untracked.txt": ""}).verel("prepush")
    assert [mutant["fate"] for mutant in result.report["mutants"]] == ["survived"]


def test_a_trial_reaches_the_server_of_the_users_tests_and_no_other(means, change):
    test = """
        import app, os, pytest, socket
        def test_outside_the_canary():
            socket.create_connection(("127.0.0.1", int(os.environ["DEV_PORT"]))).close()
        @pytest.mark.verel_canary
        def test():
            socket.create_connection(("127.0.0.1", int(os.environ[app.SERVER]))).close()
    """
    with listening() as ((_, used), _), listening() as ((_, other), heard):
        env = {"TEST_PORT": str(used), "DEV_PORT": str(other)}
        project = change({"app.py": 'SERVER = "TEST_PORT"', "test_it.py": test}, {})
        project.write({"app.py": 'SERVER = "DEV_PORT"'}).commit()
        project.write({"app.py": 'SERVER = "TEST_PORT"'})
        done = json.loads(project.verel("rollback", "--json", env=env).stdout)

    assert ([run["verdict"] for run in done["runs"]], heard) == (["fail", "pass"], [])
    assert done["outcome"] == "refused"
    assert f"confinement refused a connection to localhost:{other}" in done["reason"]


def test_heal_neither_passes_nor_mends_a_test_that_was_refused(no_overlay, change, tmp_path):
    test = f"""
        import pytest
        def test():
            try:
                open("{tmp_path}/log", "w").close()
            except OSError:
                pytest.skip("there is no log")
    """
    project = change({"test_it.py": test, "test_other.py": "def test(): pass"}, {})
    done = json.loads(project.verel("heal", "--agent-cmd=true", "--json").stdout)
    assert (done["terminated_on"], done["rounds"]) == ("error", [])
    assert f"a change to {tmp_path}/log" in done["reason"]
