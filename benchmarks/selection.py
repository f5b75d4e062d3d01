"""Test selection on real projects, against plain pytest and pytest-testmon. It needs Python 3.12.

Each contender has a checkout of its own, so each keeps its own record. The clones are only read.
"""

import ast
import random
import re
import shutil
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from published import Bench, git_clone, quietly
from workbench import alternate, ratio, verdict

from pytest_verel.graders.mutation.project_names import ProjectNames
from pytest_verel.graders.mutation.targets import Targets
from pytest_verel.system.product_code import ProductCode

PLAIN = "pytest -q --tb=no -rfE"
OURS = f"{PLAIN} --verel-affected"
#: Without the second option, a `-m` in the project's settings turns its selection off.
TESTMON = f"{PLAIN} --testmon --testmon-forceselect"
TOOLS = "ruff check -q {0}; mypy {0}; bandit -qr {0}"
RECORDS = {"ours": ".git/verel/selection", "pytest-testmon": ".testmondata"}
#: Functions that a maintainer might edit, from one that few tests run to one that many do.
EDITED = {
    "pygments": [
        ("pygments/formatters/latex.py", "escape_tex"),
        ("pygments/lexers/ruby.py", "heredoc_callback"),
        ("pygments/formatters/html.py", "_wrap_pre"),
    ]
}


@dataclass(frozen=True)
class Outcome:
    seconds: float
    failed: set[str]
    restarts: int = 0


def run(bench: Bench, command: str) -> Outcome:
    started = time.perf_counter()
    said = bench.run(command).stdout
    seconds = time.perf_counter() - started
    if not re.search(r" in \d+\.\d+s", said):
        sys.exit(f"`{command}` did not get to its end:\n{said[-3000:]}")
    return Outcome(seconds, _failures(said), len(re.findall(r"(?m)^verel: .* run now$", said)))


def _failures(said: str) -> set[str]:
    """A file that cannot be collected ends the run, so which one it was does not matter."""
    named = re.findall(r"(?m)^(?:FAILED|ERROR) (.*?)(?: - .*)?$", said)
    return {name if "::" in name else "(collection)" for name in named}


def contenders(clone: Path) -> dict[str, Bench]:
    tools = {"plain": "ours", "ours": "ours", "pytest-testmon": "pytest-testmon"}
    return {n: Bench.of_clone(clone, f"selection-{clone.name}-{n}", t) for n, t in tools.items()}


def one_edit(clone: Path, rounds: int) -> None:
    bench = Bench.of_clone(clone, f"selection-{clone.name}-ours")
    bench.run(f"{PLAIN} --collect-only")
    first, variable = run(bench, OURS).seconds, [""]

    def recording_run() -> float:
        """A changed variable of Python's makes every test run, as a new day does."""
        variable.append(f"PYTHONROUND={len(variable)}")
        return run(bench, f"{variable[-1]} {OURS}").seconds

    times = alternate(
        {"plain": lambda: run(bench, PLAIN).seconds, "recording": recording_run},
        rounds,
        warm_up=0,
    )
    plain, recording = median(times["plain"]), ratio(times["recording"], times["plain"])
    print(f"{clone.name}: pytest {plain:.1f} s. The first gate takes {first / plain:.2f} of it")
    print(f"  A full run that records: {recording:.2f}  {verdict(recording <= 1.3)}")
    for path, function in EDITED.get(clone.name, ()):
        after = partial(_after_an_edit, bench, f"{variable[-1]} {OURS}", path, function)
        share = median(after() for _ in range(3)) / plain
        print(f"  After an edit in {function}: {share:.2f}  {verdict(share <= 0.3)}", flush=True)


def _after_an_edit(bench: Bench, command: str, path: str, function: str) -> float:
    lines = (text := (bench.root / path).read_text()).split("\n")
    found = (n for n in ast.walk(ast.parse(text)) if getattr(n, "name", None) == function)
    last = next(found).body[-1]
    lines.insert(last.lineno - 1, f"{' ' * last.col_offset}_ = {time.time_ns()}")
    (bench.root / path).write_text("\n".join(lines))
    try:
        return run(bench, command).seconds
    finally:
        (bench.root / path).write_text(text)


