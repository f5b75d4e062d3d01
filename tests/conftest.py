import os
import shutil
import signal
import tempfile

import hypothesis
import pytest
from support.projects import ALL_PLUGINS, APP, MYPY, OUR_PLUGIN, PASS, REPOSITORY, Project

from verel_hooks import api

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.register_profile("long", max_examples=10_000, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
# A background job ignores Ctrl-C, and so would each process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

_OUTSIDE = (
    *("CI", "COV_", "GIT", "MYPY", "RUFF_", "VEREL_", "PYTEST_ADDOPTS", "PRE_COMMIT"),
    *("VIRTUAL_ENV", "CONDA_PREFIX"),
    *("FORCE_COLOR", "NO_COLOR", "PY_COLORS", "PYTHONDONTWRITEBYTECODE"),
)


@pytest.fixture(autouse=True)
def _own_machine(tmp_path_factory, monkeypatch):
    """Give each test its own keys and git settings, and no word from the CI that runs it."""
    _isolate(tmp_path_factory, monkeypatch)


def _isolate(tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if name.startswith(_OUTSIDE)]:
        monkeypatch.delenv(name)
    for name in ("XDG_CONFIG_HOME", "TMPDIR"):  # `mktemp` would list all the earlier ones
        monkeypatch.setenv(name, tempfile.mkdtemp(prefix="", dir=tmp_path_factory.getbasetemp()))
    monkeypatch.setenv("VEREL_MEMORY_EMBEDDINGS", "off")  # or a recall would download a model
    monkeypatch.setenv("KF_RULE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "secret-rules"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "tests")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tests@example.invalid")


@pytest.fixture(autouse=True)
def _quick_starts(request, monkeypatch):
    """Most of a test's time goes into starting and ending Pythons, so make that cheaper.

    The files at the top of a tier get every plugin, as a user would. Those that test the demos and
    the plugin's loading also get Python as a user has it.
    """
    is_at_top = request.path.parents[1] == REPOSITORY / "tests"
    if not is_at_top or request.path.stem in ("test_docs", "test_services"):
        monkeypatch.setenv("PYTHONPATH", str(REPOSITORY / "tests/startup"), prepend=os.pathsep)
    if not is_at_top:
        monkeypatch.setenv("PYDANTIC_DISABLE_PLUGINS", "__all__")  # it would search every package
        for name, value in OUR_PLUGIN.items():
            monkeypatch.setenv(name, value)


@pytest.fixture
def all_plugins(monkeypatch):
    """Sessions find every installed plugin by its entry point, where they would load only ours."""
    for name in ALL_PLUGINS:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def folder(tmp_path):
    """An empty folder."""
    return Project(tmp_path / "project")


@pytest.fixture
def project(folder, _clean_project):
    """A clean project with one passing test, on a branch. Only the tests are graded."""
    return _clean_project.copy_to(folder)


@pytest.fixture
def passed(project, _passed_project):
    """That project after a gate: it has a receipt that verifies, and this machine has the key."""
    original, keys = _passed_project
    shutil.copytree(keys, os.environ["XDG_CONFIG_HOME"], dirs_exist_ok=True)
    for left in (".verel", ".git/verel"):
        shutil.copytree(original / left, project / left)
    return project


@pytest.fixture
def changed(project):
    """That project with a harmless change that is not committed."""
    return project.write({"app.py": f"{APP}\nLIMIT = 5\n"})


@pytest.fixture
def memory(folder):
    return api.memory(folder.root)


@pytest.fixture
def home(tmp_path, monkeypatch, _own_machine):
    """A home folder with a diary in it."""
    home = tmp_path / "home"
    (home / ".notes").mkdir(0o700, parents=True)
    (home / ".notes/diary").write_text("ten years")
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.fixture
def state_of():
    def state(project):
        paths = (path for path in project.root.rglob("*") if ".git" not in path.parts)
        files = {path: (path.read_bytes(), path.stat().st_mode) for path in paths if path.is_file()}
        return files, *map(project.git, ("show-ref", "status")), project.git("ls-files", "--stage")

    return state


@pytest.fixture
def quick_go_builds(monkeypatch):
    """On a new machine Go first compiles its standard library, which need not be optimised."""
    monkeypatch.setenv("GOFLAGS", "'-gcflags=all=-N -l -dwarf=false'")


@pytest.fixture
def warm_mypy(tmp_path, _mypy_cache):
    """Under `Project.grade`, a mypy with no settings has analysed the builtins already."""
    shutil.copytree(_mypy_cache, tmp_path / "cache")


@pytest.fixture(scope="session")
def _clean_project(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        _isolate(tmp_path_factory, patch)
        return Project(tmp_path_factory.mktemp("clean")).populate().start_branch()


@pytest.fixture(scope="session")
def _passed_project(tmp_path_factory, _clean_project):
    with pytest.MonkeyPatch.context() as patch:
        _isolate(tmp_path_factory, patch)
        project = _clean_project.copy_to(Project(tmp_path_factory.mktemp("passed")))
        assert project.gate().outcome == PASS
        return project, os.environ["XDG_CONFIG_HOME"]


@pytest.fixture(scope="session")
def _mypy_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        _isolate(tmp_path_factory, patch)
        home = tmp_path_factory.mktemp("mypy")
        Project(home / "project").write({"warm_up.py": ""}).grade(MYPY)
        return home / "cache"
