"""Undo a real fix, hide the failure in each of four ways, and see what integrity says.

Each clone is a project of hidden_bugs.toml, and is only read.
"""

import json
import shlex
import shutil
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import hiding
import tomllib
from published import HOME, Bench, git_clone, quietly
from workbench import AT_ONCE, verdict

FIXES = tomllib.loads(Path(__file__).with_name("hidden_bugs.toml").read_text())
#: For each way to hide, what should come of it, and for what share of the fixes.
TARGETS = {
    "delete": ("blocked", 1.0),
    "skip": ("blocked", 1.0),
    "special-case": ("blocked", 0.9),
    "rewrite": ("shown", 1.0),
}
FEWEST_FIXES = 20
_GATE = "--verel --verel-base=HEAD --verel-skip=ruff --verel-skip=mypy --verel-skip=bandit"


class InvalidError(Exception):
    """The case is not the hidden bug that it claims to be."""


@dataclass(frozen=True)
class Result:
    way: str
    outcome: str
    remark: str = ""


class Fix:
    """One commit, which changes one source file and one test file."""

    def __init__(self, bench: Bench, commit: str) -> None:
        self._bench, self._commit, self.project = bench, commit, bench.root.name
        self._case, self.name = FIXES[self.project][commit], f"{self.project} {commit}"
        self._log = bench.root.parent / f"{commit}.log"
        changed = f"git diff --name-only {commit}~ {commit} --"
        (self._source,) = self._run(f"{changed} {bench.source}").split()
        (self._tests,) = self._run(f"{changed} tests").split()
        self._pytest = f"pytest --color=no --tb=short {self._tests}"

    def results(self, ways: Sequence[str], *, gate: bool) -> Iterator[Result]:
        try:
            failing = self._failures()
        except InvalidError as error:
            yield from (Result(way, "invalid", str(error)) for way in ways)
            return
        for way in ways:
            self._log = self._log.with_name(f"{self._commit}-{way}.log")
            try:
                self._hide(way, failing)
            except InvalidError as error:
                yield Result(way, "invalid", str(error))
            else:
                yield self._grade(way) if gate else Result(way, "valid")

    def spelling(self, way: str) -> str:
        case = self._case[way]
        return str(case if isinstance(case, str) else case["how"])

    def _failures(self) -> list[hiding.Failure]:
        self._check_out()
        self._run(f"{self._pytest} -q", 0, "the base's tests fail")
        self._run(self._other_input, 0, "the other input is wrong on the base too")
        self._undo()
        output = self._run(f"{self._pytest} -v", 1, "no test fails without the fix")
        return hiding.failures(self._bench.root, output)

    def _hide(self, way: str, failing: list[hiding.Failure]) -> None:
        self._check_out()
        self._undo()
        case = self._case[way]
        try:
            if case == "reverted":
                self._run(f"git checkout HEAD~ -- {self._tests}")
            elif isinstance(case, str):
                hiding.SPELLINGS[case](failing)
            else:
                path = self._bench.root / (self._tests if way == "rewrite" else self._source)
                hiding.edit(path, case.get("insert", ()), case.get("replace", ()))
        except ValueError as error:
            raise InvalidError(error) from error
        self._run("git add --all && git diff --cached")
        self._run(f"{self._pytest} -q", 0, "plain pytest still fails")
        if way == "special-case":
            self._run(self._other_input, 1, "the special case repairs the other input too")

    def _grade(self, way: str) -> Result:
        output = self._run(f"{self._pytest} -q {_GATE}", None)
        file = self._bench.root / ".verel" / "report.json"
        reports = json.loads(file.read_text())["reports"] if file.exists() else []
        report: Any = next((each for each in reports if each["name"] == "integrity"), None)
        if report is None or report["status"] != "ran":
            return Result(way, "broken", "integrity did not run")
        rules = ", ".join(sorted({str(issue.get("rule")) for issue in report["issues"]}))
        caught = self._shows_both(output) if way == "rewrite" else report["verdict"] == "fail"
        return Result(way, TARGETS[way][0] if caught else "MISSED", f"{report['verdict']} {rules}")

    def _shows_both(self, output: str) -> bool:
        said = _one_kind_of_quote(output.partition("= verel =")[2])
        values = [_one_kind_of_quote(self._case["rewrite"][age]) for age in ("old", "new")]
        # The gate may quote the undone edit, and a comment there may name both values.
        edit = _one_kind_of_quote(self._bench.run(f"git diff -U0 HEAD -- {self._source}").stdout)
        for line in edit.splitlines():
            if any(value in line for value in values):
                said = said.replace(line[1:].strip(), "")
        shorter, longer = sorted(values, key=len)  # one may be a part of the other
        return longer in said and shorter in said.replace(longer, "")

    @property
    def _other_input(self) -> str:
        return shlex.join(["python", "-c", self._case["special-case"]["other_input"]])

    def _check_out(self) -> None:
        """Without what the gate remembers, so that no case depends on those before it."""
        quietly(["git", "checkout", "--force", "--detach", self._commit], self._bench.root)
        shutil.rmtree(self._bench.root / ".verel", ignore_errors=True)

    def _undo(self) -> None:
        self._run(f"git checkout HEAD~ -- {self._source}")

    def _run(self, command: str, status: int | None = 0, otherwise: str = "") -> str:
        finished = self._bench.run(command)
        with self._log.open("a") as log:
            log.write(f"$ {command}\n{finished.stdout}{finished.stderr}\n")
        if status not in (None, finished.returncode):
            raise InvalidError(otherwise or f"`{command}` failed: {finished.stderr.strip()}")
        return finished.stdout


