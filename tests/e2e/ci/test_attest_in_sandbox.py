"""`verel attest --sandbox`"""

import os
import socket

from support.projects import APP, BROKEN_APP, FAIL, PASS, TEST_APP, needs_sandbox

from verel_hooks import api


def test_the_whole_suite_runs_inside_and_is_signed_outside(project, monkeypatch):
    needs_sandbox()
    project.git("config", "http.extraheader", "dummy token")
    project.write({".gitignore": ".env", ".env": "dummy key"}).configure("ruff").start_branch()
    assert project.verel("key", "new").status == 0
    monkeypatch.setenv("SOME_TOKEN", "dummy")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        probe = f"""
            import os
            import socket
            from pathlib import Path

            import pytest


            def test_walls():
                assert "SOME_TOKEN" not in os.environ
                assert "dummy" not in Path(".git/config").read_text()
                assert not Path({os.environ["XDG_CONFIG_HOME"]!r}).exists()
                with pytest.raises(ConnectionRefusedError):
                    socket.create_connection({listener.getsockname()})
                with pytest.raises(PermissionError):
                    Path(".env").read_text()
                with pytest.raises(OSError, match="Read-only"):
                    Path("app.py").write_text("")
        """
        project.write({"tests/test_walls.py": probe})
        # A change has no say in its own sandbox.
        project.configure("ruff", verel="sandbox.env.SOME_TOKEN = 'mine'")
        result = project.verel("attest", "--sandbox", "--stage", "pre-commit")

    assert result.outcome == PASS, result.output
    assert result.grader("tests")["summary"] == "2 passed"
    assert "failure memory" not in result.stdout
    verified = project.verel("verify")
    assert (verified.status, "sandboxed" in verified.stdout) == (0, True)


def test_the_graders_work_inside(project):
    needs_sandbox()
    project.write({"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP.replace("== 6", "> 0")})
    hidden = project.verel("attest", "--sandbox")
    assert (hidden.outcome, hidden.issues("integrity", "kind")) == (FAIL, [("hidden_failure",)])

    project.write({"app.py": APP.replace("x * 2", "x + x"), "tests/test_app.py": TEST_APP})
    report = api.attest(repo=project.root, stage="pre-merge", sandbox=True)
    assert (report["verdict"], report["complete"]) == ("pass", True), report["reasons"]
    assert {mutant["fate"] for mutant in report["mutants"]} == {"killed"}
