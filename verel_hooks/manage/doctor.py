"""Check that everything the gate needs is in place. This creates nothing and uses no network."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path

from pytest_verel.bus.intent import CONTRACTS, INVARIANTS, SPEC
from pytest_verel.bus.policy import ResolvedPolicy, Role
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.plan import terms_of
from pytest_verel.engine.settings import read_settings
from pytest_verel.errors import ModelError, SandboxError, VerelError
from pytest_verel.execution.child.rules import AUDIT_HOOK
from pytest_verel.execution.detect_confinement import working_means
from pytest_verel.execution.sandbox.running import Sandbox
from pytest_verel.execution.sandbox.settings import SANDBOX, SandboxSettings
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.memory.waivers import NAME, read_waivers
from pytest_verel.messages.text import count, last_lines, some_of
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.secret_variables import without_secrets
from pytest_verel.system import llm, process
from pytest_verel.system.base_commit import find_base
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.masking import redacted
from pytest_verel.system.pytest_settings import misread
from verel_hooks.agents.install_hooks import installed
from verel_hooks.commits.install_hooks import LAUNCHER, GitHooks
from verel_hooks.gate.environment import with_project_python
from verel_hooks.manage.doctor_environment import check_pytest
from verel_hooks.manage.doctor_memory import check_failure_memory, check_store
from verel_hooks.manage.doctor_status import FAIL, OK, WARN, CheckResult
from verel_hooks.manage.doctor_tools import ToolChecks
from verel_hooks.project.locate import project_at
from verel_hooks.project.results import DoctorResult

_PATIENCE_SECONDS = 60
_EXTRAS = {
    "audit": "pip-audit",
    "contracts": "crosshair-tool",
    "embeddings": "fastembed",
    "fleet": "dbos",
    "invariants": "hypothesis",
    "lancedb": "lancedb",
    "llm": "openai",
    "mcp": "mcp",
    "mem0": "mem0ai",
    "mutmut": "mutmut",
    "postgres": "psycopg",
    "redis": "redis",
    "sandbox": "pyseccomp",
    "serve": "uvicorn",
    "sight": "axe-playwright-python",
}
_ACTIVATION = ("VIRTUAL_ENV", "CONDA_PREFIX")
_UNTRIED = "by a command. It could use the network, so is not tried"


def doctor(repo: Path) -> DoctorResult:
    checks = []
    for name, check in _Doctor(project_at(repo)).checks():
        try:
            status, detail = check()
        except (VerelError, OSError) as error:
            status, detail = FAIL, str(error)
        checks.append({"name": name, "status": status, "detail": detail})
    return {"healthy": all(check["status"] != FAIL for check in checks), "checks": checks}


class _Doctor:
    def __init__(self, project: Checkout) -> None:
        self._project, self._environ = project, without_secrets(os.environ)

    def checks(self) -> Iterator[tuple[str, Callable[[], CheckResult]]]:
        yield "pytest", partial(check_pytest, self._project, self._environ)
        with suppress(VerelError):  # the check of pytest has reported that
            environ = with_project_python(self._project, self._environ)
            yield from ToolChecks(self._project, environ).checks()
        yield "extras", self._extras
        yield "settings", self._settings
        yield "waivers", self._waivers
        yield "base", self._base
        yield "keys", self._keys
        yield "hooks", self._hooks
        yield "agents", self._agents
        yield "model", self._model
        yield "confinement", self._confinement
        yield "sandbox", self._sandbox
        yield "memory", partial(check_failure_memory, self._project)
        yield "store", partial(check_store, self._project)

    def _extras(self) -> CheckResult:
        versions = {extra: _version(package) for extra, package in _EXTRAS.items()}
        said = [f"{_EXTRAS[extra]} {version}" for extra, version in versions.items() if version]
        if absent := [extra for extra, version in versions.items() if not version]:
            said.append(f"the rest is in pytest-verel[{','.join(absent)}]")
        return FAIL if any(map(self._is_wanted, absent)) else OK, "; ".join(said)

    def _settings(self) -> CheckResult:
        file = read_settings(self._project.upwards()).file
        if causes := misread(self._project.folder):  # some versions take a mark in an INI file
            status = FAIL if any(name.endswith(".toml") for name in causes) else WARN
            return status, " ".join(causes.values())
        return OK, f"[tool.verel] in {file}" if file else "the defaults"

    def _waivers(self) -> CheckResult:
        entries = read_waivers(self._project)
        expired = sum(entry.has_expired for entry in entries)
        detail = f"{len(entries)} in {NAME}, {expired} expired" if entries else "none"
        return WARN if expired else OK, detail

    def _base(self) -> CheckResult:
        base = find_base(self._project.repository, self._terms(Stage.PRE_COMMIT).base)
        if base.commit:
            return OK, f"{base.commit[:8]}, {base.origin}"
        return WARN, f"none, so every finding gates: {base.origin.removesuffix('.')}."

    def _keys(self) -> CheckResult:
        keyring = Keyring(os.environ)
        trusted = f"{count(len(keyring.trusted()), 'other key')} trusted"
        key = next(filter(None, [*keyring.from_environment(), keyring.from_file()]), None)
        if key and key.key_id in keyring.revoked():
            return FAIL, f"the signing key {key.key_id} has been revoked. Run `verel key new`"
        if key:
            return OK, f"signs with {key.key_id}; {trusted}"
        home = next(up for up in (keyring.folder, *keyring.folder.parents) if up.exists())
        if not (home.is_dir() and os.access(home, os.W_OK)):
            return WARN, f"none can be kept in {keyring.folder}, so receipts will not verify"
        return OK, f"the first run will make {keyring.key_file}; {trusted}"

    def _hooks(self) -> CheckResult:
        repository = self._project.repository
        if repository is None:
            return WARN, "none: this is no git repository"
        hooks = GitHooks(self._project)
        if looping := next((hook for hook in hooks.files if hook.spare_scripts), None):
            spare = looping.spare_scripts[0]
            return FAIL, f"{looping.manager} runs {spare}, which calls it back. Delete that file"
        names = hooks.installed or hooks.through_manager
        if absent := hooks.absent:
            command = hooks.manager_command(absent) if hooks.listed else "verel install"
            found = f"{', '.join(names)}, but not {', '.join(absent)}" if names else "none"
            return WARN, f"{found}. Run `{command}`"
        if gone := [name for name in hooks.projects if not (repository.root / name).is_dir()]:
            return WARN, f"`git config verel.project` names {some_of(gone)}, which is not here"
        if any("--command" in hooks.settings_for(hook) for hook in hooks.files):
            return OK, f"{', '.join(names)}, {_UNTRIED}"
        return self._launching(names, "a commit from an editor")

    def _agents(self) -> CheckResult:
        if not (agents := installed(self._project)):
            return OK, "none. See `verel install --agent`"
        if broken := [name for name, hooks in agents.items() if not hooks.is_whole]:
            return WARN, f"some hooks are missing. Run `verel install --agent {broken[0]}`"
        return self._launching(agents, "an agent outside this environment")

    def _launching(self, names: Iterable[str], caller: str) -> CheckResult:
        listed, repository = ", ".join(names), self._project.repository
        if repository and repository.ask("config", "verel.command"):
            return OK, f"{listed}, {_UNTRIED}"
        inactive = {k: v for k, v in self._environ.items() if k not in _ACTIVATION}
        launch = ["sh", str(LAUNCHER), "version", f"--repo={self._project.prefix}"]
        works, said = self._try(launch, inactive | {"PATH": _without_us(inactive)})
        return (OK, listed) if works else (WARN, f"{listed}, but {caller} would fail: {said}")

    def _model(self) -> CheckResult:
        if not (os.environ.get(llm.PROVIDER) or os.environ.get(llm.BASE_URL)):
            return OK, "none is configured"
        try:
            endpoint = llm.Endpoint.configured_in(os.environ)
        except ModelError as error:
            return WARN, str(error)
        if not _version("openai"):
            return WARN, "one is configured. To call it, install pytest-verel[llm]"
        model = endpoint.model or "the only model"
        return OK, redacted(f"{model} at {endpoint.url}, which is not tried", os.environ)

    def _confinement(self) -> CheckResult:
        means = working_means(self._project.root, self._environ)
        if means != AUDIT_HOOK:
            return OK, means
        return WARN, f"{means} alone, which starts no other program and does not see C libraries"

    def _sandbox(self) -> CheckResult:
        terms = SandboxSettings(**self._terms(Stage.PRE_MERGE).tables.get(SANDBOX, {}))
        try:
            sandbox = Sandbox.around(self._project, terms, self._environ)
        except SandboxError as error:
            is_needed = any(map(self._is_wanted, (SPEC, INVARIANTS, CONTRACTS)))
            return (FAIL, str(error)) if is_needed else (OK, f"no grader needs one, and {error}")
        return OK if sandbox.bwrap else WARN, str(sandbox)

    def _terms(self, stage: Stage) -> ResolvedPolicy:
        return terms_of(read_settings(self._project.upwards()), stage, BUILT_IN)

    def _is_wanted(self, grader: str) -> bool:
        return any(grader in self._terms(stage).named(Role.REQUIRED) for stage in Stage)

    def _try(self, command: list[str], env: dict[str, str]) -> tuple[bool, str]:
        done = process.run(command, cwd=self._project.root, env=env, timeout=_PATIENCE_SECONDS)
        if done is None:
            return False, "it gave no answer"
        return done.returncode == 0, " ".join(last_lines(done.stderr, 3).split())


def _version(package: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=package)), None)


def _without_us(environ: dict[str, str]) -> str:
    """Return the PATH as it was before this virtual environment was activated."""
    ours = str(Path(sys.executable).parent) if sys.prefix != sys.base_prefix else None
    return os.pathsep.join(p for p in environ.get("PATH", "").split(os.pathsep) if p != ours)
