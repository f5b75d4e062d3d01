"""What the failing tests reach. They run again only once under each patch."""

from collections.abc import Sequence

from pytest_verel.messages.failing_tests import SeenTest
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system import source
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import is_test
from verel_hooks.gate import verdicts
from verel_hooks.healing.copies import WorkingTreeCopies
from verel_hooks.healing.patches import Patch
from verel_hooks.healing.project_files import ProjectFiles
from verel_hooks.healing.suspects import Suspects


class Evidence:
    """`original` holds the files as they were before any fix, and `first` is their verdict."""

    def __init__(self, copies: WorkingTreeCopies, original: Checkout, first: ReportJson) -> None:
        self._copies, self._original, self._first = copies, original, first
        self._seen: dict[object, list[SeenTest]] = {}

    def suspects(
        self, patch: Patch, copy: Checkout, failures: Sequence[verdicts.Finding]
    ) -> Suspects:
        tests = [each.locator for each in failures if each.grader == "tests" and each.locator]
        if (key := frozenset(patch.items())) not in self._seen:
            self._seen[key] = self._copies.rerun(patch, tests) if tests else []
        changed = {*self._first["changed"], *patch}
        return Suspects(self._files(copy), failures, changed, self._seen[key])

    def left_alone(self, patch: Patch) -> list[str]:
        """Return the modules whose change the first failures reached, and the patch lets stand."""
        modules = [p for p in self._first["changed"] if p.endswith(".py") and not is_test(p)]
        if not (standing := [path for path in modules if not self.edits_the_change(patch, path)]):
            return []
        suspects = self.suspects({}, self._original, verdicts.failures(self._first))
        return [
            path
            for path in suspects.changed_and_reached()
            if path in standing and (path not in patch or suspects.has_reached_the_change(path))
        ]

    def edits_the_change(self, patch: Patch, path: str) -> bool:
        if path not in patch or path not in self._first["changed"]:
            return False
        file, blob = self._files(self._original).compared(path), patch[path]
        return not (file and blob and file.spares_the_change(source.decode(blob.content)))

    def _files(self, copy: Checkout) -> ProjectFiles:
        base = self._first["base"] or self._copies.content.head
        return ProjectFiles(copy, self._copies.project, base)
