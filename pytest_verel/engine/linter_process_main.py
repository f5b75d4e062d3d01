"""The process that runs the static graders. `linter_process.py` says why there is one."""

import os
import sys
from pathlib import Path

from pytest_verel.system.garbage import collect_seldom

if __name__ == "__main__":
    collect_seldom()  # before the imports, which make no garbage
    from pytest_verel.engine import linter_job

    linter_job.get_ready()
    if os.read(0, 1) and linter_job.start(Path(sys.argv[1])):
        os.read(0, 1)
    os._exit(0)  # which takes the tools down too
