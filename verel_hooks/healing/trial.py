"""Judge one patch: by what it touches, by the gate, and by integrity and mutation in any stage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_verel.bus.integrity_types import INTEGRITY
from pytest_verel.bus.mutation_types import MUTATION, MUTMUT
from pytest_verel.bus.policy import Role
from pytest_verel.engine.plan import REGRESSIONS, WAIVERS
from pytest_verel.engine.settings import read_settings
from pytest_verel.messages.text import some_of
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system.inputs import Checkout
from verel_hooks.gate import verdicts
from verel_hooks.healing import proofs
from verel_hooks.healing.copies import WorkingTreeCopies
from verel_hooks.healing.patch_mutants import PatchMutants
from verel_hooks.healing.patches import Patch
from verel_hooks.healing.reject_patch import PatchChecks
from verel_hooks.project.errors import RefusedError


@dataclass(frozen=True)
class Trial:
    patch: Patch
    #: The verdict of the stage's own graders.
    report: ReportJson
    notes: Sequence[str] = ()

    @property
    def passes(self) -> bool:
        return verdicts.lets_through(self.report)


class Trials:
    """`original` holds the files as they were before any fix, and `first` is their verdict."""

    def __init__(
        self, copies: WorkingTreeCopies, original: Checkout, first: ReportJson, stage: str | None
    ) -> None:
        self._copies, self._original, self._first = copies, original, first
        self._checks = PatchChecks(original, copies.content.tree, first)
        roles = dict(read_settings(copies.project.upwards()).policy(stage)._roles)
        self._skipped = [name for name in (INTEGRITY, MUTATION) if roles.get(name) is Role.SKIPPED]
        had = {MUTATION if each["name"] == MUTMUT else each["name"] for each in first["reports"]}
        self._added = [name for name in (INTEGRITY, MUTATION) if name not in {*had, *self._skipped}]

    def of_fix(self, so_far: Patch, changes: Patch, failures: Sequence[verdicts.Finding]) -> Trial:
        """Raise `RefusedError` for a fix that may not be kept, whatever the gate would say."""
        patch = self._copies.net({**so_far, **changes})
        _refuse(self._checks.of_patch({path: patch[path] for path in changes if path in patch}))
        patch = {path: blob for path, blob in patch.items() if not self._is_new_dotfile(path)}
        edited = {path: patch[path] for path in changes if path in patch}
        _refuse(proofs.faults(edited, failures, self._original.root))
        _refuse(self._checks.of_losses(patch, self._copies.content.head))
        return self.gate(patch)

    def gate(self, patch: Patch) -> Trial:
        has_code = any(path.endswith(".py") for path in patch)
        added = self._added if has_code else []
        full = report = self._copies.gate(patch, added)
        _refuse((self._with_integrity if INTEGRITY in added else self._checks).of_report(full))
        # What the added graders find in the person's own change is not this stage's concern.
        blamed = {failure.grader for failure in verdicts.failures(full)}
        if added and blamed & {*added, "gate", WAIVERS, REGRESSIONS} and "tests" not in blamed:
            report = self._copies.gate(patch)
        if not verdicts.lets_through(report):
            return Trial(patch, report)
        self._check_without_new_tests(patch)
        notes = [f"the settings skip {name}, so it did not see the patch" for name in self._skipped]
        if MUTATION in added:
            mutants = PatchMutants(patch, self._original, full)
            _refuse(mutants.faults())
            notes += mutants.notes()
        return Trial(patch, report, notes * has_code)

    @cached_property
    def _with_integrity(self) -> PatchChecks:
        """The checks, knowing what integrity finds without any patch."""
        first = self._copies.gate({}, [INTEGRITY])
        return PatchChecks(self._original, self._copies.content.tree, first)

    def _is_new_dotfile(self, path: str) -> bool:
        """Return whether this is a new hidden file, such as the log that an agent keeps."""
        hidden = (up for up in (Path(path), *Path(path).parents) if up.name.startswith("."))
        return any(not (self._original.root / up).exists() for up in hidden)

    def _check_without_new_tests(self, patch: Patch) -> None:
        """Refuse a patch whose old tests pass only with its new ones, which can patch code."""
        failed = _failed_tests(self._first)
        if failed and (tests := self._checks.tests_in(patch)):
            report = self._copies.gate({path: patch[path] for path in patch.keys() - tests})
            if still := failed & _failed_tests(report):
                raise RefusedError(f"only its new tests make these pass: {some_of(still)}")


def _refuse(faults: Iterable[str]) -> None:
    if found := [*faults]:
        raise RefusedError("; ".join(found[:5]))


def _failed_tests(report: ReportJson) -> set[str]:
    failures = verdicts.failures(report)
    return {f.locator or f.path or f.grader for f in failures if f.grader in ("tests", "gate")}
