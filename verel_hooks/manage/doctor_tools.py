"""What `verel doctor` says of each static tool: where it was found, and what will run."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial, reduce
from importlib import metadata

from pytest_verel.bus.policy import ResolvedPolicy, Role
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.plan import terms_of
from pytest_verel.engine.settings import Settings, read_settings
from pytest_verel.errors import SettingsError
from pytest_verel.graders.discovery.invocation import Invocation
from pytest_verel.graders.installations import OFFLINE
from pytest_verel.graders.project_tool import ProjectTool
from pytest_verel.graders.registry import BUILT_IN, python_tools, scanners
from pytest_verel.messages.text import count, last_lines
from pytest_verel.system import process
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.interpreters import safe_python
from verel_hooks.manage.doctor_status import FAIL, OK, WARN, CheckResult

_PATIENCE_SECONDS = 60


class ToolChecks:
    def __init__(self, project: Checkout, environ: Mapping[str, str]) -> None:
        self._project, self._environ = project, environ
        self._settings = Settings(home=lambda: (project, None))
        with suppress(SettingsError):  # another check reports that
            self._settings = read_settings(project.upwards())
        #: Each grader's strictest role in any stage.
        self._roles: dict[str, Role] = {}
        with suppress(SettingsError):
            first, *rest = (terms_of(self._settings, stage, BUILT_IN) for stage in Stage)
            self._roles = dict(reduce(ResolvedPolicy.tightened, rest, first).roles)

    def checks(self) -> Iterator[tuple[str, Callable[[], CheckResult]]]:
        for name, tool in (python_tools() | scanners()).items():
            if not isinstance(tool, ProjectTool):
                yield name, partial(self._ours, name)
            elif BUILT_IN[name].stages or name in self._roles or self._places(name):
                yield name, partial(self._theirs, tool)

    def _ours(self, name: str) -> CheckResult:
        return self._trouble(name, [*safe_python(), "-m", name]) or (OK, metadata.version(name))

    def _theirs(self, tool: ProjectTool) -> CheckResult:
        name, places, role = tool.name, self._places(tool.name), self._roles.get(tool.name)
        found = f"found in {places}" if places else "not found in the project"
        if name in self._settings.commands:
            return OK, f"{found}; the command of that name in [tool.verel] runs in its place"
        if role is Role.SKIPPED:
            return OK, f"{found}; the policy skips it"
        if role is None:
            job = BUILT_IN[name].job
            others = (n for n in self._settings.chosen_tools.roles if BUILT_IN[n].job == job)
            return OK, f"{found}; not run, since the project runs {' and '.join(others)}"
        said = [found]
        for invocation in tool.invocations(self._settings.chosen_tools, self._project.prefix):
            installed = tool.installation(invocation, self._project.folder, self._environ)
            if installed is None:
                problem = f"{found}, but not installed, so runs are incomplete"
                status = self._status(name) if tool.is_brought else WARN
                return status, f"{problem}. {_remedy(tool, invocation)}"
            if trouble := self._trouble(name, [*installed.command]):
                return trouble
            copy = f"{installed.version} from {installed.origin}"
            said.append(f"runs {_described(tool, invocation)}, with {copy}")
        return OK, "; ".join([*said, *["it only warns"] * (role is Role.ADVISORY)])

    def _places(self, name: str) -> str:
        return ", ".join(self._settings.chosen_tools.usage[name].places)

    def _status(self, name: str) -> str:
        return FAIL if self._roles.get(name) is Role.REQUIRED else WARN

    def _trouble(self, name: str, command: list[str]) -> CheckResult | None:
        env, root = {**self._environ, **OFFLINE}, self._project.root
        done = process.run([*command, "--version"], cwd=root, env=env, timeout=_PATIENCE_SECONDS)
        if done and not done.returncode:
            return None
        said = " ".join(last_lines(done.stderr, 3).split()) if done else "it gave no answer"
        return self._status(name), f"it does not run: {said}"


def _described(tool: ProjectTool, invocation: Invocation) -> str:
    command, targets = shlex.join([*tool.invoked_as, *invocation.arguments]), invocation.targets
    where = "" if invocation.cwd == "." else f" in {invocation.cwd}"
    if targets is None:
        return f"`{command}`{where}"
    files = count(len(targets), "file") if invocation.is_listed else ", ".join(targets)
    return f"`{command}`{where} on {files or 'files that are not there'}"


def _remedy(tool: ProjectTool, invocation: Invocation) -> str:
    install = "pre-commit install-hooks" if invocation.hook else f"pip install {tool.invoked_as[0]}"
    return f'Run `{tool.install_with or install}`, or add `skip = ["{tool.name}"]` to [tool.verel]'
