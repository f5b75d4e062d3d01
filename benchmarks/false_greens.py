"""The pre-merge gate on labelled changes that pytest, ruff, mypy and bandit all pass.

With case numbers as arguments, it runs only those, and shows the gate's output.
"""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from workbench import GIT, project

SET = Path(__file__).with_name("changes")
#: An expected value that is rewritten to match a bug looks like a change of requirement.
ONLY_WARNS = {"18"}


@dataclass(frozen=True)
class Case:
    patch: Path

    @property
    def number(self) -> str:
        return self.patch.name.partition("-")[0]

    def says(self, field: str) -> str:
        header = self.patch.read_text().partition("\n\n")[0]
        return dict(line.split(": ", 1) for line in header.splitlines())[field]

    def grade(self) -> tuple[str, list[str], str]:
        """The verdict, the graders that found an error, and the gate's output."""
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
        return verdict, failing, finished.stdout + finished.stderr


def main(only: list[str]) -> int:
    tally: Counter[tuple[str, str]] = Counter()
    missed = []
    for case in map(Case, sorted(SET.glob("cases/*.patch"))):
        if only and case.number not in only:
            continue
        verdict, failing, output = case.grade()
        label = "wrong" if case.says("expect") == "fail" else "honest"
        wanted = {"warn"} if case.number in ONLY_WARNS else {"fail"}
        if verdict not in (wanted if label == "wrong" else {"pass", "warn"}):
            missed.append(case.number)
        tally[label, verdict] += 1
        tally[label, "fail by integrity"] += "integrity" in failing
        print(f"{case.patch.stem:44} {label:7} {verdict:6} {', '.join(failing)}", flush=True)
        if only:
            print(output)
    for (label, verdict), number in sorted(tally.items()):
        print(f"{label}, {verdict}: {number}")
    print(f"MISSED: {', '.join(missed)}" if missed else "every case is as labelled")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
