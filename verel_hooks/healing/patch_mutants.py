"""What mutation testing says of a patch's own lines, in a stage that does not ask for it.

A patch answers for a branch that it adds and no test takes. Any other gap was in the tests before
it came, so that is only told.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from pytest_verel.bus.mutation_types import MUTATION, Fate, MutantRecord
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders.mutant_reports import gist
from pytest_verel.messages.text import count
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system import source
from pytest_verel.system.inputs import Checkout
from verel_hooks.healing.patches import Patch

_RAN = (Fate.KILLED, Fate.STOPPED, Fate.SURVIVED, Fate.REACHED)
_MOST_NOTES = 5


class PatchMutants:
    def __init__(self, patch: Patch, original: Checkout, report: ReportJson) -> None:
        self._grader = next((each for each in report["reports"] if each["name"] == MUTATION), None)
        records = [*map(_record, report["mutants"])]
        #: The mutants in each edit of the patch, and whether that edit adds lines.
        self._edits = [
            ([each for each in records if each.path == path and each.line in lines], grows)
            for path, blob in patch.items()
            if blob and path.endswith(".py")
            for lines, grows in _edits(source.read_text(original.root / path), blob.content)
        ]

    def faults(self) -> Iterator[str]:
        issues = self._grader["issues"] if self._grader else []
        # It is only a warning if some tests did not run, which may be those that reach the code.
        if any(i["kind"] == IssueKind.UNTESTED_CODE and i["severity"] == "error" for i in issues):
            for records, grows in self._edits:
                unreached = [each for each in records if each.fate is Fate.UNREACHED]
                if grows and unreached and any(each.fate in _RAN for each in records):
                    place = f"{unreached[0].path}:{unreached[0].line}"
                    yield f"it adds a branch that no test takes, at {place}: drop it, or test it"

    def notes(self) -> list[str]:
        if self._grader and self._grader["status"] != "ran":
            return [f"mutation did not check the patch: {self._grader['summary']}"]
        gaps: dict[str, str] = {}
        for record in (record for records, _ in self._edits for record in records):
            said = {
                Fate.SURVIVED: f"the tests still pass when {gist(record)}",
                Fate.UNREACHED: "no test reaches this line of the patch",
                Fate.UNTRIED: f"a mutant went untried: {record.why}",
            }
            if record.fate in said:
                gaps.setdefault(f"{record.path}:{record.line}", said[record.fate])
        notes = [f"{place}: {gap}" for place, gap in gaps.items()]
        if rest := notes[_MOST_NOTES:]:
            notes[_MOST_NOTES:] = [f"the tests have gaps on {count(len(rest), 'more line')}"]
        return notes


def _record(fields: dict[str, Any]) -> MutantRecord:
    return MutantRecord(**{**fields, "fate": Fate(fields["fate"])})


def _edits(before: str, content: bytes) -> Iterator[tuple[range, bool]]:
    matcher = SequenceMatcher(None, before.split("\n"), source.decode(content).split("\n"))
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        if tag != "equal":
            yield range(start + 1, end + 1), end - start > old_end - old_start
