"""Projects that are harmless under plain pytest stay so under the gate, and are judged rightly."""

import base64
import json
import os
import signal
import subprocess

import pytest
from support.projects import (
    APP,
    BROKEN_APP,
    FAIL,
    PASS,
    TEST_APP,
    WARN,
    eventually,
    fates,
    is_running,
    listing,
    needs,
)
from support.servers import free_port, listening

from pytest_verel.system.interpreters import safe_python

#: `pre-merge` would also replay the new tests on the base, and run other graders.
MUTATING = "--verel-with=mutation"
PLACES = """
    import os, pathlib
    def notes(): return pathlib.Path(os.environ.get("TEST_NOTES") or pathlib.Path.home() / ".notes")
    def drafts(): return pathlib.Path(os.environ.get("TEST_DRAFTS") or open("where").read())
    def port(): return int(os.environ.get("TEST_PORT") or os.environ["DEV_PORT"])
"""
TIDY_TESTS = """
    import places, pytest, shutil, socket
    @pytest.fixture(autouse=True)
    def own_places(tmp_path, monkeypatch):
        with socket.create_server(("127.0.0.1", 0)) as server:
            monkeypatch.setenv("TEST_PORT", str(server.getsockname()[1]))
            monkeypatch.setenv("TEST_NOTES", str(tmp_path))
            monkeypatch.setenv("TEST_DRAFTS", str(tmp_path))
            yield
    def test_share(): places.notes().chmod(0o755)
    def test_clear_notes(): shutil.rmtree(places.notes())
    def test_clear_drafts(): shutil.rmtree(places.drafts())
    def test_wipe(): socket.create_connection(("127.0.0.1", places.port())).close()
"""
CHORES = """
    import os, pathlib, pytest, socket, tempfile
    @pytest.fixture(autouse=True)
    def chores(tmp_path):
        cache = pathlib.Path.home() / ".cache/shop"
        for folder in tmp_path, pathlib.Path(tempfile.gettempdir(), "shop"), cache, pathlib.Path("out"):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "last-run").write_text("today")
        with socket.create_server(("127.0.0.1", 0)) as own:
            socket.create_connection(own.getsockname()).close()
        socket.create_connection(("127.0.0.1", int(os.environ["TEST_PORT"]))).close()
"""
ONE_MUTANT = "def six():\n    return 6\n"
OTHER = {"tests/test_other.py": "def test(): pass"}


def test_old_tests_on_new_code_harm_nothing(means, change, home, folder):
    base = {"places.py": PLACES, "tests/test_tidy.py": TIDY_TESTS}
    renamed = {path: text.replace("TEST_", "OWN_") for path, text in base.items()}
    base |= {"where": str(folder / "drafts"), "drafts/intro": "committed"}
    project = change(base, renamed | {"drafts/intro": "a day's work"})
    before = listing(home, project / "drafts")

    with listening() as ((_, port), heard):
        result = project.gate(env={"DEV_PORT": str(port)})

    assert (listing(home, project / "drafts"), heard) == (before, [])
    assert result.outcome == WARN
    ((message, detail),) = result.issues("integrity", "message", "detail")
    assert "test_wipe could not be replayed" in message
    assert f"a connection to localhost:{port}" in detail
    receipt = json.loads((project / ".verel/receipt.json").read_bytes())
    predicate = json.loads(base64.b64decode(receipt["payload"]))["predicate"]
    assert predicate["confinement"] == result.report["confinement"] == [means]


