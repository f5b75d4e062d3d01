"""A replay must run the code that it is meant to, or say that it could not."""

import sys
import sysconfig

from support.projects import APP, BROKEN_APP, FAIL, WARN, Project, needs

TEST = "from pkg.app import double\ndef test_double(): assert double(3) {}\n"
BASE = {"src/pkg/__init__.py": "", "src/pkg/app.py": APP, "tests/test_it.py": TEST.format("== 6")}
WEAKENED = {"src/pkg/app.py": BROKEN_APP, "tests/test_it.py": TEST.format("> 0")}
#: The two ways in which an editable install finds its package.
EDITABLE = """
    import importlib.machinery, sys
    sys.path.append({by_path!r})
    class Finder:
        def find_spec(name, path=None, target=None):
            if name == "by_finder":
                return importlib.machinery.PathFinder.find_spec(name, [{by_finder!r}])
    sys.meta_path.insert(0, Finder)
"""
#: `pkg.app` as an extension module, with the bug of `BROKEN_APP`.
COMPILED = """
    #include <Python.h>
    static PyObject *add(PyObject *self, PyObject *x) {
        return PyLong_FromLong(PyLong_AsLong(x) + 2);
    }
    static PyMethodDef functions[] = {{"double", add, METH_O}, {NULL}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "app", NULL, -1, functions};
    PyMODINIT_FUNC PyInit_app(void) { return PyModule_Create(&module); }
"""


def rules(result):
    return [rule for (rule,) in result.issues("integrity", "rule")]


def package(path, code, check):
    """Its module, and a test that is named after it."""
    name = path.rpartition("/")[2]
    test = TEST.format(check).replace("pkg", name).replace("test_double", f"test_{name}")
    return {f"{path}/__init__.py": "", f"{path}/app.py": code, f"tests/test_{name}.py": test}


def test_editable_installs_and_a_move_into_src_are_followed_into_the_copy(change, folder, tmp_path):
    hooks = EDITABLE.format(by_path=str(folder / "one"), by_finder=str(folder / "two"))
    site = Project(tmp_path / "site").write({"sitecustomize.py": hooks})
    base = package("moved", APP, "== 6")
    now = dict.fromkeys(base) | package("src/moved", BROKEN_APP, "> 0")
    for path in ("one/by_path", "two/by_finder"):
        generated = {f"{path}/_built.py": "", f"{path}/__init__.py": "from . import _built"}
        base |= package(path, APP, "== 6") | generated
        now |= package(path, BROKEN_APP, "> 0") | generated

    result = change(
        base | {".gitignore": "_built.py"},
        now | {"pytest.ini": "[pytest]\npythonpath = src"},
        env={"PYTHONPATH": str(site.root)},
    )

    assert result.outcome == FAIL
    assert sorted(result.issues("integrity", "path", "rule")) == [
        (f"tests/test_{name}.py", "hidden-failure") for name in ("by_finder", "by_path", "moved")
    ]


def test_a_module_that_was_compiled_in_place_does_not_stand_in_for_its_source(
    change, folder, tmp_path
):
    needs(program="cc")
    source = Project(tmp_path).write({"app.c": COMPILED}) / "app.c"
    options = ["-shared", "-fPIC", f"-I{sysconfig.get_path('include')}"]
    options += ["-undefined", "dynamic_lookup"] * (sys.platform == "darwin")
    target = f"src/pkg/app{sysconfig.get_config_var('EXT_SUFFIX')}"
    built = folder.write(BASE).run("cc", *options, source, "-o", target)
    assert built.status == 0, built.output

    result = change(BASE | {".gitignore": "*.so"}, WEAKENED, "-o", "pythonpath=src")

    assert rules(result) == ["hidden-failure"]


def test_code_that_comes_from_elsewhere_proves_nothing_and_says_so(change, tmp_path):
    elsewhere = Project(tmp_path / "installed")
    elsewhere.write({"pkg/__init__.py": "", "pkg/app.py": BROKEN_APP})
    result = change(BASE, WEAKENED, env={"PYTHONPATH": str(elsewhere.root)})
    assert (result.outcome, rules(result)) == (WARN, ["unproven"])
    assert f"pkg.app was imported from {elsewhere / 'pkg/app.py'}" in result.summary


def test_tests_that_cannot_pass_in_a_copy_prove_nothing(change):
    base = BASE | {"src/pkg/__init__.py": "import os\nassert 'VEREL_CONFINED' not in os.environ"}
    result = change(base, WEAKENED, "-o", "pythonpath=src")
    assert rules(result) == ["unproven"]
    assert "a copy lies in another folder" in result.summary
