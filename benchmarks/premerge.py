"""`pre-merge` over plain pytest, on a typical commit of an application: a feature with its tests.

It gates the two example services. Given clones of djangopackages and
full-stack-fastapi-template, it gates a real commit of each too.
"""

import argparse
import json
import re
import shutil
import sys
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from applications import KEPT, SETTINGS, Application
from published import HOME, REPOSITORY, Bench, git_clone, quietly
from workbench import GIT, alternate, ratio, verdict

MOST = 2.5
PLAIN, GATE = "pytest -q", "pytest -q --verel-stage=pre-merge"
#: The packages of each example, and the file that its commit changes.
SERVICES = {
    "helpdesk": ("django pytest-django", "tickets/views.py"),
    "parcels": ("alembic fastapi httpx sqlalchemy", "parcels/api.py"),
}
#: Of each application in applications.toml, a small fix or feature with its tests.
COMMITS = {"djangopackages": "8e9109ba", "full-stack-fastapi-template": "4cab9e97"}
_CLOCK = "date '+clock %s.%N'"


def example(name: str) -> Bench:
    root = _new_home(name) / name
    shutil.copytree(REPOSITORY / "examples" / name, root)
    _git(root, "init -b main", "add -A", "commit -m base", "checkout -b work")
    quietly([*GIT, "apply", REPOSITORY / "examples" / f"{name}-feature.patch"], root)
    _git(root, "add -A", "commit -m feature")
    return _installed(root, SERVICES[name][0])


def on_example(bench: Bench, edited: str) -> None:
    bench.run(f"{GATE} -k no_such_test")  # for the bytecode and the tools' caches
    contenders = {
        "pre-merge": partial(bench.timed, GATE, " killed", edited),
        "pytest": partial(bench.timed, PLAIN, " passed", edited),
    }
    times = alternate(contenders, rounds=3)
    _show(bench.root.name, times, json.loads((bench.root / ".verel/report.json").read_bytes()))


def on_application(application: Application, commit: str) -> None:
    """Starting PostgreSQL and preparing the database are not timed."""
    environment, reports = application.with_the_gate(commit), []
    log = KEPT / application.name / "timed.log"

    def timed(command: str) -> float:
        line = f"{_CLOCK}; {command} {application.pytest}; {_CLOCK}"
        reports.append(application.run(line, environment, {"XDG_CONFIG_HOME": str(KEPT)}, log))
        start, end = map(float, re.findall(r"(?m)^clock (\S+)$", log.read_text()))
        return end - start

    gate = f"{GATE} --verel-base={commit}~"
    times = alternate({"pre-merge": partial(timed, gate), "pytest": partial(timed, PLAIN)}, 2)
    _show(f"{application.name} {commit}", times, reports[-1])


def _show(name: str, times: dict[str, list[float]], report: Any) -> None:
    mutants, times_plain = sum(bool(m["after"]) for m in report["mutants"]), ratio(*times.values())
    slow = [each for each in report["reports"] if each["elapsed_ms"] >= 300]
    print(
        f"{name}: pytest {median(times['pytest']):.1f} s, pre-merge "
        f"{median(times['pre-merge']):.1f} s with {mutants} mutants: {times_plain:.1f} times "
        f"(target: {MOST})  {verdict(times_plain <= MOST)}\n  {report['verdict']}: "
        + ", ".join(f"{each['name']} {each['elapsed_ms'] / 1000:.1f} s" for each in slow),
        flush=True,
    )


def _new_home(name: str) -> Path:
    home = HOME / f"premerge-{name}"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    return home


def _git(root: Path, *steps: str) -> None:
    for step in steps:
        quietly([*GIT, *step.split()], root)


def _installed(root: Path, packages: str) -> Bench:
    """An application is not built, so only its packages and the gate are installed."""
    uv, environment = [sys.executable, "-m", "uv"], root.parent / "environment"
    quietly([*uv, "venv", "--python", sys.executable, environment], root.parent)
    options = ["--compile-bytecode", "--reinstall-package=pytest-verel", "-p", environment]
    quietly([*uv, "pip", "install", *options, REPOSITORY, *packages.split()], root.parent)
    return Bench(root, environment, "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", metavar="CLONE", nargs="*", type=git_clone)
    clones = parser.parse_args().clones
    for service, (_, file) in SERVICES.items():
        on_example(example(service), file)
    for clone in clones:
        on_application(Application(clone, **SETTINGS[clone.name]), COMMITS[clone.name])