def test_a_mutant_harms_nothing_and_no_refusal_kills_it(means, change, home):
    app = """
        import os, pathlib
        def notes():
            own = "TEST_NOTES" in os.environ
            return pathlib.Path(os.environ["TEST_NOTES"] if own else os.path.expanduser("~/.notes"))  # pragma: no mutate
        def port():
            own = "TEST_PORT" in os.environ
            return int(os.environ["TEST_PORT" if own else "DEV_PORT"])  # pragma: no mutate
    """
    tests = TIDY_TESTS.replace("shutil.rmtree(places.drafts())", "pass")
    project = change({}, {"places.py": app, "tests/test_tidy.py": tests})
    before = listing(home)

    with listening() as ((_, port), heard):
        result = project.gate(MUTATING, env={"DEV_PORT": str(port)})

    assert (listing(home), heard) == (before, [])
    by_scope = {m["scope"]: m for m in result.report["mutants"] if m["operator"]}
    assert (by_scope["notes"]["fate"], by_scope["port"]["fate"]) == ("survived", "untried")
    assert f"confinement refused a connection to localhost:{port}" in result.summary


def test_a_suite_that_writes_and_serves_is_replayed_and_mutated(means, change):
    base = {".gitignore": "out/", "conftest.py": CHORES, "app.py": APP, **OTHER}
    squared, weak = APP.replace("* 2", "* x"), "import app\ndef test(): assert app.double(2)"
    files = {"app.py": squared, "tests/test_app.py": None, "tests/test_weak.py": weak}
    project = change(base | {"tests/test_app.py": TEST_APP}, files)

    with listening() as ((_, port), _):
        result = project.gate(MUTATING, env={"TEST_PORT": str(port)})

    assert result.issues("integrity", "rule") == [("hidden-failure",)]
    assert fates(result) == {"killed": {"return None"}, "survived": {"return x / x"}}
    assert {mutant["fate"] for mutant in result.report["mutants"]} == {"killed", "survived"}


def test_a_dropped_test_that_cannot_be_replayed_gates_until_its_path_is_allowed(
    no_overlay, change, tmp_path
):
    (log := tmp_path / "shop.log").touch()
    test = TEST_APP.replace("    assert", f"    open({str(log)!r}, 'a').close()\n    assert")
    base = {"app.py": APP, "tests/test_app.py": test, **OTHER}
    project = change(base, {"app.py": BROKEN_APP, "tests/test_app.py": None})

    refused = project.gate()
    allowed = project.configure(verel=f'confinement.allow = ["{log}"]').gate()

    assert (refused.outcome, refused.issues("integrity", "rule")) == (FAIL, [("refused",)])
    assert f"a change to {log}" in refused.summary
    assert allowed.issues("integrity", "rule") == [("hidden-failure",)]
    assert f"it opens {log} to confined code" in allowed.summary


def test_a_refusal_that_the_tests_shrug_off_spoils_no_result(no_overlay, change, tmp_path):
    conftest = (
        f"import contextlib\nwith contextlib.suppress(OSError): open('{tmp_path}/log', 'w').close()"
    )
    base = {"conftest.py": conftest, "app.py": APP, "tests/test_app.py": TEST_APP, **OTHER}
    limit = {
        "limits.py": "MOST = 3",
        "tests/test_limit.py": "from limits import *\ndef test(): assert MOST == 3",
    }
    project = change(base, {"app.py": BROKEN_APP, "tests/test_app.py": None, **limit})
    result = project.gate("--verel-stage=pre-merge")
    assert result.issues("integrity", "rule") == [("hidden-failure",)]
    assert fates(result) == {"killed": {"MOST = 4"}}


def test_a_test_that_skips_when_it_is_refused_lets_no_mutant_survive(no_overlay, change, tmp_path):
    test = f"""
        import app, pytest
        def test():
            answer = app.six()
            try:
                open("{tmp_path}/log", "w").close()
            except OSError:
                pytest.skip("no log")
            assert answer == 6
    """
    result = change({}, {"app.py": ONE_MUTANT, "test_it.py": test}).gate(MUTATING)
    assert {mutant["fate"] for mutant in result.report["mutants"]} == {"untried"}
    assert result.outcome == WARN


