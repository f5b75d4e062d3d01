"""The pytest11 entry point: it declares the options, and brings in the gate when it is asked for.

pytest imports this on every run, so it uses only pytest and the standard library.
"""

import argparse
from collections.abc import Generator
from importlib import import_module
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_verel.memory.library import Memory
    from pytest_verel.session.perf_fixture import Meter
    from pytest_verel.session.sight_fixture import Sight

#: With any of these pytest runs no test, so there is nothing to judge.
_DRY_RUNS = (
    *("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"),
    *("cacheshow", "help", "markers", "version"),
)
_PACKAGES = ("pytest_verel", "verel_hooks")
_CONSIDERED = pytest.StashKey[bool]()


class _StoreAndGate(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        vars(namespace).update({"verel": True, self.dest: values})


class _FlagAndGate(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        vars(namespace).update({"verel": True, self.dest: True})


class _AppendAndGate(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        so_far = getattr(namespace, self.dest, None) or ()
        vars(namespace).update({"verel": True, self.dest: [*so_far, values]})


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    # We have no asserts to explain. Without bytecode, rewriting our modules takes 0.25 s a run.
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).difference_update(_PACKAGES)
    from pytest_verel import hookspecs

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
        action=_StoreAndGate,
        metavar="NAME",
        help="inner-loop (the default), pre-commit, pre-merge or post-merge. Implies --verel.",
    )
    add(
        "--verel-affected",
        action=_FlagAndGate,
        nargs=0,
        default=False,
        help="Run only the tests that changes since the last run can affect. Implies --verel.",
    )
    add("--verel-base", metavar="REF", help="What the change is measured against.")
    add(
        "--verel-policy-from",
        metavar="REF",
        help="Grade under that branch's policy and waivers, and not the working tree's.",
    )
    add(
        "--verel-approve",
        action="store_true",
        help="Let the waivers and looser settings that the change brings count in CI.",
    )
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
        action=_AppendAndGate,
        metavar="PATH",
        help="Mutate all of this file or folder, besides the change. Implies --verel. Repeatable.",
    )
    add("--verel-mutate-shard", metavar="I/N", help="Try this share of the mutants, as in 1/3.")
    add(
        "--verel-spec",
        action=_StoreAndGate,
        metavar="TICKET",
        help="Check the code against a ticket: a file, a pull request's URL, or `pr` in GitHub "
        "Actions. Implies --verel.",
    )
    add(
        "--verel-sight",
        action=_AppendAndGate,
        metavar="PAGE",
        help="Look at this file or URL in a browser. Implies --verel. Repeatable.",
    )
    add("--verel-strict", action="store_true", help="Let a warning fail the gate.")
    add("--verel-dir", metavar="DIR", help="Where artifacts go. Default: .verel in the rootdir.")
    # A private copy of report.json for `verel check`, which a run beside it cannot overwrite.
    add("--verel-result-file", help=argparse.SUPPRESS)
    # What a git hook knows about the commit, and the gate cannot see.
    add("--verel-hook-context", help=argparse.SUPPRESS)
    # For `verel attest --run`, which will judge, sign and report this run itself.
    add("--verel-supervised", action="store_true", help=argparse.SUPPRESS)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    early_config.stash[_CONSIDERED] = True
    options = early_config.known_args_namespace
    # Even with the gate off: the settings that pytest was led away from may turn it on.
    if options.verel or any(str(argument).startswith("--verel-") for argument in args):
        from pytest_verel.session.restart import restart_if_misread

        if restart_if_misread(early_config, args):
            return (yield)
    if not options.verel or any(getattr(options, name, None) for name in _DRY_RUNS):
        return (yield)

    from pytest_verel.session.nesting import is_nested

    if is_nested(early_config):
        return (yield)
    from pytest_verel.session.lifecycle import Gate

    gate = Gate(early_config, parser)
    with gate.loading_conftests():
        yield
    # After the conftest files, so that its hook wrappers enclose theirs.
    early_config.pluginmanager.register(gate, "verel-gate")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "verel_canary: run this test in the post-merge stage.")
    config.addinivalue_line(
        "markers", "verel_fact(subject, predicate, text): passing vouches for this fact."
    )
    if plugins := getattr(config, "workerinput", {}).get("verel"):
        for module, request in plugins:
            import_module(module).register(config, request)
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


@pytest.fixture
def verel_perf(request: pytest.FixtureRequest) -> "Meter":
    """Record a metric for the gate's `perf` grader: `verel_perf("p95_ms", 140)`."""
    from pytest_verel.session.perf_fixture import Meter

    return Meter(request.config)


@pytest.fixture
def verel_sight(request: pytest.FixtureRequest) -> "Sight":
    """Look at a page in a browser: `verel_sight("index.html", expect=["#pay"])`."""
    from pytest_verel.session.sight_fixture import Sight

    return Sight(request.node)


@pytest.fixture
def verel_memory(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> "Memory":
    """An empty memory of the test's own, with the project's declared slots."""
    from pytest_verel.session.engine_client import scratch_memory

    return scratch_memory(request.config.rootpath, tmp_path_factory.mktemp("verel_memory"))
