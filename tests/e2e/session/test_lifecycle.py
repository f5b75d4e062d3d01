"""Runs that do not end well, files that do not hold still, and gates within gates."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.projects import FAIL, NO_EVIDENCE, PARTIAL, PASS, eventually, fake_tool, is_running

from pytest_verel.system.interpreters import safe_python

SEED = "ab" * 32


def fake_ruff(tmp_path, code):
    """The environment for it, in which Python still starts quickly."""
    path = fake_tool(tmp_path / "fake", "ruff", code)["PYTHONPATH"]
    return {"PYTHONPATH": f"{path}{os.pathsep}{os.environ['PYTHONPATH']}"}


@pytest.fixture
def hanging_ruff(project, tmp_path):
    """The environment for a ruff that never ends, and a way to learn its process id."""
    pid_file = tmp_path / "pid"
    code = f"""
        import os, pathlib, time
        pathlib.Path({str(pid_file)!r}).write_text(str(os.getpid()))
        time.sleep(600)
    """
    project.configure("ruff")
    env = fake_ruff(tmp_path, code) | {"PID_FILE": str(pid_file)}
    return env, lambda: eventually(lambda: pid_file.exists() and pid_file.read_text())


def start(project, env, *arguments):
    return subprocess.Popen(
        [*safe_python(), "-m", *arguments],
        cwd=project.root,
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.parametrize("command", [["pytest", "--verel"], ["verel_hooks", "check"]], ids=str)
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_a_signal_leaves_no_receipt_and_no_process(passed, hanging_ruff, command, stop):
    env, ruff_pid = hanging_ruff
    begun = passed.root.parent / "begun"
    test = f"import os, time\ndef test(): os.mkdir({str(begun)!r}), time.sleep(600)"
    with start(passed.write({"tests/test_x.py": test}), env, *command) as run:
        pid = ruff_pid()
        eventually(begun.exists)
        run.send_signal(stop)
        output, _ = run.communicate()

    graceful = stop == signal.SIGINT or (stop == signal.SIGTERM and "check" in command)
    assert (run.returncode, "interrupted" in output) == (2 if graceful else -stop, graceful)
    assert not (passed / ".verel/receipt.json").exists()
    eventually(lambda: not is_running(pid))


def test_waiting_shows_progress_and_can_be_interrupted(passed, hanging_ruff):
    env, ruff_pid = hanging_ruff
    with start(passed, env, "pytest", "--verel") as run:
        next(line for line in run.stdout if line.startswith("verel: waiting for ruff"))
        pid = ruff_pid()
        run.send_signal(signal.SIGINT)
        output = run.stdout.read()

    assert (run.returncode, "Traceback" in output) == (2, False)
    assert "no verdict and no receipt" in output
    assert passed.verel("verify").status == 2
    eventually(lambda: not is_running(pid))


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_a_test_that_ends_the_process_is_an_error_for_verel_check(passed, hanging_ruff, ending):
    env, ruff_pid = hanging_ruff
    source = f"""
        import os, time
        def test():
            while not os.path.exists(os.environ["PID_FILE"]):
                time.sleep(0.01)
            time.sleep(0.1)
            {ending}
    """
    result = passed.write({"tests/test_x.py": source}).verel("check", env=env)

    assert (result.status, result.report) == (2, None)
    assert "gave no verdict" in result.stderr
    assert passed.verel("verify").status == 2
    eventually(lambda: not is_running(ruff_pid()))
    eventually(lambda: not list(Path(os.environ["TMPDIR"]).glob("verel-*")))


@pytest.mark.parametrize(
    ("command", "moment"),
    [("verel_hooks precommit", "write-tree"), ("verel_hooks attest --run", "ls-files")],
)
def test_a_kill_while_git_runs_leaves_no_scratch_folder(project, tmp_path, command, moment):
    scratch, git = Path(os.environ["TMPDIR"]), tmp_path / "programs/git"
    git.parent.mkdir()
    git.write_text(
        f"""#!/bin/sh
        case "$* $(ls "$TMPDIR")" in *{moment}*verel-*)
            until [ -s "$0.pid" ]; do sleep 0.01; done
            kill -9 $(cat "$0.pid")
        esac
        exec {shutil.which("git")} "$@"
        """
    )
    git.chmod(0o755)
    env = {"PATH": f"{git.parent}{os.pathsep}{os.environ['PATH']}"}
    with start(project.stage({"notes.txt": ""}), env, *command.split()) as run:
        git.with_suffix(".pid").write_text(str(run.pid))
        output, _ = run.communicate()

    assert run.returncode == -signal.SIGKILL, output
    eventually(lambda: not list(scratch.glob("verel-*")))


def test_a_hanging_tool_fails_the_gate_at_its_time_limit(project, hanging_ruff):
    result = project.configure("ruff", verel="timeout = 1").gate(env=hanging_ruff[0])
    assert result.outcome == NO_EVIDENCE
    assert "ruff: timed out after 1 s" in result.summary


def test_the_death_of_the_helper_process_fails_its_graders(project, tmp_path):
    env = fake_ruff(tmp_path, "import os\nos.kill(os.getppid(), 9)")
    result = project.configure("ruff").gate(env=env)
    assert result.outcome == NO_EVIDENCE
    assert "the process that ran it died" in result.summary


@pytest.mark.parametrize(
    ("files", "arguments"),
    [({"conftest.py": "1 / 0"}, []), ({}, ["--no-such-option"]), ({}, ["absent.py"])],
    ids=["broken conftest", "unknown option", "unknown path"],
)
def test_a_session_that_cannot_start_removes_the_last_receipt(passed, files, arguments):
    result = passed.write(files).gate(*arguments)
    assert (result.status, result.report) == (4, None)
    assert not (passed / ".verel/receipt.json").exists()


@pytest.mark.parametrize(
    "option", ["--collect-only", "--setup-only", "--setup-plan", "--fixtures", "--cache-show", "-h"]
)
def test_a_dry_run_starts_no_grader_and_writes_nothing(project, hanging_ruff, option):
    result = project.gate(option, env=hanging_ruff[0])
    assert (result.status, "= verel" in result.output) == (0, False)
    assert not (project / ".verel").exists()
    assert not Path(os.environ["XDG_CONFIG_HOME"], "verel").exists()


def test_a_file_that_changes_during_the_run_means_no_pass(project):
    source = """
        from pathlib import Path
        def test():
            Path("app.py").write_text("edited")
            Path("old.py").unlink()
            Path("new.py").touch()
    """
    result = project.write({"tests/test_x.py": source, "old.py": ""}).start_branch().gate()
    assert result.outcome == FAIL
    assert sorted(result.issues("inputs", "path", "rule", "severity")) == [
        ("app.py", "changed", "error"),
        ("new.py", "added", "error"),
        ("old.py", "removed", "error"),
    ]


def test_an_edit_that_is_undone_before_the_end_is_still_no_pass(project):
    source = """
        from pathlib import Path
        def test():
            original = Path("app.py").read_text()
            Path("app.py").write_text("edited")
            Path("app.py").write_text(original)
    """
    assert project.write({"tests/test_x.py": source}).gate().outcome == PARTIAL


def test_an_option_cannot_pass_source_off_as_an_output(project):
    project.write(
        {"pkg/a.py": "", "tests/test_x.py": "def test(): open('pkg/a.py', 'w').write('1')"}
    )
    assert project.gate("-o", "cache_dir=pkg").outcome == FAIL


def test_data_that_a_test_leaves_behind_and_a_redirected_log_are_outputs(project):
    project.write({"tests/test_x.py": "def test(): open('out.txt', 'w').write('result')"})
    with (project / "log.txt").open("w") as log:
        command = [sys.executable, "-m", "pytest", "--verel"]
        assert subprocess.run(command, cwd=project.root, stdout=log).returncode == 0
    assert project.verel("verify").status == 0


@pytest.mark.parametrize(
    "command", ["pytest --verel | tee log.txt", "verel_hooks check --json > result.json"]
)
def test_the_shells_files_are_outputs_too(project, command):
    shell = ["sh", "-c", f'"$0" -m {command}', sys.executable]
    subprocess.run(shell, cwd=project.root, capture_output=True, check=True)
    assert project.verel("verify").status == 0


def test_a_test_that_forks_meets_no_child_of_ours_and_its_own_child_gives_no_verdict(project):
    source = """
        import os, pytest
        def test():
            child = os.fork()
            if child == 0:
                raise SystemExit(0)
            assert os.wait()[0] == child
            with pytest.raises(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)
    """
    project.configure("ruff").write({"tests/test_x.py": source}).start_branch()
    result = project.gate()
    assert (result.outcome, result.stdout.count("= verel =")) == (PASS, 1)


def test_the_signing_seed_reaches_no_test_tool_grader_or_artifact(project, tmp_path):
    leaks = "os.environ.get('VEREL_RUNNER_ED25519_SEED')"
    conftest = f"""
        import os
        from pytest_verel import Grader
        assert not {leaks}
        def pytest_verel_graders():
            return [Grader("spy", lambda project: [1 / 0] if {leaks} else [])]
    """
    env = fake_ruff(tmp_path, f"import os, sys\nsys.exit('saw %s' % {leaks})")
    project.configure("ruff").write({"conftest.py": conftest})

    result = project.gate("-n1", env=env | {"VEREL_RUNNER_ED25519_SEED": SEED})

    assert result.report["reasons"] == [
        "ruff: it exited with status 1 and gave no readable result: saw None"
    ]
    assert all(SEED not in file.read_text() for file in (project / ".verel").iterdir())


def test_a_pytest_started_by_a_test_does_not_gate_the_same_project(project):
    source = """
        import subprocess, sys, pytest
        def test_inner():
            assert pytest.main(["tests/test_app.py"]) == 0
            inner = subprocess.run([sys.executable, "-m", "pytest", "tests/test_app.py"],
                                   capture_output=True, text=True)
            assert inner.returncode == 0 and "= verel" not in inner.stdout

        def test_elsewhere(tmp_path):
            assert pytest.main([str(tmp_path), f"--rootdir={tmp_path}"]) == 5
            assert not (tmp_path / ".verel").exists()
    """
    result = project.write({"tests/test_x.py": source}).pytest(env={"PYTEST_ADDOPTS": "--verel"})
    assert result.outcome == PASS, result.output
    assert result.grader("tests")["summary"] == "3 passed"


def test_a_program_can_run_the_gate_twice_in_process(project):
    program = """if True:
        import os, pytest
        del os.environ["PYTEST_CURRENT_TEST"]
        before = dict(os.environ)
        print("statuses", [int(pytest.main(["--verel", *k])) for k in ([], ["-knothing"])])
        assert dict(os.environ) == before
    """
    result = project.python("-c", program, env={"VEREL_RUNNER_ED25519_SEED": SEED})
    assert (result.status, "statuses [0, 5]" in result.stdout) == (0, True), result.output
