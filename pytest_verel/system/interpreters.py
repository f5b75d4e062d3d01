"""Start Python, ours or the project's."""

import sys
from collections.abc import Mapping

#: Names the project's interpreter, if the gate is installed apart from the project.
PROJECT_PYTHON = "VEREL_PROJECT_PYTHON"
#: What `-P` does from Python 3.11 on.
_WITHOUT_THE_FOLDER = """\
import sys
sys.path[:1] = filter(None, sys.path[:1])
_, flag, target, *rest = sys.argv
sys.argv[:] = [flag, *rest]
if flag == "-m":
    __import__("runpy").run_module(target, run_name="__main__", alter_sys=True)
else:
    exec(target, {"__name__": "__main__"})
"""


def safe_python(python: str = sys.executable) -> list[str]:
    """Start a command in which the working folder shadows no module. `-m` or `-c` must follow."""
    has_flag = python == sys.executable and sys.version_info >= (3, 11)
    return [python, "-P"] if has_flag else [python, "-c", _WITHOUT_THE_FOLDER]


def project_python(environ: Mapping[str, str]) -> str:
    """Return the interpreter that has the project's packages, and runs its tests."""
    return environ.get(PROJECT_PYTHON) or sys.executable
