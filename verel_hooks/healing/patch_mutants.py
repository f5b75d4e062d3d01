"""What mutation testing says of a patch's own lines, in a stage that does not ask for it.

A patch answers for a branch that it adds and no test takes. Any other gap was in the tests before
it came, so that is only told.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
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
_LIKE = 0.75


class PatchMutants:
    def __init__(self, patch: Patch, original: Checkout, report: ReportJson) -> None:
        self._grader = next((each for each in report["reports"] if each["name"] == MUTATION), None)
        records = [*map(_record, report["mutants"])]
        #: The mutants in each edit of the patch, and the lines there that are new code.
        self._edits = [
            ([each for each in records if each.path == path and each.line in lines], new)
            for path, blob in patch.items()
            if blob and path.endswith(".py")
            for lines, new in _edits(source.read_text(original.root / path), blob.content)
        ]

    def faults(self) -> Iterator[str]:
        issues = self._grader["issues"] if self._grader else []
        # It is only a warning if some tests did not run, which may be those that reach the code.
        if any(i["kind"] == IssueKind.UNTESTED_CODE and i["severity"] == "error" for i in issues):
            for records, new in self._edits:
                unreached = [
                    each for each in records if each.fate is Fate.UNREACHED and each.line in new
                ]
                if unreached and any(each.fate in _RAN for each in records):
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


def _edits(before: str, content: bytes) -> Iterator[tuple[range, set[int]]]:
    """A line is new code if its edit makes the file longer, and no removed line is much like it."""
    old, new = before.split("\n"), source.decode(content).split("\n")
    edits = [each for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
    removed = [line.strip() for _, start, end, _, _ in edits for line in old[start:end]]
    for _, old_start, old_end, start, end in edits:
        lines = range(start + 1, end + 1)
        added = lines if len(lines) > old_end - old_start else ()
        yield (
            lines,
            {n for n in added if not get_close_matches(new[n - 1].strip(), removed, 1, _LIKE)},
        )
