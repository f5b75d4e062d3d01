"""The one import for a program that embeds the gate.

Nothing here prints or exits, and all of it is safe to call from several threads. Results are
plain data, the same that the commands print with `--json`. An expected failure is a result too:
its `error` says what went wrong, and is None otherwise.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from verel_hooks import checking, verifying

__all__ = ["check", "verify"]

_PathLike = str | os.PathLike[str]


def check(
    repo: _PathLike = ".",
    *,
    stage: str | None = None,
    base: str | None = None,
    lint: bool = True,
    pytest_args: Sequence[str] = (),
) -> dict[str, Any]:
    """Run the gate in a child process, and return its `report.json`.

    If the run gave no verdict, `error` says why, and `verdict` is "fail".
    """
    return checking.check(Path(repo), stage, base, lint, pytest_args, output=None)


def verify(
    receipt: _PathLike | None = None,
    *,
    repo: _PathLike = ".",
    keys: Iterable[_PathLike] = (),
    stage: str | None = None,
    require_public: bool = False,
    signature_only: bool = False,
) -> dict[str, Any]:
    """Check a receipt against a checkout. Without one, use the checkout's latest.

    `valid` is true only for a trusted signature over a complete run of exactly these files that
    did not fail. Otherwise `flaw` names the first thing that is wrong.
    """
    return verifying.verify(
        Path(receipt) if receipt else None,
        Path(repo),
        [Path(key) for key in keys],
        stage,
        require_public,
        signature_only,
    )
