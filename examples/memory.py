"""Failures become a rule, the rule earns trust and pays off, and counterexamples revise it."""

import shutil
import subprocess
import sys
from pathlib import Path

from showroom import HERE, commit, copy_of, git, show

GATE = "pytest --verel -q --tb=no --no-summary"
CONSOLIDATE = "verel memory consolidate"


def edit(file: str, old: str, new: str) -> None:
    Path(file).write_text(Path(file).read_text().replace(old, new))


def quietly_break_and_fix(file: str, good: str, bad: str) -> None:
    for old, new in ((good, bad), (bad, good)):
        edit(file, old, new)
        subprocess.run([sys.executable, "-m", *GATE.split()], stdout=subprocess.DEVNULL)


with copy_of("library", "loans"):
    quietly_break_and_fix("clock.py", "now(UTC)", "now(None)")
    edit("clock.py", "now(UTC)", "now()")
    commit("Tidy the clock")
    show("For the second time, the clock loses its time zone.", GATE, expected_status=1)
    edit("clock.py", "now()\n", "now(tz=UTC)\n")
    commit("Use an aware clock")
    show("It is fixed.", GATE, expected_status=0)
    show("Both times, one file was the cure.", CONSOLIDATE, expected_status=0)

    shutil.copy(HERE / "held_out.toml", "..")
    verify = "verel memory verify --cases ../held_out.toml"
    show("The candidate faces cases that it was not made from.", verify, expected_status=0)
    edit("clock.py", "tz=UTC", "tz=None")
    show("The bug comes back, and the gate knows what helped.", GATE, expected_status=1)
    git("checkout", "--quiet", "clock.py")

    quietly_break_and_fix("importer.py", "tzinfo=UTC", "tzinfo=None")
    show(
        "The same error has had another cure, so the rule is weakened.",
        CONSOLIDATE,
        expected_status=0,
    )
    quietly_break_and_fix("importer.py", "tzinfo=UTC", "tzinfo=None")
    show(
        "That happens again. It is split, and each half starts anew.",
        CONSOLIDATE,
        expected_status=0,
    )
    show("All of it is on a signed chain.", "verel memory audit", expected_status=0)
