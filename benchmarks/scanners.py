"""Whether `verel iac` finds all that checkov and trivy find when they are run by hand.

Give it clones of projects that are unsafe on purpose, such as bridgecrewio/terragoat and
madhuakula/kubernetes-goat. It only reads their files, and both scanners must be on PATH.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from pytest_verel.graders.iac.scanner import NO_DOWNLOADS
from pytest_verel.graders.installations import OFFLINE

#: How often each rule is broken at each line of each file.
Findings = Counter[tuple[str, int | None, str]]


def output_of(command: str, root: Path, **env: str) -> str:
    environ = {**os.environ, **env}
    done = subprocess.run(command.split(), cwd=root, env=environ, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"{command} printed nothing:\n{done.stderr}")
    return done.stdout


def checkov(root: Path) -> Findings:
    command = "checkov --directory . --output json --compact --skip-download"
    reports = json.loads(output_of(command, root, **OFFLINE, **NO_DOWNLOADS))
    return Counter(
        (each["file_path"].lstrip("/"), each["file_line_range"][0] or None, each["check_id"])
        for report in (reports if isinstance(reports, list) else [reports])
        for each in report["results"]["failed_checks"]
    )


def trivy(root: Path) -> Findings:
    command = "trivy config --format json --skip-check-update ."
    report = json.loads(output_of(command, root, **OFFLINE, **NO_DOWNLOADS))
    return Counter(
        (result["Target"], each["CauseMetadata"].get("StartLine"), each["ID"])
        for result in report["Results"]
        for each in result.get("Misconfigurations", ())
    )


def by_the_gate(root: Path) -> dict[str, Findings]:
    verel = f"{Path(sys.executable).with_name('verel')} iac --json"
    report = json.loads(output_of(verel, root, XDG_CONFIG_HOME=str(root.parent)))
    for each in report["reports"]:
        print(f"  {each['name']} took {each['elapsed_ms'] / 1000:.0f} s: {each['summary']}")
    return {
        each["name"]: Counter((i["path"], i["line"], i["rule"]) for i in each["issues"])
        for each in report["reports"]
    }


def misses(clone: Path, root: Path) -> int:
    """A copy with no history has no debt, and one without its CI files has no options."""
    left_out = shutil.ignore_patterns(".git", ".github", ".gitignore")
    shutil.copytree(clone, root, symlinks=True, ignore=left_out)
    (root / ".checkov.yaml").write_text("compact: true\n")
    (root / "trivy.yaml").write_text("exit-code: 1\n")
    print(clone.resolve().name)
    gate, missed = by_the_gate(root), 0
    for scanner in (checkov, trivy):
        started = time.monotonic()
        by_hand, ours = scanner(root), gate[scanner.__name__]
        more = Counter(f"{path} {rule}" for path, _, rule in (ours - by_hand).elements())
        print(
            f"  {scanner.__name__} by hand took {time.monotonic() - started:.0f} s and found "
            f"{by_hand.total()}, of which the gate found {(by_hand & ours).total()}. "
            f"It adds {dict(more) or 'nothing'}."
        )
        for finding in (by_hand - ours).elements():
            print("    missed:", *finding)
        missed += (by_hand - ours).total()
    return missed


def main() -> int:
    if not (clones := [*map(Path, sys.argv[1:])]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        roots = (Path(scratch, str(number)) for number in range(len(clones)))
        return sum(map(misses, clones, roots)) > 0


if __name__ == "__main__":
    sys.exit(main())
