"""The default gate on the last source commits of real projects, each against its parent.

Usage: history.py CLONE...   The clones are only read. Every one of these commits was merged, so a
block is unfair unless reading it shows otherwise.
"""

import json
import shutil
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from published import HOME, Bench, quietly
from workbench import verdict

COMMITS, MOST_BLOCKED, MOST_COST = 40, 0.03, 1.3
#: As the project's own CI runs it.
_ARGUMENTS = {"boltons": "--doctest-modules boltons tests"}


@dataclass(frozen=True)
class Trial:
    commit: str
    reports: dict[str, Any]
    #: Over plain pytest: the first run against this base, and the next one, after an edit.
    first_cost: float
    next_cost: float


def trials(clone: Path) -> list[Trial]:
    home = HOME / f"history-{clone.name}"
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    quietly(["git", "clone", clone, clone.name], home)
    bench = Bench.install(home / clone.name, "ours")
    # What the install generated is no part of any commit, even of one that does not ignore it.
    bench.run("git ls-files --others --directory > .git/info/exclude")
    source = "src" if (bench.root / "src").is_dir() else clone.name
    log = bench.run(f"git log --no-merges --format=%h -{COMMITS} -- '{source}/*.py'").stdout
    return [_trial(bench, commit, source) for commit in reversed(log.split())]


def _trial(bench: Bench, commit: str, source: str) -> Trial:
    quietly(["git", "checkout", "--force", "--detach", commit], bench.root)
    edited = bench.run(f"git diff --name-only --diff-filter=d HEAD~ -- '{source}/*.py'").stdout
    plain = f"pytest -q {_ARGUMENTS.get(bench.root.name, '')}"
    gate = f"{plain} --verel --verel-base={commit}~"
    bench.run(f"{plain} --collect-only")  # so that neither pays for the bytecode
    started = time.perf_counter()
    said = bench.run(gate)
    first = time.perf_counter() - started
    (bench.root.parent / f"{commit}.log").write_text(said.stdout + said.stderr)
    report = json.loads((bench.root / ".verel" / "report.json").read_text())

    file = next(iter(edited.split()), "pyproject.toml")
    usual, again = bench.timed(plain, " in ", file), bench.timed(gate, "verel: ", file)
    reports = {each["name"]: each for each in report["reports"]}
    trial = Trial(commit, reports, first / usual, again / usual)
    raised = [f"{name} {r['verdict']}" for name, r in reports.items() if r["verdict"] != "pass"]
    print(f"  {commit} {trial.first_cost:4.2f}x {trial.next_cost:4.2f}x  {', '.join(raised)}")
    return trial


def summarize(title: str, done: list[Trial]) -> bool:
    counts = Counter((name, r["verdict"]) for trial in done for name, r in trial.reports.items())
    print(f"{title}, {len(done)} commits")
    for name in dict.fromkeys(name for name, _ in counts):
        print(f"  {name:10} blocks {counts[name, 'fail']:3}, warns on {counts[name, 'warn']:3}")
    replays = sum("replayed" in trial.reports["integrity"]["summary"] for trial in done)
    first, later = median(t.first_cost for t in done), median(t.next_cost for t in done)
    holds = counts["integrity", "fail"] <= MOST_BLOCKED * len(done) and later <= MOST_COST
    print(f"  {replays} needed a replay. Median cost: {first:.2f}x at first, then {later:.2f}x")
    return holds


def main(clones: list[Path]) -> int:
    if missing := [clone for clone in clones if not (clone / ".git").exists()]:
        sys.exit(f"{missing[0]} is no git clone")
    everything = []
    for clone in clones:
        everything += (done := trials(clone.resolve()))
        summarize(clone.name, done)
    print(verdict(holds := summarize("In all", everything)))
    print(f"Each run's output is in {HOME}/history-*/")
    return not holds


if __name__ == "__main__":
    sys.exit(main([*map(Path, sys.argv[1:])]) if sys.argv[1:] else __doc__)
