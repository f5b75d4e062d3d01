"""Which Python a hook uses, and where that Python's imports lead."""

import os
import shutil
import site
import subprocess
import venv
from pathlib import Path

import pytest
from support.projects import APP, BROKEN_APP, FAIL, PASS, TEST_APP, Project, needs

from verel_hooks import api
from verel_hooks.commits.install_hooks import LAUNCHER

# What setuptools writes for a flat layout, in outline.
FINDER = """
    import importlib.util, sys
    class Finder:
        @classmethod
        def find_spec(cls, name, path=None, target=None):
            if name == "app":
                return importlib.util.spec_from_file_location(name, {file!r})
    sys.meta_path.append(Finder)
"""


def environment(folder, *, with_verel=True):
    """A virtual environment that borrows our packages. Returns its own folder of packages."""
    venv.create(folder, symlinks=True)
    (packages,) = Path(folder).glob("lib/*/site-packages")
    borrowing = (f"import site; site.addsitedir({ours!r})\n" for ours in site.getsitepackages())
    Project(folder).write({".gitignore": "*"})
    return Project(packages).write({"~ours.pth": "".join(borrowing) * with_verel})


@pytest.fixture
def editor(tmp_path, all_plugins):
    """The variables of an editor's commit: no environment is active, and no Python is at hand."""
    programs = Project(tmp_path / "programs")
    for name in ("git", "sh", "cat", "dirname", "rm", "env"):
        (programs / name).symlink_to(shutil.which(name))
    return {"PATH": str(programs.root)}


@pytest.mark.parametrize("install", ["a path", "a finder", "a link", "PYTHONPATH"])
def test_an_editable_install_does_not_leak_the_working_tree_in(folder, editor, install):
    test = """
        import subprocess, sys
        def test_in_a_child(tmp_path):
            code = "import app, sitecustomize; assert app.double(3) == 6 == sitecustomize.THEIRS"
            subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    """
    files = {"src/app.py": APP, "tests/test_app.py": TEST_APP, "tests/test_child.py": test}
    folder.write(files).configure().start_branch()
    packages = environment(folder / ".venv")
    # Not among the packages, where Debian's own would come first.
    editor["PYTHONPATH"] = str(folder / ".venv/custom")
    folder.write({".venv/custom/sitecustomize.py": "THEIRS = 6"})
    if install == "a path":
        packages.write({"app.pth": str(folder / "src")})
    elif install == "a finder":
        finder = FINDER.format(file=str(folder / "src/app.py"))
        packages.write({"app.pth": "import finder", "finder.py": finder})
    elif install == "a link":
        (packages / "app.py").symlink_to(folder / "src/app.py")
    else:
        editor["PYTHONPATH"] += f"{os.pathsep}{folder / 'src'}"
    api.install(folder.root)

    folder.stage({"src/app.py": BROKEN_APP}).write({"src/app.py": APP})
    assert folder.try_commit(env=editor).grader("tests")["summary"] == "2 failed"
    folder.stage({"src/app.py": APP + "#\n"}).write({"src/app.py": BROKEN_APP})
    assert folder.try_commit(env=editor).outcome == PASS


def test_a_worktree_that_shares_the_environment_is_graded_on_its_own_code(folder, editor, tmp_path):
    folder.write({"src/app.py": APP, "tests/test_app.py": TEST_APP}).configure().start_branch()
    environment(folder / ".venv").write({"app.pth": str(folder / "src")})
    api.install(folder.root)
    folder.git("worktree", "add", "-b", "side", tmp_path / "side")
    side = Project(tmp_path / "side").stage({"src/app.py": BROKEN_APP})

    by_hand = side.run(
        folder / ".venv/bin/python", "-mpytest", "--verel-stage=pre-commit", env=editor
    )
    assert by_hand.outcome == PASS  # on the other worktree's code
    assert side.try_commit(env=editor).outcome == FAIL


def test_the_order_in_which_environments_are_tried(project, editor, tmp_path):
    def chosen(*arguments, **variables):
        result = project.run("sh", LAUNCHER, "version", *arguments, env=editor | variables)
        return result.stderr.split()[0] if result.status == 0 else result.stderr

    def announcing(folder, **options):
        line = f"import os; os.write(2, b'{folder.name} ')"
        environment(folder, **options).write({"a.pth": line})
        return str(folder)

    assert "(tried: no Python)" in chosen()
    on_path = {"PATH": f"{announcing(tmp_path / 'path')}/bin:{editor['PATH']}"}
    assert chosen(**on_path) == "path"
    project.git("config", "verel.python", f"{announcing(tmp_path / 'recorded')}/bin/python")
    assert chosen(**on_path) == "recorded"

    environment(project / ".venv", with_verel=False)
    assert chosen(**on_path) == "recorded"  # which will run the tests in .venv
    announcing(project / ".venv")
    assert chosen() == ".venv"
    environment(tmp_path / "unrelated", with_verel=False)
    assert chosen(VIRTUAL_ENV=str(tmp_path / "unrelated")) == ".venv"
    active = {"VIRTUAL_ENV": announcing(tmp_path / "active")}
    assert chosen(**active) == "active"

    command = f"env 'PATH={announcing(tmp_path / 'by-command')}/bin'"
    assert chosen("--command", command, **active) == "by-command"
    api.install(project.root, command="absent run")
    assert "(tried: `absent run python`, if" in chosen(**active)


def test_a_missing_install_stops_the_commit(hooked, editor):
    environment(hooked / ".venv", with_verel=False)
    result = hooked.try_commit("--allow-empty", env=editor)
    assert (result.status, ".venv, has no pytest" in result.stderr) == (1, True)
    hooked.git("config", "--unset", "verel.python")
    result = hooked.try_commit("--allow-empty", env=editor)
    assert (result.status, "pytest-verel is not installed" in result.stderr) == (1, True)


def test_the_scripts_pass_shellcheck():
    needs(program="shellcheck")
    subprocess.run(["shellcheck", *LAUNCHER.parent.glob("*.sh")], check=True)
