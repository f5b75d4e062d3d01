"""The plugin as pytest loads it, with the gate on and off."""

import pkgutil

import pytest
from support.projects import PASS, Project, needs

import pytest_verel
import verel_hooks


def test_without_the_flag_nothing_happens_and_nothing_heavy_is_imported(project):
    source = """
        import sys, freezegun
        def test():
            assert not {"pydantic", "nacl"} & sys.modules.keys()
            with freezegun.freeze_time():  # which reads each name of each module
                pass
            ours = {name for name in sys.modules if name.startswith("pytest_verel")}
            assert ours == {"pytest_verel", "pytest_verel.plugin", "pytest_verel.hookspecs"}
    """
    result = project.write({"tests/test_x.py": source}).pytest("-q")
    assert (result.status, "verel" in result.output) == (0, False), result.output
    assert not (project / ".verel").exists()


def test_freezegun_finds_nothing_to_search_in_the_gates_modules(project):
    source = """
        import sys, freezegun
        def test():
            assert dir(sys.modules["pytest_verel.engine.run"]) == []
    """
    assert project.write({"tests/test_x.py": source}).gate().outcome == PASS


def test_addopts_turns_it_on_and_a_flag_turns_it_off_again(project):
    project.configure(pytest='addopts = "--verel-stage=pre-commit"')
    assert project.pytest("--no-verel").report is None
    assert project.pytest().report["stage"] == "pre-commit"


def test_a_flag_that_needs_the_gate_says_that_it_is_off(project):
    assert "--verel-strict does nothing without --verel" in project.pytest("--verel-strict").stdout


@pytest.mark.parametrize("plugins", ["terminal", "cacheprovider logging warnings capture"])
def test_it_needs_none_of_pytests_optional_plugins(project, plugins):
    result = project.gate(*(word for name in plugins.split() for word in ("-p", f"no:{name}")))
    assert result.outcome == PASS
    assert "verel: PASS" in result.stdout


def test_it_works_with_autoloading_off_but_not_from_a_conftest(project):
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert project.gate("-p", "verel", env=env).outcome == PASS
    late = project.write({"conftest.py": "pytest_plugins = ['pytest_verel.plugin']"}).gate(env=env)
    assert (late.status, "-p verel" in late.stderr) == (4, True)


def test_an_artifacts_folder_elsewhere_is_not_taken_for_a_test_path(project, tmp_path):
    elsewhere = Project(tmp_path / "out")
    result = project.gate("--verel-dir", elsewhere.root)
    assert (result.status, result.report) == (0, None)
    assert "left out by the policy" in result.summary
    assert project.verel("verify", elsewhere / "receipt.json").status == 0

    program = f"import pytest; print(+pytest.main(['--verel', '--verel-dir', '{elsewhere.root}']))"
    assert project.python("-c", program).stdout.endswith("=\n0\n")


def test_nor_by_the_xdist_workers_when_it_is_new(project, tmp_path):
    result = project.gate("--verel-dir", tmp_path / "new", "-n1", "--max-worker-restart=0")
    assert (result.status, "verel: PASS" in result.stdout) == (0, True)


def test_every_module_imports_without_a_warning(folder):
    needs(module="mcp")  # and with it, the other extras
    modules = [
        module.name
        for package in (pytest_verel, verel_hooks)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    result = folder.python("-W", "error", "-c", f"import {', '.join(modules)}")
    assert (result.status, result.output) == (0, "")


def test_every_public_name_loads_and_no_other():
    assert all(getattr(pytest_verel, name) for name in pytest_verel.__all__)
    with pytest.raises(AttributeError):
        pytest_verel.Rules  # noqa: B018
