"""Run a check's tests, then again with fakes in place of the project, and work out its vote."""

import ast
import re
import sys
import traceback
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import pytest

from pytest_verel.messages.claims import HOLDS, NO_VOTE, VIOLATED, CheckRequest, CheckResult
from pytest_verel.messages.text import clip
from pytest_verel.session.plugins import can_fail
from pytest_verel.session.plugins.check_clients import Clients
from pytest_verel.session.plugins.check_failure import describe, error_text
from pytest_verel.tracing.sandbox_denials import SandboxDenials

#: What Django and Flask raise, even from the project's code, if a check lacks their fixtures.
_LACKS_A_FIXTURE = re.compile(
    r"Database (access not allowed|queries to .* are not allowed)|Working outside of \w+ context"
    r"|^(ImproperlyConfigured|AppRegistryNotReady):"
)
#: What a command says when the sandbox is in its way.
_DENIED = re.compile(
    r"Read-only file system|Network is unreachable|Connection refused|name resolution"
    r"|OperationalError|Operation not permitted"
)


class VoteRecorder:
    def __init__(self, check: Path, request: CheckRequest) -> None:
        self._check, self._only_fake = check, request.only_fake
        self.faker = can_fail.ProjectFaker(request.root, request.test_files)
        self._clients = Clients(self.faker, request.packages)
        self._denials = SandboxDenials(request.root)
        self._asserts = {
            line
            for node in ast.walk(ast.parse(check.read_bytes()))
            if isinstance(node, ast.Assert)
            for line in range(node.lineno, (node.end_lineno or 0) + 1)
        }
        self._items: list[pytest.Item] = []
        self._failures: list[CheckResult] = []
        self._compared: tuple[object, object] | None = None
        self._passed, self._uses_fakes = 0, False
        self.result = CheckResult(why="it cannot run: pytest did not start", failed_in_setup=True)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)  # before the project's `-m` or a hook can drop it

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            is_wrapped = isinstance(error, pytest.Collector.CollectError)
            self._failures.append(self._judge((is_wrapped and error.__cause__) or error))

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self._compared = (left, right) if op == "==" else None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_fixture_setup(
        self, fixturedef: Any, request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        """The check's own fixtures get fakes. The project's and the plugins' need the real code."""
        if fixturedef.func.__module__ != self._check.stem:
            return (yield)
        return (yield from self._watching(request.node))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        return (yield from self._watching(item))

    def _watching(self, node: object) -> Generator[None, object, object]:
        self._clients.watch()
        try:
            if self._uses_fakes:
                namespaces = [vars(sys.modules[self._check.stem])]
                if case := getattr(node, "callspec", None):
                    namespaces += [case.params, getattr(node, "funcargs", {})]
                self.faker.replace_project(namespaces)
            return (yield)
        finally:
            self.faker.restore_project()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield  # only then does `call` hold the error of a unittest case
        self._passed += call.when == "call" and not call.excinfo
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            self._failures.append(self._judge(call.excinfo.value))
        self._denials.reset()
        self._clients.reset()
        self._compared = None
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.result = CheckResult(why="it cannot run: no test of it ran", failed_in_setup=True)
        if self._only_fake is not None:
            self.result = self._with_fakes(session, [can_fail.MODES[self._only_fake]])
        elif failures := self._failures or self._run(session):
            self.result = min(failures, key=lambda it: (it.vote != VIOLATED, len(it.example)))
            if self.result.vote == NO_VOTE:
                complaints = [said for failure in failures for said in failure.complaints]
                self.result = replace(self.result, complaints=complaints[:20])
        elif self._passed and self._run(session):  # and so would seem to notice the fakes
            self.result = CheckResult(fakes_to_try=len(can_fail.MODES))
        elif self._passed:
            self.result = self._with_fakes(session, can_fail.MODES)
        return True

    def _run(self, session: pytest.Session) -> list[CheckResult]:
        self._failures = []
        self._denials.reset()
        # With the session as the last "next item", its fixtures stay, such as a test database.
        following = [*self._items[1:], cast(pytest.Item, session)]
        for item, next_item in zip(self._items, following, strict=False):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=next_item)
        return self._failures

    def _with_fakes(self, session: pytest.Session, modes: Sequence[object]) -> CheckResult:
        self._uses_fakes = True
        for self.faker.mode in modes:
            if any(failure.vote == VIOLATED for failure in self._run(session)):
                return CheckResult(HOLDS)
        return CheckResult(why="it cannot fail: it passes with fakes in place of the code")

    def _judge(self, error: BaseException) -> CheckResult:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename == str(self._check)]
        is_in_test = any(frame.name != "<module>" for frame in own)
        is_assertion = isinstance(error, AssertionError | pytest.fail.Exception)
        is_assertion &= is_in_test and not isinstance(error, pytest.xfail.Exception)
        if self._uses_fakes:
            choked = self.faker.mode in (0, 1) and any(f.lineno in self._asserts for f in own)
            return CheckResult(VIOLATED if is_assertion or choked else NO_VOTE)

        said, complaints = error_text(error), self._clients.complaints
        denied = self._denials.explain(error)
        if any(map(_DENIED.search, complaints)):
            denied = denied or "the sandbox may be in its way"
        is_in_project = any(self.faker.owns(frame.filename) for frame in frames)
        if isinstance(error, ImportError) and not is_in_project:
            denied = None
        if not (isinstance(error, AssertionError) or (is_in_project and denied)):
            complaints = [*complaints, clip(said, 1000)]
        is_fault = is_assertion or (is_in_test and _is_fault(error, is_in_project))
        if is_fault and not (denied or _LACKS_A_FIXTURE.search(said)):
            # Hypothesis adds the inputs as notes.
            example = clip(" ".join(" ".join(getattr(error, "__notes__", ())).split()), 2000)
            why = describe(error, self._check, self._compared)
            return CheckResult(VIOLATED, why, example, complaints)
        if isinstance(error, pytest.FixtureLookupError):
            said = f"there is no fixture `{error.argname}`"
        # An assert's values would tell the check's author what the code answers.
        reasons = ["it cannot run", denied, "" if is_assertion else " ".join(said.split())]
        why = clip(": ".join(filter(None, reasons)), 400)
        return CheckResult(NO_VOTE, why, "", complaints, failed_in_setup=not own)


def _is_fault(error: BaseException, is_in_project: bool) -> bool:
    """Whether an error is the project's fault, and not a misread signature."""
    if isinstance(error, TypeError | AttributeError):
        return "NoneType" in str(error)
    return is_in_project and isinstance(error, Exception) and not isinstance(error, Warning)
