"""pytest picks its rootdir before it knows our options, and takes `--verel-dir /elsewhere` for a
test path. The project's own settings would be lost, so the session is run anew with an `=`.
"""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pytest

_TAKES_A_VALUE = (
    *("--verel-base", "--verel-dir", "--verel-mutate", "--verel-policy-from"),
    *("--verel-skip", "--verel-stage", "--verel-with"),
)


class _Finished:
    """Ends a session that another has stood in for."""

    def __init__(self, status: int) -> None:
        self._status = status

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self) -> int:
        return self._status


def restart_if_misread(config: pytest.Config, args: list[str]) -> bool:
    typed = list(map(os.fspath, config.invocation_params.args))
    joined = _join_path_values(typed)
    inherited = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    if _join_path_values(inherited) != inherited:
        raise pytest.UsageError("verel: in PYTEST_ADDOPTS, write --verel-dir=DIR, with the `=`")
    if joined == typed:
        return False
    finished = _Finished(pytest.main(joined, config.invocation_params.plugins))
    config.pluginmanager.register(finished)
    args.clear()
    vars(config.known_args_namespace).update(noconftest=True, cov_source=[])
    return True


def _join_path_values(arguments: Sequence[str]) -> list[str]:
    joined = list(arguments)
    for index in reversed(range(1, len(joined))):
        flag, value = joined[index - 1 : index + 1]
        if flag in _TAKES_A_VALUE and _lies_elsewhere(value):
            joined[index - 1 : index + 1] = [f"{flag}={value}"]
    return joined


def _lies_elsewhere(path: str) -> bool:
    """It need not exist yet: it will, when the xdist workers read the same arguments."""
    with suppress(OSError, ValueError):
        return not Path(path).resolve().is_relative_to(Path.cwd())
    return False
