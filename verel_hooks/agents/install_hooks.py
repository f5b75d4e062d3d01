"""Install and remove our hooks in a coding agent's settings, with no machine-specific paths."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_verel.errors import VerelError
from pytest_verel.system.files import write_atomically
from pytest_verel.system.inputs import Checkout
from verel_hooks.agents import edit_json
from verel_hooks.agents.protocols import PROTOCOLS, AgentProtocol, protocol_of
from verel_hooks.commits.install_hooks import LAUNCHER, GitHooks, configure_launcher
from verel_hooks.project.locate import repository_of
from verel_hooks.project.results import InstallResult
from verel_hooks.project.user_files import UserFile

_Entries = dict[str, list[Any]]


class AgentHooks:
    def __init__(self, project: Checkout, protocol: AgentProtocol) -> None:
        self._project, self._protocol = project, protocol
        self._settings = project.root / protocol.settings_file
        self._launcher = project.root / protocol.launcher
        self._invocation = protocol.invocation(project.prefix)

    @property
    def is_listed(self) -> bool:
        name = self._protocol.launcher.encode()
        return self._settings.is_file() and name in self._settings.read_bytes()

    @property
    def is_whole(self) -> bool:
        hooks = self._read()[1]
        others = self._without_ours(hooks)
        is_there = all(hooks.get(name) != others.get(name) for name in self._ours)
        return is_there and os.access(self._launcher, os.X_OK)

    def install(self, command: str | None) -> list[str]:
        git, (file, hooks) = repository_of(self._project), self._read()
        merged = self._without_ours(hooks)
        for name, entry in self._ours.items():
            is_there = entry in hooks.get(name, ())  # and stays in its place
            merged[name] = hooks[name] if is_there else [*merged.get(name, ()), entry]
        text = file.text
        if (version := self._protocol.settings_version) and "version" not in edit_json.loads(text):
            text = edit_json.with_member(text, "version", version)
        self._settings.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._launcher, _launcher_script(self._protocol).encode(), mode=0o777)
        if merged != hooks:
            file.write(edit_json.with_member(text, "hooks", merged))
        configure_launcher(git, command)
        done = (
            f"{self._settings} runs `verel hook` at each prompt, around each tool, and at the end"
        )
        return [done, self._protocol.afterwards]

    def uninstall(self) -> list[str]:
        if not self.is_listed:
            return []
        file, hooks = self._read()
        if (kept := self._without_ours(hooks)) == hooks:
            return []
        text = edit_json.with_member(file.text, "hooks", kept or None)
        if re.fullmatch(r'\s*\{\s*("version": 1\s*)?\}\s*', text) and not file.path.is_symlink():
            file.path.unlink()
        else:
            file.write(text)
        if not self.is_listed:  # another project of the repository may still use it
            self._launcher.unlink(missing_ok=True)
            with suppress(OSError):
                for folder in Path(self._protocol.launcher).parents[:-1]:
                    (self._project.root / folder).rmdir()
        return [f"{self._settings} no longer runs `verel hook`"]

    @property
    def _ours(self) -> dict[str, dict[str, Any]]:
        protocol = self._protocol
        hook = f"{protocol.root}/{self._invocation}"
        return {
            name: protocol.entry(name, f"{hook} {event} --agent {protocol.name}")
            for event, names in protocol.events.items()
            for name in names
        }

    def _without_ours(self, hooks: _Entries) -> _Entries:
        lists = {name: entries for name, entries in hooks.items() if isinstance(entries, list)}
        kept = {name: self._others(entries) for name, entries in lists.items()}
        return {n: kept.get(n, old) for n, old in hooks.items() if kept.get(n, True) or not old}

    def _others(self, entries: list[Any]) -> list[Any]:
        """Return the entries that are not ours. The user may have added one to our group."""
        others, ours = [], f"{self._invocation} "
        for entry in entries:
            if isinstance(entry, dict) and entry.get("hooks") and isinstance(entry["hooks"], list):
                inner = self._others(entry["hooks"])
                others += [entry | {"hooks": inner}] if inner else []
            elif not (isinstance(entry, dict) and ours in str(entry.get("command"))):
                others.append(entry)
        return others

    def _read(self) -> tuple[UserFile, _Entries]:
        file = UserFile.read(self._settings)
        try:
            file.content.decode()
            hooks = edit_json.loads(file.text).get("hooks") or {}
            listed = (hooks.get(name, []) for name in self._ours)
            if not (isinstance(hooks, dict) and all(isinstance(each, list) for each in listed)):
                raise ValueError("`hooks` must be an object that holds a list for each event")
        except (ValueError, RecursionError) as error:
            raise VerelError(
                f"{file.path} is left as it is, since it cannot be read: {error}"
            ) from None
        return file, hooks


def installed(project: Checkout) -> dict[str, AgentHooks]:
    every = {name: AgentHooks(project, protocol) for name, protocol in PROTOCOLS.items()}
    return {name: hooks for name, hooks in every.items() if hooks.is_listed}


def uninstall(project: Checkout, agent: str | None) -> InstallResult:
    """Remove one agent's hooks, or else those of every agent and of git."""
    git = GitHooks(project)
    if agent is None:
        steps = [step for hooks in installed(project).values() for step in hooks.uninstall()]
        return {"hooks": [*git.uninstall(), *steps]}
    steps = AgentHooks(project, protocol_of(agent)).uninstall()
    if not (installed(project) or repository_of(project).ask("config", "verel.project")):
        repository_of(project).ask("config", "--remove-section", "verel")
    return {"hooks": steps}


def _launcher_script(protocol: AgentProtocol) -> str:
    launch = LAUNCHER.read_text("utf-8").partition("\n\n")[2].rstrip()
    script = Path(__file__).with_name("launcher.sh").read_text("utf-8")
    return script.replace("@UP@", "/.." * protocol.launcher.count("/")).replace("@LAUNCH@", launch)
