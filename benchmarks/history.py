"""The gate on the last source commits of real projects, each against its parent.

A library gets the default stage, and an application of applications.toml gets `pre-merge`.
The clones are only read. Every one of these commits was merged, so a block is unfair unless reading
it shows otherwise.
"""

import json
import sys
import time
from argparse import ArgumentParser
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from applications import SETTINGS, Application, gate_all
from blocks import summarize_blocks
from published import HOME, Bench, git_clone, quietly
from workbench import AT_ONCE, verdict

COMMITS, MOST_BLOCKED, MOST_COST = 40, 0.03, 1.3
#: As the project's own CI runs it.
_ARGUMENTS = {"boltons": "--doctest-modules boltons tests"}


@dataclass(frozen=True)
class Trial:
    commit: str
    reports: dict[str, Any]
    #: Over plain pytest: the first run against this base, and the next one, after an edit.
    costs: tuple[float, ...]


def trials(clone: Path, *, timing: bool) -> list[Trial]:
    """Commits that run side by side need a checkout each."""
    checkouts = 1 if timing else AT_ONCE
    benches = [Bench.of_clone(clone, f"history-{clone.name}-{n}") for n in range(checkouts)]
    log = f"git log --no-merges --format=%h -{COMMITS} -- '{benches[0].source}/*.py'"
    commits = benches[0].run(log).stdout.split()[::-1]

    def share(n: int) -> list[Trial]:
        return [_trial(benches[n], commit, timing=timing) for commit in commits[n::checkouts]]

    with ThreadPoolExecutor(checkouts) as pool:
        return [trial for done in pool.map(share, range(checkouts)) for trial in done]


def _trial(bench: Bench, commit: str, *, timing: bool) -> Trial:
    quietly(["git", "checkout", "--force", "--detach", commit], bench.root)
    plain = f"pytest -q {_ARGUMENTS.get(bench.root.name, '')}"
    gate = f"{plain} --verel --verel-base={commit}~"
    if timing:
        bench.run(f"{plain} --collect-only")  # so that neither pays for the bytecode
    started = time.perf_counter()
    said = bench.run(gate)
    first = time.perf_counter() - started
    (bench.root.parent / f"{commit}.log").write_text(said.stdout + said.stderr)
    report = json.loads((bench.root / ".verel" / "report.json").read_text())
    reports = {each["name"]: each for each in report["reports"]}

    costs: tuple[float, ...] = ()
    if timing:
        edited = bench.run(f"git diff --name-only --diff-filter=d HEAD~ -- '{bench.source}/*.py'")
        file = next(iter(edited.stdout.split()), "pyproject.toml")
        usual, again = bench.timed(plain, " in ", file), bench.timed(gate, "verel: ", file)
        costs = first / usual, again / usual
    raised = [f"{name} {r['verdict']}" for name, r in reports.items() if r["verdict"] != "pass"]
    ratios = "".join(f" {cost:4.2f}x" for cost in costs)
    # One write, or two threads' lines could mix.
    print(f"  {commit}{ratios}  {', '.join(raised)}\n", end="", flush=True)
    return Trial(commit, reports, costs)


def summarize(title: str, done: list[Trial], *, timing: bool) -> bool:
    counts = Counter((name, r["verdict"]) for trial in done for name, r in trial.reports.items())
    print(f"{title}, {len(done)} commits")
    for name in dict.fromkeys(name for name, _ in counts):
        print(f"  {name:10} blocks {counts[name, 'fail']:3}, warns on {counts[name, 'warn']:3}")
    replays = sum("replayed" in trial.reports["integrity"]["summary"] for trial in done)
    print(f"  {replays} needed a replay")
    holds = counts["integrity", "fail"] <= MOST_BLOCKED * len(done)
    if not timing:
        return holds
    first, later = map(median, zip(*(trial.costs for trial in done), strict=True))
    print(f"  Median cost: {first:.2f}x at first, then {later:.2f}x")
    return holds and later <= MOST_COST


def libraries(clones: list[Path], *, timing: bool) -> bool:
    everything = []
    for clone in clones:
        everything += (done := trials(clone, timing=timing))
        summarize(clone.name, done, timing=timing)
    holds = summarize("In all", everything, timing=timing)
    print(verdict(holds) + ("" if timing else " for blocks; the cost was not measured"))
    print(f"Each run's output is in {HOME}/history-*/")
    return holds


def main(clones: list[Path], only: list[str], *, timing: bool, again: bool, run: bool) -> int:
    others = [clone for clone in clones if clone.name not in SETTINGS]
    holds = not others or libraries(others, timing=timing)
    applications = [Application(c, **SETTINGS[c.name]) for c in clones if c.name in SETTINGS]
    if applications:
        if run:
            gate_all(applications, only, again=again)
        holds &= summarize_blocks(applications)
    return not holds


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("clones", metavar="CLONE", nargs="+", type=git_clone)
    parser.add_argument(
        "--no-timing",
        dest="timing",
        action="store_false",
        help="only count the blocks, two commits at a time",
    )
    group = parser.add_argument_group("for applications")
    group.add_argument(
        "--commit", dest="only", metavar="HASH", action="append", default=[], help="gate only this"
    )
    group.add_argument("--again", action="store_true", help="replace the reports that were kept")
    group.add_argument(
        "--no-run", dest="run", action="store_false", help="only count the reports that were kept"
    )
    sys.exit(main(**vars(parser.parse_args())))
