"""`pre-merge` on real applications: confinement changes no mutant's fate, and nothing is left.

It takes clones of djangopackages and full-stack-fastapi-template. Each run gets a clean checkout, a
new database and a new home folder. The clones are only read.
"""

import hashlib
import shlex
import shutil
import sys
from argparse import ArgumentParser
from collections import Counter
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import NamedTuple

from applications import KEPT, SETTINGS, Application
from confinement import MACHINES, UNCONFINED
from published import git_clone
from workbench import verdict

#: A commit of each, and files that are mutated whole, since a commit has few mutants.
CHANGES = {
    "djangopackages": ("bea11c6a", "package/utils.py"),
    "full-stack-fastapi-template": ("689d7105", "app/api/routes/items.py"),
}
#: Only confinement can show that two runs may share the database, so here they take turns.
_ONE_AT_A_TIME = """
from pytest_verel.graders.integrity import replay_runner
from pytest_verel.graders.mutation import run_mutants
replay_runner._MAX_JOBS, run_mutants._cores = 1, lambda: 1
import pytest; pytest.main()
"""
#: What the gate is documented to write, and what changes with each run of any pytest.
_EXPECTED = ["*/.verel/*", "*/.git/verel/*", "home/.config/verel/*"]
_REWRITTEN = ["*.pyc", "*/.git/index", "*/.git/logs/*", "*/.pytest_cache/*"]


class Outcome(NamedTuple):
    means: list[str]
    fates: dict[str, str]
    #: The mode and the content of each file in the home folder and the checkout.
    listing: dict[str, tuple[int, str]]


def _run(
    application: Application, commit: str, environment: Path, name: str, command: str
) -> Outcome:
    checkout, home = application.check_out(commit), KEPT / application.name / "home"
    for folder in (home, checkout / ".git/verel"):
        shutil.rmtree(folder, ignore_errors=True)
    (home / ".notes").mkdir(parents=True)
    (home / ".notes/diary.txt").write_text("A file of the user's.\n")
    log = home.with_name(f"{commit}-{name}.log")
    report = application.run(command, environment, {"HOME": str(home)}, log) or {}
    fates = {mutant["id"]: mutant["fate"] for mutant in report.get("mutants", ())}
    return Outcome(report.get("confinement") or [], fates, _listing(home) | _listing(checkout))


def _listing(folder: Path) -> dict[str, tuple[int, str]]:
    listing = {}
    for file in filter(Path.is_file, folder.rglob("*")):
        name = str(file.relative_to(folder.parent))
        content = b"" if any(fnmatch(name, each) for each in _REWRITTEN) else file.read_bytes()
        if not any(fnmatch(name, each) for each in _EXPECTED):
            listing[name] = (file.stat().st_mode, hashlib.sha256(content).hexdigest())
    return listing


def compare(application: Application, commit: str, *files: str) -> bool:
    run = partial(_run, application, commit, application.with_the_gate(commit))
    whole = " ".join(f"--verel-mutate={file}" for file in files)
    options = f"-q --verel-stage=pre-merge --verel-base={commit}~ {whole}"
    plain, program = run("plain", "pytest -q"), shlex.quote(UNCONFINED + _ONE_AT_A_TIME)
    before = run("unconfined", f"python -I -c {program} {options}")
    holds = {"killed", "survived"} <= {*before.fates.values()} and not before.means
    print(f"{application.name} {commit}, unconfined: {dict(Counter(before.fates.values()))}")
    for name, means in MACHINES.items():
        now = run(name, f"VEREL_CONFINEMENT={means} pytest {options}")
        fates = dict(now.fates.items() ^ before.fates.items())
        left = sorted(dict(now.listing.items() ^ plain.listing.items()))
        print(
            f"  {', '.join(now.means)}: {len(fates)} of {len(now.fates)} fates differ, and "
            f"{len(left)} of {len(now.listing)} files",
            *(f"    {each}: {before.fates.get(each)}, now {now.fates.get(each)}" for each in fates),
            *(f"    {file}" for file in left[:20]),
            sep="\n",
            flush=True,
        )
        holds &= bool(now.means) and not fates and not left
    return holds


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("clones", metavar="CLONE", nargs="+", type=git_clone)
    applications = [Application(c, **SETTINGS[c.name]) for c in parser.parse_args().clones]
    results = [compare(each, *CHANGES[each.name]) for each in applications]
    print(verdict(all(results)))
    sys.exit(not all(results))
