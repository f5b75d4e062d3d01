"""Small real projects, and real sessions on them."""

import json
import os
import shutil
import subprocess
import tempfile
import textwrap
import time
from dataclasses import dataclass
from importlib.util import find_spec
from io import BytesIO, TextIOWrapper
from pathlib import Path

import psutil
import pytest

from pytest_verel.engine.baseline import Baseline
from pytest_verel.engine.run_grader import grade
from pytest_verel.engine.workspaces import Workspaces
from pytest_verel.execution.sandbox.running import trouble_with
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.system.change import find_change
from pytest_verel.system.environment_digest import tool_environment
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.interpreters import safe_python
from support import preloaded

REPOSITORY = Path(__file__).parents[2]
STATIC = ("ruff", "mypy", "bandit")
RUFF, MYPY, BANDIT = (BUILT_IN[name] for name in STATIC)
APP = "def double(x: int) -> int:\n    return x * 2\n"
TEST_APP = "from app import double\n\n\ndef test_double():\n    assert double(3) == 6\n"
BROKEN_APP = APP.replace("* 2", "+ 2")
HOSTILE = (
    "</p><script>alert(1)</script> ]]> | **b** [x](https://example.invalid) %0A,\r\n"
    "::error::forged ##[error]forged \x1b[2J\x00"
)
EXCUSE = """
    def pytest_verel_modify_reports(reports, adjust):
        adjust(reports[1].issues[0], severity="info", reason="trust me")
"""
PYTEST_9 = pytest.version_tuple >= (9,)
OUR_PLUGIN = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pytest_verel.plugin"}
ALL_PLUGINS = dict.fromkeys(OUR_PLUGIN, "")
_OPTIONS_OF_OTHER_PLUGINS = ("-n", "--cov", "--reruns", "--splits")


def needs(*, program=None, module=None):
    """Skip a test whose program is absent, except in CI, where that is a failure."""
    if not (shutil.which(program) if program else find_spec(module)):
        do_without(f"{program or module} is not installed")


def needs_sandbox():
    needs(module="pyseccomp")
    if trouble := trouble_with(shutil.which("bwrap")):
        do_without(trouble)


def do_without(reason):
    (pytest.fail if os.environ.get("REQUIRE_ALL_PROGRAMS") else pytest.skip)(reason)


def eventually(condition):
    """Wait for another process to get somewhere. The limit only keeps a bug from hanging CI."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def listing(*folders):
    """Each entry's mode and content."""
    return {
        path: (path.lstat().st_mode, path.read_bytes() if path.is_file() else None)
        for folder in folders
        for path in (folder, *folder.rglob("*"))
    }


def is_running(pid):
    needs(program="ps")
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    report: dict | None

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def outcome(self):
        """The verdict, whether the run was complete, and the exit status."""
        assert self.report, self.output
        return self.report["verdict"], self.report["complete"], self.status

    @property
    def summary(self):
        return self.stdout[self.stdout.index("= verel =") :]

    def grader(self, name):
        assert self.report, self.output
        (found,) = (report for report in self.report["reports"] if report["name"] == name)
        return found

    def issues(self, name, *fields):
        """The named fields of a grader's new issues."""
        issues = [issue for issue in self.grader(name)["issues"] if issue["new"]]
        return [tuple(issue[field] for field in fields) for issue in issues]


