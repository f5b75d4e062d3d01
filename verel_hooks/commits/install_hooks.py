"""Install and remove the git hooks. Machine-specific paths go into git's settings instead."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.system.files import write_atomically
from pytest_verel.system.git import Repository
from pytest_verel.system.inputs import Checkout
from verel_hooks.commits.managers import likely_manager, manager_of, settings_text
from verel_hooks.project.locate import repository_of

LAUNCHER = Path(__file__).with_name("launch.sh")
#: Each of git's hooks, and our command for it.
TASKS = {"pre-commit": "precommit", "pre-merge-commit": "precommit", "pre-push": "prepush"}
_OURS = b"Written by `verel install`"


@dataclass(frozen=True)
class HookFile:
    #: What git runs.
    entry: Path
    #: pre-commit or prek, if that is their script.
    manager: str | None

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def legacy(self) -> Path:
        return self.entry.with_name(f"{self.name}.legacy")

    @property
    def kept(self) -> Path:
        return self.entry.with_name(f"{self.name}.before-verel")

    @property
    def file(self) -> Path:
        """Where our hook is, or would go."""
        return self.legacy if self.manager else self.entry

    @property
    def is_ours(self) -> bool:
        return _is_ours(self.file)

    @property
    def spare_scripts(self) -> list[Path]:
        """A manager's scripts that a manager would run. That loops, so both stop the commit."""
        return [file for file in (self.legacy, self.kept) if self.manager and manager_of(file)]

    @property
    def is_taken(self) -> bool:
        return self.holds_a_hook(self.file) and not self.is_ours

    def holds_a_hook(self, file: Path) -> bool:
        return os.path.lexists(file) and file not in self.spare_scripts


class GitHooks:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._git, self._project = repository_of(checkout), checkout.prefix
        self.folder = self._git.path("hooks").resolve()
        self._launcher = self.folder / "verel-launch"
        self.files = [
            HookFile(self.folder / name, manager_of(self.folder / name)) for name in TASKS
        ]
        #: Whether `core.hooksPath` names a folder that other repositories may use too.
        homes = (checkout.root, self._git.common_folder())
        self._is_shared = not any(map(self.folder.is_relative_to, homes))

    @property
    def projects(self) -> list[str]:
        configured = self._git.ask("config", "--get-all", "verel.project")
        return configured.split("\n") if configured else [] if self._is_shared else ["."]

    @property
    def installed(self) -> list[str]:
        if self._project not in self.projects or not self._launcher.is_file():
            return []
        ours = (hook for hook in self.files if hook.is_ours)
        return [hook.name for hook in ours if _runs(hook.entry) and _runs(hook.file)]

    @property
    def listed(self) -> list[str]:
        """The hooks for which the settings of pre-commit or prek name ours."""
        return [h.name for h in self.files if f"verel-{TASKS[h.name]}" in self.settings_for(h)]

    @property
    def through_manager(self) -> list[str]:
        running = [hook.name for hook in self.files if hook.manager and _runs(hook.entry)]
        return [name for name in self.listed if name in running]

    @property
    def absent(self) -> list[str]:
        """The hooks that should gate, and do not. A manager installs none for merges unasked."""
        listed = [name for name in self.listed if name != "pre-merge-commit"]
        running = [*self.installed, *self.through_manager]
        return [name for name in listed or TASKS if name not in running]

    def settings_for(self, hook: HookFile) -> str:
        scripts = [each.entry for each in (hook, *self.files) if each.manager]
        return settings_text(scripts[0] if scripts else hook.entry, self._checkout)

    def manager_command(self, names: Iterable[str]) -> str:
        """Return the command that makes pre-commit or prek run these hooks."""
        in_use = (hook.manager for hook in self.files if hook.manager)
        manager = next(in_use, None) or likely_manager(self._checkout)
        return " ".join([manager, "install", *(f"-t {name}" for name in names)])

    def plan(self) -> Iterator[str]:
        if self.folder.exists() and not self.folder.is_dir():
            raise VerelError(f"hooks are switched off: core.hooksPath is {self.folder}")
        for hook in self.files:
            if hook.is_taken and hook.holds_a_hook(hook.kept):
                raise VerelError(
                    f"{hook.file} has replaced our hook, and {hook.kept.name} still holds an "
                    "earlier one. Remove one of the two, and install again."
                )
            keeping = f", after the one there, kept as {hook.kept.name}" if hook.is_taken else ""
            yield f"{hook.file} runs `verel {TASKS[hook.name]}`{keeping}"

    def install(self, command: str | None) -> list[str]:
        steps = list(self.plan())
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._launcher, LAUNCHER.read_bytes())
        self._git.read(
            "config", "--replace-all", "--fixed-value", "verel.project", *[self._project] * 2
        )
        configure_launcher(self._git, command)
        for hook in self.files:
            for spare in hook.spare_scripts:
                spare.unlink()
            if hook.is_taken:
                hook.file.rename(hook.kept)
            write_atomically(hook.file, self._script(hook.name), mode=0o777)
        return steps

    def uninstall(self) -> list[str]:
        self._git.ask("config", "--unset-all", "--fixed-value", "verel.project", self._project)
        if others := self._git.ask("config", "--get-all", "verel.project"):
            return [f"the hooks stay, for {', '.join(others.splitlines())}"]
        self._git.ask("config", "--remove-section", "verel")
        ours = [hook for hook in self.files if hook.is_ours]
        if ours and self._is_shared and not self._git.ask("config", "--local", "core.hooksPath"):
            return [f"{self.folder} serves other repositories too. Its hooks now pass this one by."]
        steps = [self._vacate(hook) for hook in ours]
        for hook in self.files:
            if _is_ours(hook.legacy):  # the manager's script was deleted, and may come back
                hook.legacy.unlink()
        self._launcher.unlink(missing_ok=True)
        if self.through_manager:
            steps.append("the hooks that the settings of pre-commit or prek list still run")
        return steps

    def _vacate(self, hook: HookFile) -> str:
        for spare in hook.spare_scripts:
            spare.unlink()
        if os.path.lexists(hook.kept):
            hook.kept.replace(hook.file)
            return f"{hook.file} is as it was before"
        hook.file.unlink()
        return f"{hook.file} is removed"

    def _script(self, name: str) -> bytes:
        text = Path(__file__).with_name("hook.sh").read_text("utf-8")
        text = text.replace("@NAME@", name).replace("@TASK@", TASKS[name])
        return text.replace("@DEFAULT_PROJECT@", "''" if self._is_shared else ".").encode()


def configure_launcher(git: Repository, command: str | None) -> None:
    """Tell `launch.sh`, through git's settings, how to reach this environment."""
    git.read("config", "verel.python", sys.executable)
    if command is not None:
        git.read("config", "verel.command", command)


def _is_ours(file: Path) -> bool:
    return file.is_file() and not file.is_symlink() and _OURS in file.read_bytes()[:300]


def _runs(file: Path) -> bool:
    return os.access(file, os.X_OK)
