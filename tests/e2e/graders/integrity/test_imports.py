"""A replay must run the code that it is meant to, or say that it could not."""

import shutil
import sysconfig

import pytest
from support.projects import APP, BROKEN_APP, FAIL, WARN, Project, needs

TEST = "from pkg.app import double\ndef test_double(): assert double(3) {}\n"
BASE = {"src/pkg/__init__.py": "", "src/pkg/app.py": APP, "tests/test_it.py": TEST.format("== 6")}
WEAKENED = {"src/pkg/app.py": BROKEN_APP, "tests/test_it.py": TEST.format("> 0")}
FINDER = """
    import importlib.machinery, sys
    class Finder:
        def find_spec(name, path=None, target=None):
            if name == "pkg":
                return importlib.machinery.PathFinder.find_spec(name, [{src!r}])
    sys.meta_path.insert(0, Finder)
"""


def rules(result):
    return [rule for (rule,) in result.issues("integrity", "rule")]


@pytest.mark.parametrize(
    "how", ["import sys; sys.path.append({src!r})", FINDER], ids=["pth", "finder"]
)
def test_an_editable_install_with_a_generated_file_is_led_into_the_copy(
    change, folder, tmp_path, how
):
    site = Project(tmp_path / "site").write(
        {"sitecustomize.py": how.format(src=str(folder / "src"))}
    )
    generated = {
        ".gitignore": "_built.py",
        "src/pkg/_built.py": "",
        "src/pkg/__init__.py": "from . import _built",
    }
    result = change(BASE | generated, WEAKENED, env={"PYTHONPATH": str(site.root)})
    assert (result.outcome, rules(result)) == (FAIL, ["hidden-failure"])


def test_a_module_that_was_compiled_in_place_does_not_stand_in_for_its_source(change, folder):
    needs(program="cc")
    folder.write({"src/pkg/app.py": BROKEN_APP, "src/pkg/__init__.py": ""})
    built = folder.python("-m", "mypyc", "pkg/app.py", cwd="src", env={"MYPYC_OPT_LEVEL": "0"})
    assert (folder / f"src/pkg/app{sysconfig.get_config_var('EXT_SUFFIX')}").exists(), built.output
    shutil.rmtree(folder / "src/build")

    result = change(BASE | {".gitignore": "*.so"}, WEAKENED, "-o", "pythonpath=src")

    assert rules(result) == ["hidden-failure"]


def test_code_that_comes_from_elsewhere_proves_nothing_and_says_so(change, tmp_path):
    elsewhere = Project(tmp_path / "installed")
    elsewhere.write({"pkg/__init__.py": "", "pkg/app.py": BROKEN_APP})
    result = change(BASE, WEAKENED, env={"PYTHONPATH": str(elsewhere.root)})
    assert (result.outcome, rules(result)) == (WARN, ["unproven"])
    assert f"pkg.app was imported from {elsewhere / 'pkg/app.py'}" in result.summary


def test_a_package_that_moves_into_src_is_followed(change):
    flat = {path.removeprefix("src/"): text for path, text in BASE.items()}
    moved = {**dict.fromkeys(flat), **BASE, **WEAKENED, "pytest.ini": "[pytest]\npythonpath = src"}
    assert rules(change(flat, moved)) == ["hidden-failure"]


def test_tests_that_cannot_pass_in_a_copy_prove_nothing(change):
    base = BASE | {"src/pkg/__init__.py": "import os\nassert 'VEREL_CONFINED' not in os.environ"}
    result = change(base, WEAKENED, "-o", "pythonpath=src")
    assert rules(result) == ["unproven"]
    assert "a copy lies in another folder" in result.summary
