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
            if name == "by_finder":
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
def editor(tmp_path):
    """The variables of an editor's commit: no environment is active, and no Python is at hand."""
    programs = Project(tmp_path / "programs")
    for name in ("git", "sh", "cat", "dirname", "rm", "env"):
        (programs / name).symlink_to(shutil.which(name))
    return {"PATH": str(programs.root)}


def test_an_editable_install_does_not_leak_the_working_tree_in(folder, editor):
    """Each module has a folder of its own, so only one kind of install leads to it."""
    names = ["by_path", "by_finder", "by_link", "by_variable"]
    tests = f"""
        import importlib, subprocess, sys, pytest
        pytestmark = pytest.mark.parametrize("name", {names})
        def test_here(name):
            assert importlib.import_module(name).double(3) == 6
        def test_in_a_child(name, tmp_path):
            code = f"import {{name}} as a, sitecustomize as s; assert a.double(3) == 6 == s.THEIRS"
            subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    """

    def modules(code):
        return {f"src/{name}/{name}.py": code for name in names}

    folder.write(modules(APP) | {"tests/test_app.py": tests}).configure().start_branch()
    packages, source = environment(folder / ".venv"), folder / "src"
    finder = FINDER.format(file=str(source / "by_finder/by_finder.py"))
    packages.write({"path.pth": str(source / "by_path")})
    packages.write({"finder.pth": "import finder", "finder.py": finder})
    (packages / "by_link.py").symlink_to(source / "by_link/by_link.py")
    # Not among the packages, where Debian's own would come first.
    folder.write({".venv/custom/sitecustomize.py": "THEIRS = 6"})
    editor["PYTHONPATH"] = f"{folder / '.venv/custom'}{os.pathsep}{source / 'by_variable'}"
    api.install(folder.root)

    folder.stage(modules(BROKEN_APP)).write(modules(APP))
    assert folder.try_commit(env=editor).grader("tests")["summary"] == "8 failed"
    folder.stage(modules(APP + "#\n")).write(modules(BROKEN_APP))
    assert folder.try_commit(env=editor).outcome == PASS


@pytest.mark.usefixtures("all_plugins")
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
