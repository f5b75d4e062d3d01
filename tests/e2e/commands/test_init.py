"""`verel init` and `verel doctor`."""

import codecs
import json
import os
from pathlib import Path

import pytest
from support.projects import APP, BROKEN_APP, FAIL, TEST_APP, fake_tool

from verel_hooks import api

SETTINGS = b'# ours\r\n[tool.pytest.ini_options]  # keep\r\npythonpath = [ "." ]'


def checks(result):
    return {c["name"]: (c["status"], c["detail"]) for c in json.loads(result.stdout)["checks"]}


def test_init_shows_what_it_writes_keeps_the_rest_and_can_be_repeated(folder):
    saved = {"app.py": APP, "tests/test_app.py": TEST_APP, "pyproject.toml": SETTINGS}
    folder.write(saved).start_branch()
    preview = folder.verel("init", "--dry-run").stdout
    assert ("+[tool.verel]" in preview, "runs `verel precommit`" in preview) == (True, True)
    assert folder.git("status", "--porcelain") == ""
    assert not (folder / ".git/hooks/pre-commit").exists()

    assert folder.verel("init").stdout.splitlines()[:-1] == preview.splitlines()[:-1]
    written = (folder / "pyproject.toml").read_bytes()
    assert written.startswith(SETTINGS + b"\r\n\r\n[tool.verel]\r\n")
    assert (api.init(folder.root)["diff"], (folder / "pyproject.toml").read_bytes()) == (
        "",
        written,
    )
    folder.write({"pyproject.toml": written.replace(b'# skip = ["', b'skip = ["bandit", "')})
    folder.git("commit", "--no-verify", "--all", "--message=settings")
    assert folder.stage({"app.py": BROKEN_APP}).try_commit().outcome == FAIL


def test_init_works_with_neither_git_nor_settings(folder):
    done = api.init(folder.root)
    assert (done["error"], done["hooks"], "no base" in done["notes"][0]) == (None, [], True)
    assert (folder / "pyproject.toml").read_text().startswith("[tool.verel]\n")


@pytest.mark.parametrize("content", [b"[oops", b"tool = {}", codecs.BOM_UTF16 + bytes(2)])
def test_init_writes_nothing_where_it_cannot_add_to_the_settings(project, content):
    assert "pyproject.toml" in api.init(project.write({"pyproject.toml": content}).root)["error"]
    assert (project / "pyproject.toml").read_bytes() == content
    assert not (project / ".git/hooks/pre-commit").exists()


@pytest.mark.usefixtures("all_plugins")
def test_doctor_on_a_healthy_project_creates_nothing_and_uses_no_network(project, tmp_path):
    # The confinement that it tries has a Unix socket of its own.
    is_network = "e.startswith('socket.get') or e == 'socket.__new__' and a[1] in (2, 10)"
    spy = f"import os, sys; sys.addaudithook(lambda e, a: ({is_network}) and os._exit(9))"
    (tmp_path / "sitecustomize.py").write_text(spy)
    api.install(project.root)
    result = project.verel("doctor", "--json", env={"PYTHONPATH": str(tmp_path)})
    assert (result.status, {status for status, _ in checks(result).values()}) == (0, {"ok"})
    assert list(Path(os.environ["XDG_CONFIG_HOME"]).iterdir()) == []
    assert not (project / ".git/verel").exists()


def test_doctor_names_each_thing_that_is_wrong(project, tmp_path):
    project.configure("ruff", verel='base = "nowhere"').write({"verel-waivers.toml": "oops"})
    broken = fake_tool(tmp_path / "tools", "ruff", "raise SystemExit('no such binary')")
    result = project.verel("doctor", "--json", env=broken | {"VEREL_RUNNER_ED25519_SEED": "0"})
    assert result.status == 1
    for name, status, cause in [
        ("ruff", "fail", "no such binary"),
        ("waivers", "fail", "verel-waivers.toml:1"),
        ("base", "fail", "'nowhere'"),
        ("keys", "fail", "64 hexadecimal digits"),
        ("hooks", "warn", "verel install"),
    ]:
        assert (checks(result)[name][0], cause in checks(result)[name][1]) == (status, True)


def test_doctor_on_agents_and_the_model(project):
    api.install(project.root, agent="codex")
    whole = checks(project.verel("doctor", "--json", env={"VEREL_LLM_PROVIDER": "opnai"}))
    (project / ".codex/verel").unlink()

    assert whole["agents"] == ("ok", "codex")
    assert (whole["model"][0], "openai" in whole["model"][1]) == ("warn", True)
    assert "Run `verel install --agent codex`" in str(api.doctor(project.root)["checks"])
