"""Start Python, ours or the project's."""

import sys
from collections.abc import Mapping
from pathlib import Path

#: They name the project's interpreter and ours, if the gate is installed apart from the project.
PROJECT_PYTHON, ENGINE_PYTHON = "VEREL_PROJECT_PYTHON", "VEREL_ENGINE_PYTHON"
#: With this on its path, any Python can import `pytest_verel`, and nothing else of ours.
IMPORTABLE = str(Path(__file__).parents[1] / "execution" / "child" / "importable")
#: What `-P` does from Python 3.11 on.
_WITHOUT_THE_FOLDER = "import sys\nsys.path[:1] = filter(None, sys.path[:1])\n"
#: What `-m` does, and `-c` does not.
_WITH_THE_FOLDER = "import os, sys\nsys.path[0] = sys.path[0] or os.getcwd()\n"
_RUN_THE_REST = """\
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
    return [python, "-P"] if has_flag else [python, "-c", _WITHOUT_THE_FOLDER + _RUN_THE_REST]


def project_python(environ: Mapping[str, str]) -> str:
    """Return the interpreter that has the project's packages, and runs its tests."""
    return environ.get(PROJECT_PYTHON) or sys.executable


def python_for_pytest(environ: Mapping[str, str], *, cwd_is_importable: bool = False) -> list[str]:
    """Start the project's interpreter, with our plugins in reach. `-m` or `-c` must follow.

    They are put on `sys.path` and not in a variable, so a process that a test starts lacks them.
    """
    if (python := project_python(environ)) == sys.executable:
        return [python] if cwd_is_importable else safe_python()
    start = _WITH_THE_FOLDER if cwd_is_importable else _WITHOUT_THE_FOLDER
    return [python, "-c", f"{start}sys.path.append({IMPORTABLE!r})\n{_RUN_THE_REST}"]