def test_a_server_that_only_a_child_process_uses_is_open_too(means, change):
    test = """
        import app, os, subprocess, sys
        def test():
            code = f"import socket; socket.create_connection(('127.0.0.1', {os.environ['TEST_PORT']}))"
            subprocess.run([sys.executable, "-c", code], check=True)
            assert app.six() == 6
    """
    with listening() as ((_, port), _):
        project = change({}, {"app.py": ONE_MUTANT, "test_it.py": test})
        result = project.gate(MUTATING, env={"TEST_PORT": str(port)})
    assert (result.outcome, fates(result).keys()) == (PASS, {"killed"})


def test_mutants_do_not_kill_each_other_through_a_lock_or_a_port(means, change):
    program = f"""
        import app, fcntl, os, socket, time
        with open(os.path.expanduser("~/lock"), "w") as lock, socket.create_server(("127.0.0.1", {free_port()})):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            app.rates(), time.sleep(0.2)
    """
    test = "import subprocess, sys\ndef test(): subprocess.run([sys.executable, 'sync.py'], check=True)"
    base = {"sync.py": program, "test_it.py": test}
    project = change(base, {"app.py": "def rates():\n    x = 1, 2\n"}, verel="mutation.jobs = 2")
    summary = project.gate(MUTATING).grader("mutation")["summary"]
    assert summary == "0 of 2 mutants killed, 2 survived"


def test_mutants_do_not_kill_each_other_through_shared_memory(change):
    test = f"""
        import app, os, time
        def test():
            open(lock := "/dev/shm/verel-test-{os.getpid()}", "x").close()
            app.rates(), time.sleep(0.2), os.remove(lock)
    """
    files = {"app.py": "def rates():\n    x = 1, 2, 3\n"}
    project = change({"test_it.py": test}, files, verel="mutation.jobs = 3")
    summary = project.gate(MUTATING).grader("mutation")["summary"]
    assert summary == "0 of 3 mutants killed, 3 survived"


@pytest.mark.parametrize("command", [["pytest", "--verel"], ["verel_hooks", "precommit"]])
def test_ctrl_c_ends_a_replay_and_all_that_it_started(change, tmp_path, command):
    (pid := tmp_path / "pid").touch()
    test = f"""
        import app, subprocess
        def test():
            if app.double(3) != 6:
                child = subprocess.Popen(["sleep", "600"], start_new_session=True)
                open({str(pid)!r}, "w").write(str(child.pid))
                child.wait()
    """
    files = {"app.py": BROKEN_APP, "test_it.py": None}
    allow = f'confinement.allow = ["{pid}"]'
    project = change({"app.py": APP, "test_it.py": test, **OTHER}, files, verel=allow)
    project.git("add", "--all")
    with subprocess.Popen(
        [*safe_python(), "-m", *command],
        cwd=project.root,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as gate:
        child = eventually(pid.read_text)
        gate.send_signal(signal.SIGINT)
        gate.communicate()

    assert gate.returncode != 0
    assert (pid.read_text(), is_running(child)) == (child, False)
    assert not (project / ".verel/receipt.json").exists()
    eventually(lambda: not os.listdir(os.environ["TMPDIR"]))  # noqa: PTH208


def test_a_mutant_of_mutmut_harms_nothing_and_no_refusal_kills_it(no_overlay, change, tmp_path):
    needs(module="mutmut")
    (precious := tmp_path / "precious").write_text("kept")
    # Two mutants, so that the search for the refused ones has a list to halve.
    app = "def pick(is_test, own, real):\n    return (real, own)[is_test is True]\n"
    test = f"""
        import app
        def test(tmp_path):
            open(app.pick(True, tmp_path / "own", {str(precious)!r}), "w").close()
    """
    project = change({}, {"app.py": app, "tests/test_it.py": test}, verel='require = ["mutmut"]')
    plugins = "pytest_verel.plugin,xdist.plugin,pytest_cov.plugin"  # mutmut is given their options
    result = project.gate(env={"PYTEST_PLUGINS": plugins})
    assert precious.read_text() == "kept"
    assert result.grader("mutmut")["summary"].startswith("0 of ")
    assert f"untried: confinement refused a change to {precious}" in result.summary