def history(clone: Path, commits: int) -> None:
    benches = contenders(clone)
    source = benches["ours"].source
    log = f"git log --first-parent --format=%h -{commits + 1} -- '{source}/*.py'"
    commands = {
        "plain": PLAIN,
        "ours": f"{OURS} --verel-base=HEAD~",
        "pytest-testmon": f"{TESTMON}; {TOOLS.format(source)}",
    }
    rows = []
    for number, commit in enumerate(benches["ours"].run(log).stdout.split()[::-1]):
        row = {}
        for name in [*benches][:: 1 if number % 2 else -1]:
            quietly(["git", "checkout", "--force", "--detach", commit], benches[name].root)
            row[name] = run(benches[name], commands[name])
        rows.append(row)
        each = (f"{name} {row[name].seconds:.1f} s" for name in commands)
        print(f"  {commit}", *each, *["(started again)"] * row["ours"].restarts, flush=True)
    del rows[0]  # which made the records
    times = {name: [row[name].seconds for row in rows] for name in commands}
    ours, theirs = (ratio(times[name], times["plain"]) for name in RECORDS)
    print(
        f"{clone.name}, {len(rows)} commits: the gate {ours:.2f} of pytest, pytest-testmon and the "
        f"tools {theirs:.2f}  {verdict(ours <= min(0.5, theirs))}"
    )
    _print_missed(rows)


def mutants(clone: Path, number: int) -> None:
    """Each starts from the record of the unchanged project."""
    benches = contenders(clone)
    skipped = " ".join(f"--verel-skip={n}" for n in ("ruff", "mypy", "bandit", "integrity"))
    commands = {"plain": PLAIN, "ours": f"{OURS} {skipped}", "pytest-testmon": TESTMON}
    for name, record in RECORDS.items():
        run(benches[name], commands[name])
        _copy(benches[name].root / record, benches[name].root.parent / "record")
    rows, limit = [], 5 + 5 * run(benches["plain"], PLAIN).seconds  # a mutant may loop for ever
    for path, text in _mutated_files(benches["plain"], number):
        row = dict.fromkeys(benches, Outcome(0, set()))
        for name, bench in benches.items():
            if name in RECORDS and not row["plain"].failed:  # so there is nothing to miss
                break
            if name in RECORDS:
                _copy(bench.root.parent / "record", bench.root / RECORDS[name])
            (bench.root / path).write_text(text)
            # An edit within the second may keep the file's size, and so its old bytecode.
            shutil.rmtree((bench.root / path).with_name("__pycache__"), ignore_errors=True)
            seconds = round(limit * (20 if name in RECORDS else 1))
            said = bench.run(f"timeout --signal=KILL {seconds} {commands[name]}").stdout
            row[name] = Outcome(0, _failures(said))
            quietly(["git", "checkout", "--", path], bench.root)
            shutil.rmtree((bench.root / path).with_name("__pycache__"), ignore_errors=True)
        rows.append(row)
        if missed := row["plain"].failed - row["ours"].failed:
            kept = benches["ours"].root.parent / f"missed-{len(rows)}.py"
            kept.write_text(text)
            print(f"  missed with {kept} as {path}: {sorted(missed)[:3]}", flush=True)
    print(f"{clone.name}, {len(rows)} mutants, {sum(bool(r['plain'].failed) for r in rows)} killed")
    _print_missed(rows)


def _mutated_files(bench: Bench, number: int) -> Iterator[tuple[str, str]]:
    files = bench.run(f"git ls-files '{bench.source}/*.py'").stdout.split()
    product = ProductCode(files, lambda path: (bench.root / path).read_text())
    targets = Targets(bench.root, dict.fromkeys(files), ProjectNames(product))
    every = [mutant for mutant in targets.mutants if mutant.edit]
    for mutant in random.Random(0).sample(every, min(number, len(every))):
        yield mutant.path, mutant.edit.apply(targets.found[mutant.path].text)


def _copy(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    for journal in target.parent.glob(f"{target.name}-*"):
        journal.unlink()
    (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)


def _print_missed(rows: list[dict[str, Outcome]]) -> None:
    failures = sum(len(row["plain"].failed) for row in rows)
    for name in RECORDS:
        missed = [row["plain"].failed - row[name].failed for row in rows]
        tests, runs = sum(map(len, missed)), sum(map(bool, missed))
        some = sorted(set().union(*missed))[:3]
        print(f"  {name} missed {tests} of {failures} failures, in {runs} runs", *some)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=git_clone, metavar="CLONE")
    add = partial(parser.add_argument, type=int, metavar="N", default=0)
    add("--rounds", help="time this many full runs that record, and the edits of EDITED")
    add("--commits", help="time the last commits, and count the failures that are missed")
    add("--mutants", help="count the failures that are missed for this many mutants")
    given = parser.parse_args()
    for each in given.clones:
        for measure, size in [
            (one_edit, given.rounds),
            (history, given.commits),
            (mutants, given.mutants),
        ]:
            if size:
                measure(each, size)
