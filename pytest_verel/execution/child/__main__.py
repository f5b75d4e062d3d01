"""Given `RULES -m MODULE ...`, this is `python -m MODULE ...`, confined. `-c` works too."""

import runpy
import sys

from .confine import confine
from .rules import Rules

if __name__ == "__main__":
    _, rules_file, flag, target, *arguments = sys.argv
    confine(Rules.load(rules_file))
    sys.argv[:] = [target if flag == "-m" else flag, *arguments]
    if flag == "-m":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        exec(target, {"__name__": "__main__"})  # nosec B102
