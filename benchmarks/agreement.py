"""Check each mutant's fate against the plain way: write it to a copy, and run a fresh pytest."""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from published import Bench, Release

FILES = {
    Release("itsdangerous", "2.2.0"): ["src/itsdangerous"],
    Release("humanize", "4.16.0"): ["src/humanize/number.py", "src/humanize/i18n.py"],
}


def is_killed(bench: Bench, mutant: dict) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, bench.root.name)
        shutil.copytree(bench.root, copy, ignore=shutil.ignore_patterns(".git", "__pycache__"))
        lines = (copy / mutant["path"]).read_text().split("\n")
        span = slice(mutant["line"] - 1, mutant["line"] - 1 + len(mutant["before"]))
        assert lines[span] == mutant["before"], mutant
        lines[span] = mutant["after"]
        (copy / mutant["path"]).write_text("\n".join(lines))
        command = f"PYTHONPATH={copy / 'src'} timeout 60 pytest -qx --tb=no --basetemp={scratch}/t"
        return replace(bench, root=copy).run(command).returncode != 0


def main() -> int:
    tally: Counter[str] = Counter()
    for release, paths in FILES.items():
        bench = release.bench("ours")
        bench.run(" ".join(["pytest", *(f"--verel-mutate={path}" for path in paths)]))
        every = json.loads((bench.root / ".verel/report.json").read_bytes())["mutants"]
        mutants = [m for m in every if m["after"] and "•••" not in "".join(m["before"])]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            outcomes = pool.map(partial(is_killed, bench), mutants)
            for mutant, killed in zip(mutants, outcomes, strict=True):
                agrees = killed == (mutant["fate"] in ("killed", "stopped"))
                tally[mutant["fate"] if agrees else "DISAGREES"] += 1
                if not agrees:
                    print(mutant)
    print(f"{tally.total()} mutants: {dict(tally)}")
    return "DISAGREES" in tally or not tally


if __name__ == "__main__":
    sys.exit(main())
