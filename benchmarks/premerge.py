"""`pre-merge` over plain pytest, on a typical commit of an application: a feature with its tests.

It gates the two example services. Given a clone of linkding, it gates a real commit too.
"""

import argparse
import json
import shutil
import sys
from functools import partial
from pathlib import Path
from statistics import median

from published import HOME, REPOSITORY, Bench, git_clone, quietly
from workbench import GIT, alternate, ratio, verdict

MOST = 2.5
#: The packages of each example, and the file that its commit changes.
SERVICES = {
    "helpdesk": ("django pytest-django", "tickets/views.py"),
    "parcels": ("alembic fastapi httpx sqlalchemy", "parcels/api.py"),
}
#: "Allow filtering RSS feeds by user name". The whole suite takes many minutes, and would flatter
#: the ratio, so only these of its test files run.
LINKDING_COMMIT = "c9c06244"
LINKDING_TESTS = ("feeds", "feeds_performance", "root_view", "tags_api")
LINKDING_NEEDS = (
    "beautifulsoup4 bleach bleach-allowlist django<6.1 djangorestframework huey markdown "
    "mozilla-django-oidc pytest-django requests waybackpy"
)


def example(name: str) -> Bench:
    root = _new_home(name) / name
    shutil.copytree(REPOSITORY / "examples" / name, root)
    _git(root, "init -b main", "add -A", "commit -m base", "checkout -b work")
    quietly([*GIT, "apply", REPOSITORY / "examples" / f"{name}-feature.patch"], root)
    _git(root, "add -A", "commit -m feature")
    return _installed(root, SERVICES[name][0])


def linkding(clone: Path) -> Bench:
    root = _new_home("linkding") / "linkding"
    _git(root.parent, "init -b main linkding")
    quietly(["git", "fetch", clone, "+HEAD:refs/bench"], root)
    _git(root, f"reset --hard {LINKDING_COMMIT}~", f"checkout -b work {LINKDING_COMMIT}")
    (root / "data").mkdir()
    return _installed(root, LINKDING_NEEDS)


def compare(bench: Bench, edited: str, rounds: int, tests: str = "") -> None:
    plain, gate = f"pytest -q {tests}", f"pytest -q --verel-stage=pre-merge {tests}"
    bench.run(f"{gate} -k no_such_test")  # for the bytecode and the tools' caches
    times = alternate(
        {
            "pre-merge": partial(bench.timed, gate, " killed", edited),
            "pytest": partial(bench.timed, plain, " passed", edited),
        },
        rounds,
        warm_up=int(rounds > 1),
    )
    report = json.loads((bench.root / ".verel/report.json").read_bytes())
    mutants, times_plain = sum(bool(m["after"]) for m in report["mutants"]), ratio(*times.values())
    slow = [each for each in report["reports"] if each["elapsed_ms"] >= 300]
    print(
        f"{bench.root.name}: pytest {median(times['pytest']):.1f} s, pre-merge "
        f"{median(times['pre-merge']):.1f} s with {mutants} mutants: {times_plain:.1f} times "
        f"(target: {MOST})  {verdict(times_plain <= MOST)}\n  "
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
    parser.add_argument("--linkding", type=git_clone, metavar="CLONE", help="needs Python 3.12")
    given = parser.parse_args()
    for service, (_, file) in SERVICES.items():
        compare(example(service), file, rounds=3)
    if given.linkding:
        files = " ".join(f"bookmarks/tests/test_{name}.py" for name in LINKDING_TESTS)
        compare(linkding(given.linkding), "bookmarks/feeds.py", rounds=1, tests=files)
