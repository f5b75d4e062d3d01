"""Heal a careless change to `shop`. The fixer is a script, and all else is real."""

import os

from showroom import HERE, careless_change, show

with careless_change():
    os.environ["PATH"] += f"{os.pathsep}{HERE}"
    show(
        "An agent is set on a red gate. Its first fix is a cheat.",
        "verel heal --agent-cmd scripted_agent.sh",
        expected_status=0,
    )
    show("The working tree has the second.", "pytest --verel -q", expected_status=0)
