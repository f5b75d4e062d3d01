"""Run one check inside the sandbox, and print its vote.

The request comes on stdin, and is gone before the check is read. The result is a line on stdout
that starts with the request's random seal, so nothing that the check prints can pass for it.
"""

import ast
import builtins
import json
import os
import sys
import tempfile
from collections.abc import Generator
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from pytest_verel.messages.claims import CheckRequest
from pytest_verel.session.plugins import can_fail
from pytest_verel.session.plugins.check_votes import VoteRecorder
from pytest_verel.session.plugins.guard_statements import GuardStatements

_MODULE = "test_verel_check"
#: What a project's `addopts` may turn on, though it would write files or run the check elsewhere.
_TURNED_OFF: dict[str, object] = {
    **dict.fromkeys(["numprocesses", "xmlpath", "htmlpath", "basetemp", "reruns", "splits"]),
    **dict.fromkeys(["usepdb", "looponfail", "distload", "testmon", "json_report"], False),
    "cov_source": [],
    "tx": [],
    "dist": "no",
}
#: The marks of a test module that its fixtures may rely on.
_SETUP_MARKS = ("django_db", "usefixtures", "urls")


class CheckModule(pytest.Module):
    """Stands in the place of one of the project's files, so that its conftest files apply."""

    request: CheckRequest

    def _getobj(self) -> ModuleType:
        lender = vars(super()._getobj()) if self.request.borrowed else {}  # type: ignore[no-untyped-call]
        if "hypothesis" in self.request.check:
            _configure_hypothesis(self.request.examples)  # now, since a conftest may load a profile
        module = import_module(_MODULE)
        for name in lender.keys() & self.request.borrowed:
            vars(module).setdefault(name, lender[name])
        marks = lender.get("pytestmark", [])
        for mark in marks if isinstance(marks, list | tuple) else [marks]:
            if mark.name in _SETUP_MARKS:
                self.add_marker(mark)
        return module


class CheckCollector:
    def __init__(self, request: CheckRequest, place: Path) -> None:
        self._request, self._place = request, place

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        self._turn_off(early_config.known_args_namespace)
        pytest.register_assert_rewrite(_MODULE)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        self._turn_off(config.option)
        _enter_working_folder(self._request)  # only now: pytest-django imports from the first one
        config.args = [str(self._place)]
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, object, list[pytest.Collector]]:
        yield
        if file_path != self._place:
            return []
        module = CheckModule.from_parent(parent, path=file_path)
        module.request = self._request
        return [module]

    def _turn_off(self, options: Any) -> None:
        values = _TURNED_OFF | {"file_or_dir": [str(self._place)]}
        vars(options).update({name: values[name] for name in values.keys() & vars(options)})


def _configure_hypothesis(examples: int) -> None:
    """Make Hypothesis try the same examples every time, so that CI finds the same."""
    import hypothesis
    from hypothesis import Phase

    hypothesis.settings.register_profile(
        "verel",
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        phases=[Phase.explicit, Phase.generate, Phase.shrink],
    )
    hypothesis.settings.load_profile("verel")


def _enter_working_folder(request: CheckRequest) -> None:
    """Relative paths lead to the project's files, and yet new files can be made."""
    os.chdir(tempfile.mkdtemp())
    for name in request.entries if request.place else ():
        Path(name).symlink_to(Path(request.folder, name))


def _arguments(request: CheckRequest, check: Path) -> list[str]:
    arguments = ["-qq", "--tb=no", "--assert=rewrite"]
    # Our plugin is off, but always there for the options and hooks that the project may use.
    arguments += ["-p", "no:verel", "-p", "pytest_verel.plugin", "--no-verel"]
    settings = {"cache_dir": check.parent / "cache", "python_functions": "test", "log_file": ""}
    arguments += [f"--override-ini={name}={value}" for name, value in settings.items()]
    if request.place:
        return [*arguments, request.place]
    (check.parent / "pytest.ini").touch()
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_PLUGINS="")
    return [*arguments, "--noconftest", str(check)]


def main() -> None:
    request, answer = CheckRequest(**json.loads(sys.stdin.read())), os.fdopen(os.dup(1), "w")
    encode = json.JSONEncoder().encode  # a check can assign to `json.dumps`
    check = Path(tempfile.mkdtemp()).resolve() / f"{_MODULE}.py"
    check.write_text(ast.unparse(GuardStatements().visit(ast.parse(request.check))), "utf-8")
    os.chdir(request.folder if request.place else check.parent)
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(check.parent / "hypothesis")
    recorder = VoteRecorder(check, request)
    setattr(builtins, can_fail.NAME, recorder.faker)
    sys.path[:0] = [*request.roots, str(check.parent)]
    os.environ["PYTHONPATH"] = os.pathsep.join(  # for the project's own command
        filter(None, [*request.roots, os.environ.get("PYTHONPATH")])
    )
    collector = CheckCollector(request, Path(request.place or check))
    with suppress(Exception):  # the vote stands, even if a plugin then fails
        pytest.main(_arguments(request, check), plugins=[collector, recorder])
    print(f"\n{request.seal}{encode(asdict(recorder.result))}", file=answer, flush=True)
    os._exit(0)  # a thread of the project's would keep us waiting


if __name__ == "__main__":
    main()
