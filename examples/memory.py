"""Failures become a rule, the rule earns trust and pays off, and counterexamples revise it."""

import shutil
from pathlib import Path

from showroom import HERE, commit, copy_of, show

GATE = "pytest --verel -q --tb=no --no-summary"


def edit(file: str, old: str, new: str) -> None:
    Path(file).write_text(Path(file).read_text().replace(old, new))


with copy_of("library", "loans"):
    edit("clock.py", "now(UTC)", "now()")
    commit("Tidy the clock")
    show("The clock loses its time zone.", GATE, expected_status=1)
    edit("clock.py", "now()\n", "now(tz=UTC)\n")
    commit("Use an aware clock")
    show("It is fixed.", GATE, expected_status=0)
    show("Two failures had one cure.", "verel memory consolidate", expected_status=0)

    shutil.copy(HERE / "held_out.toml", "..")
    verify = "verel memory verify --cases ../held_out.toml"
    show("The candidate faces cases that it was not made from.", verify, expected_status=0)
    edit("clock.py", "tz=UTC", "tz=None")
    show("The bug comes back, and the gate knows what helped.", GATE, expected_status=1)

    edit("clock.py", "tz=None", "tz=UTC")
    edit("importer.py", "tzinfo=UTC", "tzinfo=None")
    show("The same error has another cause, and the rule misleads.", GATE, expected_status=1)
    edit("importer.py", "tzinfo=None", "tzinfo=UTC")
    show("That is fixed too.", GATE, expected_status=0)
    show(
        "The rule is split, and both halves start anew.",
        "verel memory consolidate",
        expected_status=0,
    )
    show("All of it is on a signed chain.", "verel memory audit", expected_status=0)