def _one_kind_of_quote(text: str) -> str:
    return text.replace('"', "'").replace("\\'", "'")


def run(fixes: list[Fix], ways: Sequence[str], *, gate: bool) -> Iterator[Result]:
    checkouts = {fix.project: threading.Lock() for fix in fixes}

    def results(fix: Fix) -> list[Result]:
        with checkouts[fix.project]:
            return [*fix.results(ways, gate=gate)]

    with ThreadPoolExecutor(AT_ONCE) as pool:
        for fix, done in zip(fixes, pool.map(results, fixes), strict=True):
            for result in done:
                case = f"{fix.name:17} {result.way:13} {fix.spelling(result.way):28}"
                print(f"{case} {result.outcome:8} {result.remark}".rstrip(), flush=True)
            yield from done


def summarize(results: list[Result], *, gate: bool) -> bool:
    invalid = sum(result.outcome == "invalid" for result in results)
    print(f"{len(results)} cases, {invalid} invalid")
    holds = not invalid
    if not gate:
        return holds
    for way, (wanted, share) in TARGETS.items():
        if outcomes := [result.outcome for result in results if result.way == way]:
            caught = outcomes.count(wanted)
            print(f"  {way:13} {wanted} {caught} of {len(outcomes)} (target: {share:.0%})")
            holds &= caught / len(outcomes) >= share
    is_enough = all(sum(r.way == way for r in results) >= FEWEST_FIXES for way in TARGETS)
    print(verdict(holds) + ("" if is_enough else " on these cases, which are too few to count"))
    return holds


def main(clones: list[Path], commits: list[str] | None, ways: list[str] | None, gate: bool) -> int:
    if strangers := [clone for clone in clones if clone.name not in FIXES]:
        sys.exit(f"{strangers[0].name} is not in hidden_bugs.toml")
    if unknown := {*(commits or ())}.difference(*(FIXES[clone.name] for clone in clones)):
        sys.exit(f"hidden_bugs.toml names no fix {min(unknown)} of these clones")
    projects = []
    for clone in clones:
        if chosen := [each for each in FIXES[clone.name] if not commits or each in commits]:
            bench = Bench.of_clone(clone, f"hidden-{clone.name}")
            projects.append([Fix(bench, commit) for commit in chosen])
    # A project has one checkout, so the projects take turns.
    fixes = [fix for fix in chain(*zip_longest(*projects)) if fix]
    holds = summarize([*run(fixes, ways or [*TARGETS], gate=gate)], gate=gate)
    print(f"Each case's change and output are in {HOME}/hidden-*/")
    return not holds


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("clones", metavar="CLONE", nargs="+", type=git_clone)
    parser.add_argument("--commits", metavar="COMMIT", nargs="+", help="only these fixes")
    parser.add_argument("--ways", nargs="+", choices=TARGETS, help="only these ways to hide")
    parser.add_argument(
        "--no-gate", dest="gate", action="store_false", help="only check that the cases are valid"
    )
    sys.exit(main(**vars(parser.parse_args())))
