"""Runs one check, inside the sandbox, and says how it votes.

The order comes on stdin, and is gone before the check is read. The answer is a line on stdout
that starts with the order's seal, so nothing that the check prints can pass for it.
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

from pytest_verel.graders.claims import sabotage

HOLDS, VIOLATED, NO_VOTE = "holds", "violated", "no vote"
#: From the project, these say that the check called it wrongly, or that the sandbox got in its way.
_NO_EVIDENCE = (TypeError, AttributeError, ImportError, OSError, MemoryError)


class Referee:
    def __init__(self, check: Path, saboteur: sabotage.Saboteur) -> None:
        self._check, self._saboteur = check, saboteur
        self._asserts = {
            line
            for node in ast.walk(ast.parse(check.read_bytes()))
            if isinstance(node, ast.Assert)
            for line in range(node.lineno, (node.end_lineno or 0) + 1)
        }
        self._errors: list[BaseException] = []
        self._passed = 0
        self.ballot = {"vote": NO_VOTE, "why": "it cannot run: it holds no test"}

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            self._errors.append(error.__cause__ or error)

    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        self._passed += call.when == "call" and not call.excinfo
        self._errors += [call.excinfo.value] if call.excinfo else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        errors = self._errors or self._run(session)
        if violations := [*filter(self._is_violation, errors)]:
            ballots = ({"vote": VIOLATED, **_described(error)} for error in violations)
            self.ballot = min(ballots, key=lambda ballot: len(ballot["example"]))
        elif errors:
            self.ballot["why"] = f"it cannot run: {_described(errors[0])['why']}"
        elif self._passed and self._can_fail(session):
            self.ballot = {"vote": HOLDS}
        elif self._passed:
            self.ballot["why"] = "it cannot fail: it passes whatever the project's code does"
        return True

    def _run(self, session: pytest.Session) -> list[BaseException]:
        self._errors = []
        for item in session.items:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        return self._errors

    def _can_fail(self, session: pytest.Session) -> bool:
        self._saboteur.strike(sys.modules[self._check.stem])
        for self._saboteur.mood in sabotage.MOODS:
            if any(map(self._notices_sabotage, self._run(session))):
                return True
        return False

    def _notices_sabotage(self, error: BaseException) -> bool:
        lines = [frame.lineno for frame in _frames(error) if frame.filename == str(self._check)]
        choked_in_assert = bool(lines) and lines[-1] in self._asserts
        return self._is_violation(error) or (choked_in_assert and self._saboteur.mood is not None)

    def _is_violation(self, error: BaseException) -> bool:
        frames = _frames(error)
        if not any(f.filename == str(self._check) and f.name != "<module>" for f in frames):
            return False
        if isinstance(error, AssertionError | pytest.fail.Exception):
            return not isinstance(error, pytest.xfail.Exception)
        is_from_project = any(self._saboteur.owns(frame.filename) for frame in frames)
        is_meant = isinstance(error, Exception) and not _stems_from(error, _NO_EVIDENCE)
        return is_from_project and is_meant and not self._saboteur.is_at_work


def _stems_from(error: BaseException, kinds: tuple[type, ...]) -> bool:
    return isinstance(error, kinds) or isinstance(error.__cause__, kinds)


def _frames(error: BaseException) -> traceback.StackSummary:
    return traceback.extract_tb(error.__traceback__)


def _described(error: BaseException) -> dict[str, str]:
    said = str(error).strip()
    is_plain = isinstance(error, AssertionError) and said.startswith("assert")
    # Hypothesis adds the inputs as notes.
    example = " ".join(" ".join(getattr(error, "__notes__", ())).split())
    return {"why": said if is_plain else f"{type(error).__name__}: {said}", "example": example}


def _settle_hypothesis(examples: int) -> None:
    """The same examples every time, so that CI finds what was found here."""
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
    order, answer = json.loads(sys.stdin.read()), os.fdopen(os.dup(1), "w")
    os.chdir(folder := Path(tempfile.mkdtemp()).resolve())
    module = sabotage.Cushioning().visit(ast.parse(order["check"]))
    (check := folder / "test_verel_check.py").write_text(ast.unparse(module), "utf-8")
    (folder / "pytest.ini").touch()
    if "hypothesis" in order["check"]:
        _settle_hypothesis(order["examples"])
    saboteur = sabotage.Saboteur(order["project"] + os.sep)
    setattr(builtins, sabotage.NAME, saboteur)
    referee = Referee(check, saboteur)
    sys.path[:0] = order["roots"]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    quiet = ["-qq", "--tb=no", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    pytest.main([check.name, "--noconftest", *quiet], plugins=[referee])
    ballot = {key: text[:2000] for key, text in referee.ballot.items()}
    print(f"\n{order['seal']}{json.dumps(ballot)}", file=answer, flush=True)
    os._exit(0)  # a thread of the project's would keep us waiting


if __name__ == "__main__":
    main()
