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
import traceback
from pathlib import Path
from typing import Any

import pytest

from pytest_verel.messages.claims import HOLDS, NO_VOTE, VIOLATED
from pytest_verel.session.plugins import can_fail
from pytest_verel.tracing.sandbox_denials import SandboxDenials


class VoteRecorder:
    def __init__(self, check: Path, faker: can_fail.ProjectFaker, denials: SandboxDenials) -> None:
        self._check, self._faker, self._denials = check, faker, denials
        self._denied: dict[BaseException, str | None] = {}
        self._asserts = {
            line
            for node in ast.walk(ast.parse(check.read_bytes()))
            if isinstance(node, ast.Assert)
            for line in range(node.lineno, (node.end_lineno or 0) + 1)
        }
        self._errors: list[BaseException] = []
        self._passed = 0
        self.result = {"vote": NO_VOTE, "why": "it cannot run: no test of it ran"}

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            self._errors.append(error.__cause__ or error)

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        self._passed += call.when == "call" and not call.excinfo
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            self._errors.append(error := call.excinfo.value)
            self._denied[error] = self._denials.explain(error)
        self._denials.reset()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        errors = self._errors or self._run(session)
        if violations := [*filter(self._is_violation, errors)]:
            results = ({"vote": VIOLATED, **_described(error)} for error in violations)
            self.result = min(results, key=lambda result: len(result["example"]))
        elif errors:
            said = [self._denied.get(errors[0]), _described(errors[0])["why"]]
            self.result["why"] = ": ".join(filter(None, ["it cannot run", *said]))
        elif self._passed and self._run(session):  # and so would seem to notice the fakes
            self.result["why"] = "it cannot run twice"
        elif self._passed and self._can_fail(session):
            self.result = {"vote": HOLDS}
        elif self._passed:
            self.result["why"] = "it cannot fail: it passes with fakes in place of the code"
        return True

    def _run(self, session: pytest.Session) -> list[BaseException]:
        self._errors = []
        self._denials.reset()
        for item in session.items:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        return self._errors

    def _can_fail(self, session: pytest.Session) -> bool:
        cases = (getattr(item, "callspec", None) for item in session.items)
        namespaces = [vars(sys.modules[self._check.stem]), *(case.params for case in cases if case)]
        self._faker.replace_project(namespaces)
        for self._faker.mode in can_fail.MODES:
            if any(map(self._notices_fakes, self._run(session))):
                return True
        return False

    def _notices_fakes(self, error: BaseException) -> bool:
        lines = [frame.lineno for frame in _frames(error) if frame.filename == str(self._check)]
        choked_in_assert = not self._asserts.isdisjoint(lines)
        return self._is_violation(error) or (choked_in_assert and self._faker.mode in (0, 1))

    def _is_violation(self, error: BaseException) -> bool:
        frames = _frames(error)
        is_in_test = any(f.filename == str(self._check) and f.name != "<module>" for f in frames)
        if self._denied.get(error) or not is_in_test:
            return False
        if isinstance(error, AssertionError | pytest.fail.Exception):
            return not isinstance(error, pytest.xfail.Exception)
        if self._faker.is_active or not isinstance(error, Exception):
            return False
        # Any other of these is more likely a check that has misread the signatures.
        if isinstance(error, TypeError | AttributeError):
            return "NoneType" in str(error)
        return any(self._faker.owns(frame.filename) for frame in frames)


def _frames(error: BaseException) -> traceback.StackSummary:
    return traceback.extract_tb(error.__traceback__)


def _described(error: BaseException) -> dict[str, str]:
    said = str(error).strip()
    is_plain = isinstance(error, AssertionError) and said.startswith("assert")
    # Hypothesis adds the inputs as notes.
    example = " ".join(" ".join(getattr(error, "__notes__", ())).split())
    return {"why": said if is_plain else f"{type(error).__name__}: {said}", "example": example}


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


def main() -> None:
    request, answer = json.loads(sys.stdin.read()), os.fdopen(os.dup(1), "w")
    encode = json.JSONEncoder().encode  # a check can assign to `json.dumps`
    os.chdir(folder := Path(tempfile.mkdtemp()).resolve())
    module = can_fail.GuardAssignments().visit(ast.parse(request["check"]))
    (check := folder / "test_verel_check.py").write_text(ast.unparse(module), "utf-8")
    (folder / "pytest.ini").touch()
    if "hypothesis" in request["check"]:
        _configure_hypothesis(request["examples"])
    faker = can_fail.ProjectFaker(request["project"])
    setattr(builtins, can_fail.NAME, faker)
    recorder = VoteRecorder(check, faker, SandboxDenials(request["project"]))
    sys.path[:0] = request["roots"]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    quiet = ["-qq", "--tb=no", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    pytest.main([check.name, "--noconftest", *quiet], plugins=[recorder])
    result = {key: text[:2000] for key, text in recorder.result.items()}
    print(f"\n{request['seal']}{encode(result)}", file=answer, flush=True)
    os._exit(0)  # a thread of the project's would keep us waiting


if __name__ == "__main__":
    main()
