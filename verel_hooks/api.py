"""The one import for a program that embeds the gate.

Nothing here prints or exits, and all of it is safe to call from several threads. Results are
plain data, the same that the commands print with `--json`. An expected failure is a result too:
its `error` says what went wrong, and is None otherwise.
"""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_verel.errors import VerelError
from verel_hooks import auditing, checking, verifying
from verel_hooks.results import without_verdict

if TYPE_CHECKING:
    from pytest_verel.session.publication import Publication

__all__ = ["attest", "check", "log", "merge", "verify"]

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
    arguments = [*checking.gate_flags(stage, base, lint=lint), *pytest_args]
    return checking.check(Path(repo), arguments, output=None)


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
    key_files = [Path(key) for key in keys]
    return verifying.verify(
        _path(receipt), Path(repo), key_files, stage, require_public, signature_only
    )


def attest(
    artifacts: _PathLike | None = None,
    *,
    repo: _PathLike = ".",
    stage: str | None = None,
    base: str | None = None,
    policy: _PathLike | None = None,
    run: bool = False,
    pytest_args: Sequence[str] = (),
) -> dict[str, Any]:
    """Judge a finished run again under the base's policy, sign it, and return the new report.

    None of the project's code runs, unless `run` asks for a new run in a child that has no key.
    """
    from verel_hooks import attesting  # it needs pydantic and pytest, which `verify` does not

    request = attesting.Request(Path(repo), stage, base, _path(policy))
    return _report_of(lambda: attesting.attest(request, _path(artifacts), run, pytest_args, None))


def merge(
    shards: Iterable[_PathLike], *, repo: _PathLike = ".", strict: bool = False
) -> dict[str, Any]:
    """Join the artifact folders of shards into one signed run, and return its report."""
    from verel_hooks import merging

    return _report_of(lambda: merging.merge(Path(repo), [*map(Path, shards)], strict=strict))


def log(repo: _PathLike = ".") -> dict[str, Any]:
    """The repository's past receipts. `intact` is false if one was edited, dropped or moved."""
    return auditing.log(Path(repo))


def _path(given: _PathLike | None) -> Path | None:
    return None if given is None else Path(given)


def _report_of(work: "Callable[[], Publication]") -> dict[str, Any]:
    try:
        return dict(json.loads(work().report))
    except (VerelError, OSError) as error:
        return without_verdict(error)
