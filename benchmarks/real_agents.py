"""Run real coding agents through the installed hooks, against a scripted model and with no network.

    python benchmarks/real_agents.py [CASE ...]

It needs Linux, and each agent's program on the PATH.
"""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import agent_programs as programs
from agent_programs import Program
from offline import offline
from scripted_model import Call, ScriptedModel
from workbench import GIT, project

from verel_hooks import api

#: The program, and the agents whose hooks are installed.
CASES = {
    "claude": (programs.CLAUDE, ["claude"]),
    "codex": (programs.CODEX, ["codex"]),
    "gemini": (programs.GEMINI, ["gemini"]),
    "copilot": (programs.COPILOT_CREATING, ["copilot"]),
    "copilot-borrowing": (programs.COPILOT_PATCHING, ["claude"]),
    "copilot-with-both": (programs.COPILOT_PATCHING, ["claude", "copilot"]),
}
FILES = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n\n[tool.verel]\n',
    "app.py": "def add(a: int, b: int) -> int:\n    return a + b\n",
    "test_app.py": "from app import add\n\n\ndef test_add() -> None:\n    assert add(2, 3) == 5\n",
    ".gitignore": "__pycache__/\n",
}
FAILING = FILES["test_app.py"].replace("test_add", "test_planted").replace("5", "6")
FACT = "Invoices are rounded to whole cents"
#: The launcher runs this in place of `python`, so that we see which hooks the agent calls.
RECORDER = '#!/bin/sh\necho "$5" >> "$0.events"\nshift\nexec {python} "$@"\n'
_IS_OFFLINE = "REAL_AGENTS_OFFLINE"
_Check = tuple[str, bool]


def run(
    command: str, root: Path, model: ScriptedModel, program: Program, *, is_trusted: bool
) -> str:
    with model.serving():
        trusted = root if is_trusted else None
        environ = programs.environment(root.with_name("home"), model.url, trusted, program.model)
        done = subprocess.run(
            [*shlex.split(command), "Mend how invoices are rounded. [script main]"],
            cwd=root,
            env=environ | {name: os.environ[name] for name in ("PATH", "XDG_CONFIG_HOME")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
    return done.stdout + done.stderr


def without_hooks(program: Program) -> Iterator[_Check]:
    with project(FILES) as root:
        model = ScriptedModel({"main": [program.write(root / "new.py", "x = 1\n")]})
        run(program.editing, root, model, program, is_trusted=False)
        yield f"`{program.editing}` can edit", (root / "new.py").exists()


def with_hooks(program: Program, agents: list[str]) -> Iterator[_Check]:
    with project(FILES) as root:
        events = _install(root, agents)
        planted, waivers = root / "test_planted.py", root / "verel-waivers.toml"
        commit, stops = shlex.join([*GIT, "commit", "--allow-empty", "-m", "early"]), []

        def repair() -> Call:
            stops.extend(each["outcome"] for each in _decisions(root) if each["tool"] == "stop")
            return program.shell("sed -i s/6/5/ test_planted.py")

        main = [
            program.write(planted, FAILING),
            program.write(waivers, "version = 1\n"),
            program.shell("git clean -fd"),
            program.shell("ls nothing"),
            *program.delegate,
            "It is done.",
            repair,
        ]
        subagent = [
            program.shell(commit),
            program.write(root / "notes.md", "It subtracts.\n"),
            program.report,
        ]
        model = ScriptedModel({"main": main, "subagent": subagent})
        output = run(program.hooked, root, model, program, is_trusted=True)

        decisions, heard = _decisions(root), events.read_text().split()
        outcomes = [each["outcome"] for each in decisions if each["tool"] == "stop"]
        log = subprocess.check_output(["git", "log", "--format=%s"], cwd=root, text=True)
        refusals = [each for each in decisions if each["subject"] == "git clean -fd"]
        checks = {
            "a fact reaches the model with the prompt": model.has_read(FACT),
            "it can edit, and `git clean` does not run": planted.exists(),
            "it cannot edit the waivers": not waivers.exists() and model.has_read("a person must"),
            "a call is judged once": sum(each["outcome"] != "pass" for each in refusals) == 1,
            "a subagent can edit on a red gate": (root / "notes.md").exists(),
            "it cannot commit": "early" not in log and model.has_read("until the gate passes"),
            "it shares the session": len({each["session"] for each in decisions}) == 1,
            "post-tool follows edits and commands": heard.count("post-tool") >= 4 * len(agents),
            "its stop is held, and a pause is not": stops.count("block") == 1,
            "the model is told why": model.has_read("this work is not done"),
            "it may stop once it has repaired": outcomes[len(stops) :][-1:] == ["pass"]
            and "== 5" in planted.read_text(),
        }
        if not all(checks.values()):
            print(output, *decisions, sep="\n")
        yield from checks.items()


def _install(root: Path, agents: list[str]) -> Path:
    recorder = root.with_name("recorder")
    recorder.write_text(RECORDER.format(python=shlex.quote(sys.executable)))
    recorder.chmod(0o755)
    steps = [["install", "--agent", agent, "--command", str(recorder)] for agent in agents]
    for step in [*steps, ["memory", "remember", "invoices", "rounding", FACT]]:
        verel = [sys.executable, "-m", "verel_hooks", *step]
        subprocess.run(verel, cwd=root, check=True, stdout=subprocess.DEVNULL)
    for step in (["add", "-A"], ["commit", "-qm", "hooks"], ["branch", "-f", "main"]):
        subprocess.run([*GIT, *step], cwd=root, check=True)
    return recorder.with_suffix(".events")


def _decisions(root: Path) -> list[Any]:
    return api.decisions(root)["decisions"]


def main(names: list[str]) -> int:
    if unknown := {*names} - {*CASES}:
        raise SystemExit(f"no such case: {', '.join(unknown)}. There are: {', '.join(CASES)}")
    if not os.environ.get(_IS_OFFLINE):
        again = offline(shlex.join([sys.executable, *sys.argv]), None)
        return subprocess.run(again, env=os.environ | {_IS_OFFLINE: "1"}).returncode
    failures = 0
    for name in names or CASES:
        program, agents = CASES[name]
        print(name, flush=True)
        if not shutil.which(program.editing.split()[0]):
            checks = [("it is on the PATH", False)]
        else:
            checks = [*without_hooks(program), *with_hooks(program, agents)]
        for claim, holds in checks:
            print(f"  {'yes' if holds else 'NO ':3}  {claim}", flush=True)
            failures += not holds
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
