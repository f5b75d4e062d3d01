"""Three tasks on the library. The agents are shell lines, and all else is real."""

import subprocess

from showroom import HERE, copy_of, show

with copy_of("library", "desk"):
    story = "Two tasks run side by side. One breaks a test, is told so, and mends it."
    show(story, f"verel fleet run '{HERE / 'plan.toml'}'", expected_status=0)
    print("\n# The work has landed on main, and our checkout is as it was.", flush=True)
    subprocess.run(["git", "--no-pager", "log", "--graph", "--oneline", "main"], check=True)
    subprocess.run(["git", "status", "--short", "--branch"], check=True)
