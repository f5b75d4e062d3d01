"""A suite's own report, from the notes that its items left."""

from collections import Counter
from collections.abc import Sequence

from pytest_verel.bus import models
from pytest_verel.bus.optional import GO_TEST
from pytest_verel.errors import ToolError, ToolMissingError
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.notes import Note
from pytest_verel.graders.suites import go
from pytest_verel.graders.suites.items import Suite
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count


def scan(suite: Suite, notes: Sequence[Note], is_whole: bool, workspace: Workspace) -> Scan:
    """Failing tests are in the tests' report."""
    last = {note["test"]: note for note in notes}.values()  # of a test that was run again
    if broken := [note for note in last if "error" in note]:
        raise (ToolMissingError if broken[0]["is_missing"] else ToolError)(broken[0]["error"])
    if suite.name == GO_TEST:
        go.check_build(workspace, suite.arguments)
    outcomes = Counter(outcome for note in last for outcome in note["outcomes"])
    if not (outcomes["passed"] or outcomes["failed"]) and (is_whole or not suite.files):
        raise ToolError(
            "it ran no test" + ("" if suite.files else ": the project has no file of any")
        )
    files = workspace.digests(workspace.root / file for file in suite.files)
    ran = models.Suite(tool=suite.name, arguments=[*suite.arguments], files=files)
    told = f"it ran {count(outcomes['passed'] + outcomes['failed'], 'test')}: see `tests`"
    return Scan([], files, files, ran, summary=told)
