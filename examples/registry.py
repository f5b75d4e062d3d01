"""One team builds two skills, and another finds that only one holds for it.

The model is a script, and all else is real. It needs bubblewrap and strace.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from showroom import copy_of, show

from verel_hooks import api

CODE = {
    "slugify": "def slugify(title):\n    return '-'.join(title.lower().split())\n",
    "tax": "def tax(cents):\n    return cents * 20 // 100\n",
}


def spec(name: str, capability: str, *cases: tuple[object, object]) -> str:
    listed = [{"args": [given], "expected": expected} for given, expected in cases]
    file = Path(f"{name}.json")
    file.write_text(json.dumps({"name": name, "capability": capability, "cases": listed}))
    return str(file)


def scripted(messages: list[dict[str, str]]) -> str:
    return next(code for name, code in CODE.items() if f"name: {name}" in messages[1]["content"])


with copy_of("library", "first-team"):
    registry, key = (Path(name).resolve() for name in ("../registry", "../first-team.pub"))
    for file in (
        spec("slugify", "turn a title into a slug", ("Moby Dick", "moby-dick"), ("Emma", "emma")),
        spec("tax", "the tax on a price in cents", (1000, 200), (50, 10)),
    ):
        built = api.skills(chat=scripted).build(file)
        if not built.get("admitted"):
            raise SystemExit(built["error"] or built["failures"])
        name, calls = built["skill"]["name"], len(built["skill"]["syscalls"])
        story = f"{name} has passed its cases, and earned {calls} system calls."
        show(story, f"verel skill publish {name} --registry ../registry", expected_status=0)
    key.write_bytes(subprocess.check_output([sys.executable, "-m", "verel_hooks", "key", "show"]))

    with copy_of("library", "second-team"):
        os.environ["VEREL_REGISTRY"] = str(registry)
        show("Another team trusts that key.", f"verel key trust '{key}'", expected_status=0)
        spec("slugify", "make a slug", ("War and Peace", "war-and-peace"))
        spec("tax", "the tax on a book", (1000, 70))
        transfer = "verel skill transfer slugify.json tax.json"
        show("It has cases of its own, and another rate of tax.", transfer, expected_status=0)
        show(
            "So one stays a candidate.",
            "verel skill import tax --cases tax.json",
            expected_status=1,
        )
        show("It does not run.", "verel skill run tax 1000", expected_status=2)
        importing = "verel skill import slugify --cases slugify.json"
        show("The other earns its trust again.", importing, expected_status=0)
        show("It runs, in the sandbox.", "verel skill run slugify 'Jane Eyre'", expected_status=0)
