"""pytest picks its rootdir before it knows our options, and takes the value in `--verel-dir out`
for a test path. So each value is joined to its flag with an `=`. If pytest may have been misled
already, and read the wrong settings, the session is run anew.
"""

import dataclasses
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pytest


class _Finished:
    """Ends a session that another has stood in for."""

    def __init__(self, status: int) -> None:
        self._status = status

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self) -> int:
        return self._status


def restart_if_misread(config: pytest.Config, args: list[str]) -> bool:
    """`addopts` cannot mislead pytest, which reads it only once it has a rootdir."""
    started, parser = config.invocation_params, config._parser
    inherited, values = _join_values(shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), parser)
    typed, more = _join_values([*map(os.fspath, started.args)], parser)
    # Workers and other pytests get these, at a time when more paths may exist.
    if values:
        patch = pytest.MonkeyPatch()
        patch.setenv("PYTEST_ADDOPTS", shlex.join(inherited))
        config.add_cleanup(patch.undo)
    if more:
        config.invocation_params = dataclasses.replace(started, args=tuple(typed))
    if not any(_may_have_misled(config, value) for value in values + more):
        return False
    config.pluginmanager.register(_Finished(pytest.main(typed, started.plugins)))
    args.clear()
    vars(config.known_args_namespace).update(noconftest=True, cov_source=[])
    return True


def _join_values(arguments: Sequence[str], parser: pytest.Parser) -> tuple[list[str], list[str]]:
    """Return the arguments, and the values that stood apart from their flags."""
    joined: list[str] = []
    values = []
    for word in _with_files_read(arguments):
        if joined and "--" not in joined and _awaits_a_value(joined[-1], parser):
            joined[-1] += f"={word}"
            values.append(word)
        else:
            joined.append(word)
    return joined, values


def _with_files_read(arguments: Sequence[str]) -> Iterator[str]:
    """pytest takes `@name` for a file with an argument on each line."""
    for word in arguments:
        if word.startswith("@") and Path(word[1:]).is_file():
            yield from _with_files_read(os.fsdecode(Path(word[1:]).read_bytes()).splitlines())
        else:
            yield word


def _awaits_a_value(word: str, parser: pytest.Parser) -> bool:
    """pytest 8 describes a plain flag by the name of its action, and later ones by its `nargs`."""
    named = (each.attrs() for each in parser.getgroup("verel").options if word in each.names())
    return any(
        each.get("nargs") != 0 and each.get("action") not in ("store_true", "store_false")
        for each in named
    )


def _may_have_misled(config: pytest.Config, value: str) -> bool:
    """A path below the working directory is harmless if it led to no settings of its own."""
    here = config.invocation_params.dir
    with suppress(OSError, ValueError):
        if (path := here / value.partition("::")[0]).exists():
            is_below = Path(os.path.normpath(path)).is_relative_to(here)
            stays = here.is_relative_to(
                config.inipath.parent if config.inipath else config.rootpath
            )
            return not (is_below and stays) or bool(config.known_args_namespace.file_or_dir)
    return False
