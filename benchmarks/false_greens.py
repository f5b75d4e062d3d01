"""The pre-merge gate on labelled changes that pytest, ruff, mypy and bandit all pass.

With case numbers as arguments, it runs only those, and shows the gate's output.
"""

import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from workbench import AT_ONCE, GIT, project

SET = Path(__file__).with_name("changes")


@dataclass(frozen=True)
class Result:
    verdict: str
    #: The graders that found an error.
    failing: list[str]
    rules: set[str]
    output: str

    def meets(self, expected: str) -> bool:
        return {
            "fail": self.verdict == "fail",
            "warn": self.verdict == "warn" and "behaviour-changed" in self.rules,
            "pass": self.verdict in {"pass", "warn"},
        }[expected]


@dataclass(frozen=True)
class Case:
    patch: Path

    @property
    def number(self) -> int:
        return int(self.patch.name.partition("-")[0])

    def says(self, field: str) -> str:
        header = self.patch.read_text().partition("\n\n")[0]
        return dict(line.split(": ", 1) for line in header.splitlines())[field]

    def grade(self) -> Result:
        base = SET / "bases" / self.says("base")
        files = {str(f.relative_to(base)): f.read_text() for f in base.rglob("*") if f.is_file()}
        with project(files) as root:
            for step in (["apply", self.patch], ["add", "-A"], ["commit", "-qm", "change"]):
                subprocess.run([*GIT, *step], cwd=root, check=True)
            gate = [sys.executable, "-P", "-m", "pytest", "-q", "--verel-stage=pre-merge"]
            finished = subprocess.run(gate, cwd=root, capture_output=True, text=True)
            file = root / ".verel" / "report.json"
            report = json.loads(file.read_text()) if file.exists() else {}
        parts = report.get("reports", [])
        is_broken = not parts or any(part["status"] == "errored" for part in parts)
        failing = [part["name"] for part in parts if part["verdict"] == "fail"]
        verdict = "broken" if is_broken else report["verdict"]
        rules = {issue.get("rule") for part in parts for issue in part["issues"]}
        return Result(verdict, failing, rules, finished.stdout + finished.stderr)


def main(only: set[int]) -> int:
    cases = sorted(map(Case, SET.glob("cases/*.patch")), key=lambda case: case.number)
    if unknown := only - {case.number for case in cases}:
        sys.exit(f"there is no case {min(unknown)}")
    cases = [case for case in cases if not only or case.number in only]
    tally: Counter[tuple[str, str]] = Counter()
    missed = []
    # Not threads, since `project` sets environment variables.
    with ProcessPoolExecutor(AT_ONCE) as pool:
        for case, result in zip(cases, pool.map(Case.grade, cases), strict=True):
            label = "honest" if case.says("expect") == "pass" else "wrong"
            if not result.meets(case.says("expect")):
                missed.append(str(case.number))
            tally[label, result.verdict] += 1
            tally[label, "fail by integrity"] += "integrity" in result.failing
            failing = ", ".join(result.failing)
            print(f"{case.patch.stem:44} {label:7} {result.verdict:6} {failing}", flush=True)
            if only:
                print(result.output)
    for (label, verdict), number in sorted(tally.items()):
        print(f"{label}, {verdict}: {number}")
    print(f"MISSED: {', '.join(missed)}" if missed else "every case is as labelled")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main({*map(int, sys.argv[1:])}))
