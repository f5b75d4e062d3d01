"""The real bubblewrap. Every key, listener and file here is the test's own."""

import json
import os
import subprocess
import sys
import uuid

from support.projects import eventually, needs, needs_sandbox, running


def test_it_dies_with_us(project):
    needs_sandbox()
    mark = uuid.uuid4().hex
    command = [sys.executable, "-m", "verel_hooks", "sandbox", "--", "sh", "-c"]
    with subprocess.Popen(
        [*command, f"echo up; sleep 600; : {mark}"], cwd=project.root, stdout=subprocess.PIPE
    ) as parent:
        assert parent.stdout.readline() == b"up\n"
        parent.kill()
    eventually(lambda: not running(mark))


def test_a_capability_is_learned_from_a_passing_run_and_then_enforced(project):
    needs_sandbox()
    needs(program="strace")
    project.configure(verel='sandbox.seccomp = "capability"')

    def run(code, *flags):
        return project.verel("sandbox", *flags, "--", "python", "-c", code)

    assert "verel sandbox --learn" in run("").stderr
    assert run("raise SystemExit(3)", "--learn").status == 1
    assert not (project / "verel-syscalls.json").exists()

    assert run("import os; os.mkdir('/tmp/a')", "--learn").status == 0
    assert "socket" not in json.loads((project / "verel-syscalls.json").read_text())["syscalls"]
    assert run("import os; os.mkdir('/tmp/b'); print('made')").stdout == "made\n"
    assert "PermissionError" in run("import os; os.symlink('a', '/tmp/b')").stdout

    project.write({"verel-syscalls.json": "[1]"})
    assert "is no verel-syscalls/1 profile" in run("").stderr


def test_a_bubblewrap_that_cannot_start_is_no_sandbox(project, tmp_path):
    project.write({tmp_path / "bin/bwrap": "#!/bin/sh\necho No permissions >&2; exit 1"})
    (tmp_path / "bin/bwrap").chmod(0o755)
    path = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}

    result = project.verel("sandbox", "--", "touch", "ran", env=path)

    assert (result.status, (project / "ran").exists()) == (2, False)
    assert "cannot start here (No permissions)" in result.stderr
