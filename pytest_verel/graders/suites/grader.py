"""A suite's own report, from the notes that its items left."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from pytest_verel.bus import models
from pytest_verel.bus.models import SELECTION, Shortfall
from pytest_verel.bus.optional_graders import GO_TEST
from pytest_verel.errors import ToolError, ToolMissingError
from pytest_verel.graders.context import GraderContext, SessionContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.suites import go
from pytest_verel.graders.suites.discover import LANGUAGES, suite_of
from pytest_verel.graders.suites.suite import LanguageSuite
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.test_id import file_of
from pytest_verel.messages.text import count, some_of


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    assert context.session
    session, checkout = context.session, context.checkout
    suite = suite_of(name, checkout, context.table(name), session.timeout, session.change)
    session.pytest.add_plugin("pytest_verel.session.foreign_tests", asdict(suite))
    return {
        "scan": partial(_scan, suite, session),
        "left_out": partial(_left_out, suite, session, checkout.folder),
    }


def _left_out(suite: LanguageSuite, session: SessionContext, folder: Path) -> Iterator[Shortfall]:
    names = {file_of(test) for test in session.run.outcomes}
    missed = {*map(Path, suite.files)} - {(session.pytest.rootdir / n).resolve() for n in names}
    if files := [str(f.relative_to(folder)) for f in missed if LANGUAGES[suite.name].tests_in(f)]:
        yield Shortfall(about=SELECTION, text=f"{suite.name} left out {some_of(files, 3)}")


def _scan(suite: LanguageSuite, session: SessionContext, workspace: Workspace) -> Scan:
    """Report whether the suite ran. Its failing tests are in the tests' report."""
    notes = session.notes_for(suite.name)
    last = {note["test"]: note for note in notes}.values()  # of a test that was run again
    if broken := [note for note in last if "error" in note]:
        raise (ToolMissingError if broken[0]["is_missing"] else ToolError)(broken[0]["error"])
    if suite.name == GO_TEST:
        go.check_build(workspace, suite.arguments)
    outcomes = Counter(outcome for note in last for outcome in note["outcomes"])
    if not (outcomes["passed"] or outcomes["failed"]) and (session.ran_all or not suite.files):
        raise ToolError(
            "it ran no test" + ("" if suite.files else ": the project has no file of any")
        )
    files = workspace.digests(workspace.root / file for file in suite.files)
    ran = models.Suite(tool=suite.name, arguments=[*suite.arguments], files=files)
    told = f"it ran {count(outcomes['passed'] + outcomes['failed'], 'test')}: see `tests`"
    return Scan([], files, files, ran, summary=told)
