"""What confinement adds to `integrity` and `mutation`. Arguments pick a grader or a project."""

import json
import shlex
import sys
from functools import partial
from statistics import median

from published import Bench, Release
from workbench import alternate, ratio, verdict

MOST = 1.10
#: The product has no such switch. These projects' tests are known to harm nothing.
UNCONFINED = """
from pytest_verel.execution import confined_run, confinement
from pytest_verel.session import forked_trials
confinement.means_to_try = lambda environ: ([], 0)
confined_run.ConfinedRun.command = lambda run, python, arguments: [*python, *arguments]
forked_trials.confine = lambda rules: None
"""
#: Only confinement can show that two replays may run side by side, so here none do.
_GATE = """
from pytest_verel.graders.integrity import replay_runner
replay_runner._MAX_JOBS = 1
import pytest; pytest.main()
"""
MACHINES = {"overlay": "", "no overlay": "landlock-4+seccomp", "the floor": "audit-hook"}
_SKIPS = " ".join(f"--verel-skip={tool}" for tool in ("ruff", "mypy", "bandit"))
_ALONE = "--verel-skip=integrity"
_HUMANIZE = Release("humanize", "4.15.0", after="4.14.0")
#: Each grader's own time is measured, so that the ordinary test run does not hide the cost.
#: Shorter work varies more, and so gets more rounds.
WORK = [
    (_HUMANIZE, "integrity", "", 5),
    (Release("itsdangerous", "2.2.0", after="2.1.2"), "integrity", "", 9),
    (_HUMANIZE, "mutation", f"{_ALONE} --verel-with=mutation", 15),
    (Release("itsdangerous", "2.2.0"), "mutation", "--verel-mutate=src/itsdangerous/timed.py", 15),
]


def seconds(bench: Bench, grader: str, flags: str, prelude: str, means: str) -> float:
    python = f"VEREL_CONFINEMENT={means} python -P -c {shlex.quote(prelude + _GATE)}"
    bench.run(f"{python} -q --verel {_SKIPS} {flags}")
    report = json.loads((bench.root / ".verel/report.json").read_bytes())
    if bool(report["confinement"]) == bool(prelude):
        raise SystemExit(f"{grader} ran with {report['confinement'] or 'no confinement'}")
    return next(each["elapsed_ms"] for each in report["reports"] if each["name"] == grader) / 1000


if __name__ == "__main__":
    for release, grader, flags, rounds in WORK:
        if not {release.name, grader} >= {*sys.argv[1:]}:
            continue
        run = partial(seconds, release.bench("ours"), grader, flags)
        contenders = {name: partial(run, "", means) for name, means in MACHINES.items()}
        times = alternate({"unconfined": partial(run, UNCONFINED, ""), **contenders}, rounds)
        plain = times.pop("unconfined")
        print(f"{release.name} {release.version}, {grader}: {median(plain):.2f} s unconfined")
        for name, confined in times.items():
            cost = ratio(confined, plain)
            print(f"  {name:12} {cost:.2f}  {verdict(cost <= MOST)}")
