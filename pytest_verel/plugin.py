"""The pytest11 entry point: it declares the options, and brings in the gate when it is asked for.

pytest imports this on every run, so it uses only pytest and the standard library.
"""

import argparse
import os
import shlex
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from pytest_verel import hookspecs

_TAKES_A_VALUE = (
    *("--verel-base", "--verel-dir", "--verel-mutate"),
    *("--verel-skip", "--verel-stage", "--verel-with"),
)
#: With any of these pytest runs no test, so there is nothing to judge.
_DRY_RUNS = (
    *("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"),
    *("cacheshow", "help", "markers", "version"),
)
_CONSIDERED = pytest.StashKey[bool]()


class _SetStage(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        namespace.verel, namespace.verel_stage = True, values


class _AddFileToMutate(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        namespace.verel, namespace.verel_mutate = True, [*(namespace.verel_mutate or ()), values]


class _Finished:
    """Ends a session that another has stood in for."""

    def __init__(self, status: int) -> None:
        self._status = status

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self) -> int:
        return self._status


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("verel", "one gate for tests, lint, types and security").addoption
    add("--verel", action="store_true", help="Run the gate, and write a signed receipt.")
    add(
        "--no-verel",
        action="store_false",
        dest="verel",
        default=False,
        help="Turn the gate off again, when addopts has it.",
    )
    add(
        "--verel-stage",
        action=_SetStage,
        metavar="NAME",
        help="inner-loop (the default), pre-commit, pre-merge or post-merge. Implies --verel.",
    )
    add("--verel-base", metavar="REF", help="What the change is measured against.")
    add("--verel-all", action="store_true", help="Let old debt gate too.")
    add("--verel-with", action="append", metavar="NAME", help="Add a grader. Repeatable.")
    add(
        "--verel-skip",
        action="append",
        metavar="NAME",
        help="Leave a grader out, which makes the run incomplete. Repeatable.",
    )
    add(
        "--verel-mutate",
        action=_AddFileToMutate,
        metavar="PATH",
        help="Mutate all of this file or folder, besides the change. Implies --verel. Repeatable.",
    )
    add("--verel-mutate-shard", metavar="I/N", help="Try this share of the mutants, as in 1/3.")
    add("--verel-strict", action="store_true", help="Let a warning fail the gate.")
    add("--verel-dir", metavar="DIR", help="Where artifacts go. Default: .verel in the rootdir.")
    # A private copy of report.json for `verel check`, which a run beside it cannot overwrite.
    add("--verel-result-file", help=argparse.SUPPRESS)
    # What a git hook knows about the commit, and the gate cannot see.
    add("--verel-briefing-file", help=argparse.SUPPRESS)
    # For `verel attest --run`, which will judge, sign and report this run itself.
    add("--verel-supervised", action="store_true", help=argparse.SUPPRESS)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    early_config.stash[_CONSIDERED] = True
    options = early_config.known_args_namespace
    if not options.verel or any(getattr(options, name, None) for name in _DRY_RUNS):
        return (yield)
    if _restart_if_misread(early_config, args):
        return (yield)

    from pytest_verel.session.lifecycle import prepare

    # Before the conftest files, since a broken one must not leave the last receipt standing.
    gate = prepare(early_config, parser)
    yield
    if gate:  # after them, so that its hook wrappers enclose theirs
        early_config.pluginmanager.register(gate, "verel-gate")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "verel_canary: run this test in the post-merge stage.")
    if brief := getattr(config, "workerinput", {}).get("verel"):
        from pytest_verel.session.observer import Observer

        config.pluginmanager.register(Observer(config, **brief), "verel-observer")
        if file := config.workerinput.get("verel_mutation"):  # type: ignore[attr-defined]
            from pytest_verel.graders.mutation.onsite import OnSite

            OnSite.in_worker(config, file)
    elif config.option.verel and _CONSIDERED not in config.stash:
        raise pytest.UsageError(
            "verel: the plugin was loaded by a conftest, which is too late. Pass `-p verel`."
        )


def pytest_report_header(config: pytest.Config) -> str | None:
    typed = [str(argument).partition("=")[0] for argument in config.invocation_params.args]
    idle = [flag for flag in typed if flag.startswith("--verel-")]
    if idle and not config.option.verel and "--no-verel" not in typed:
        return f"verel: off ({idle[0]} does nothing without --verel)"
    return None


def _restart_if_misread(config: pytest.Config, args: list[str]) -> bool:
    """Run the session anew with `--verel-dir=/elsewhere`, if it was spelt with a space.

    pytest picks its rootdir before it knows our options, and takes such a value for a test path.
    The project's own settings would be lost.
    """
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
