"""Tell a pytest that the tests start from the gate around it."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

#: Names the project that is being gated.
_OUTER_RUN = "VEREL_OUTER_RUN"
_IMPLYING_THE_GATE = ("--verel-stage", "--verel-mutate", "--verel-spec", "--verel-sight")


def rootdir_of(config: pytest.Config) -> Path:
    """`-c` moves the rootdir to that file's folder, even if it is `/dev`."""
    here, options = config.invocation_params.dir, config.known_args_namespace
    starts = [here, *(here / path for path in options.file_or_dir)]
    astray = not any(start.resolve().is_relative_to(config.rootpath.resolve()) for start in starts)
    return here if options.inifilename and not options.rootdir and astray else config.rootpath


def mark_as_gated(rootdir: Path, until: ExitStack) -> None:
    until.enter_context(pytest.MonkeyPatch.context()).setenv(_OUTER_RUN, str(rootdir))


def is_nested(config: pytest.Config) -> bool:
    """Whether a gate's tests started this pytest, on the same project or with its options."""
    outer = os.environ.get(_OUTER_RUN)
    if outer is None:
        return False
    own = [*map(str, config.invocation_params.args), *config.getini("addopts")]
    asks = any(argument == "--verel" or argument.startswith(_IMPLYING_THE_GATE) for argument in own)
    return outer == str(rootdir_of(config)) or not asks