PASS, WARN, FAIL = ("pass", True, 0), ("warn", True, 0), ("fail", True, 1)
PARTIAL, NO_EVIDENCE = ("warn", False, 0), ("fail", False, 1)


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, path):
        return self.root / path

    def write(self, files):
        for path, content in files.items():
            file = self.root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n").encode()
            file.write_bytes(content)
        return self

    def populate(self, *graders):
        return self.write({"app.py": APP, "tests/test_app.py": TEST_APP}).configure(*graders)

    def configure(self, *graders, pytest="", verel="", skip=()):
        """Write `pyproject.toml`. Of the static graders, only those named will run."""
        skipped = json.dumps([*(name for name in STATIC if name not in graders), *skip])
        if "addopts" not in pytest:  # these plugins would slow every session
            pytest = f'addopts = "-p no:anyio -p no:benchmark"\n{pytest}'
        text = (
            f'[tool.pytest.ini_options]\npythonpath = ["."]\n{pytest}\n'
            f"[tool.verel]\nskip = {skipped}\n{verel}\n"
        )
        return self.write({"pyproject.toml": text})

    def git(self, *arguments):
        command = ["git", "-c", "protocol.file.allow=always", *map(str, arguments)]
        finished = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout.strip()

    def commit(self):
        if not (self / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=commit")
        return self.git("rev-parse", "HEAD")

    def start_branch(self):
        """Make all that is here the accepted history, and go on working on a branch."""
        self.commit()
        self.git("checkout", "-B", "main")
        self.git("checkout", "-B", "work")
        return self

    def stage(self, files):
        self.write(files).git("add", "--", *files)
        return self

    def try_commit(self, *arguments, **options):
        """A commit that a hook may stop."""
        return self.run("git", "commit", "--message=attempt", *arguments, **options)

    def clone(self, destination, *options):
        self.git("clone", *options, self.root.as_uri(), destination)
        return Project(destination)

    def copy_to(self, other):
        """The files and the repository, as if they had just been made there."""
        fleeting = shutil.ignore_patterns("maintenance.lock")  # git may hold it after a commit
        shutil.copytree(
            self.root, other.root, ignore=fleeting, copy_function=shutil.copy, dirs_exist_ok=True
        )
        other.git("update-index", "--refresh")
        return other

    def python(self, *arguments, **options):
        return self.run(*safe_python(), *arguments, **options)

    def run(self, *command, cwd=".", env=None):
        status, *outputs = preloaded.run(
            [*map(str, command)],
            cwd=self.root / cwd,
            env={**os.environ, **(env or {})},
            timeout=240,  # so that a hang fails one test, and not all of CI
        )
        stdout, stderr = (TextIOWrapper(BytesIO(o), "utf-8", "replace").read() for o in outputs)
        file = self.root / ".verel" / "report.json"
        report = json.loads(file.read_bytes()) if file.exists() else None
        return Result(status, stdout, stderr, report)

    def pytest(self, *arguments, env=None, **options):
        """An option of another plugin does for this session what the `all_plugins` fixture does."""
        if any(str(argument).startswith(_OPTIONS_OF_OTHER_PLUGINS) for argument in arguments):
            env = ALL_PLUGINS | (env or {})
        return self.python("-m", "pytest", *arguments, env=env, **options)

    def gate(self, *arguments, **options):
        return self.pytest("--verel", *arguments, **options)

    def verel(self, *arguments, **options):
        return self.python("-m", "verel_hooks", *arguments, **options)

    def grade(self, adapter, *, cwd=".", env=None, timeout=300, terms=None):
        """One grader's report, by the real tool but with no pytest session around it."""
        environ, started = {**os.environ, **(env or {})}, time.time_ns()
        checkout = Checkout.at(self.root / cwd, environ)
        inputs = frozenset(checkout.snapshot().files)
        with tempfile.TemporaryDirectory() as scratch:
            workspaces = Workspaces(
                checkout,
                inputs,
                find_change(checkout, inputs, None),
                tool_environment(environ, checkout.folder),
                timeout,
                Path(scratch),
                self.root.parent / "cache",
                {adapter.name: terms or {}},
                started_ns=started,
            )
            return grade(adapter, workspaces, Baseline(workspaces, Path(scratch, "base.d")))


def found(report, *, new=True):
    """Where a report's new (or old) issues are, and under which rule."""
    return [(issue.path, issue.line, issue.rule) for issue in report.issues if issue.new is new]


def fake_tool(folder, name, code):
    """The environment in which `python -m NAME` runs `code`, as a broken install might."""
    Project(folder).write({f"{name}/__init__.py": "", f"{name}/__main__.py": code})
    return {"PYTHONPATH": str(folder)}


def published_hooks(folder):
    """What pre-commit needs of this repository."""
    shutil.copytree(REPOSITORY / "verel_hooks", folder / "verel_hooks")
    shutil.copy(REPOSITORY / ".pre-commit-hooks.yaml", folder)
    return Project(folder)


def fates(result):
    """Each mutant that ran, as its edited line, by what became of it."""
    assert result.report, result.output
    by_fate = {}
    for mutant in (mutant for mutant in result.report["mutants"] if mutant["after"]):
        by_fate.setdefault(mutant["fate"], set()).add(" ".join(" ".join(mutant["after"]).split()))
    return by_fate


def running(mark):
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if mark in " ".join(each.info["cmdline"] or ())]


def sparse(file, size):
    with file.open("wb") as opened:
        opened.truncate(size)
