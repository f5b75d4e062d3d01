"""The healing loop: pick a remedy, try it in a copy, gate again. Only a passing patch is kept."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from pytest_verel.bus.policy import parse_stage
from pytest_verel.bus.vocabulary import Action
from pytest_verel.engine.settings import read_settings
from pytest_verel.errors import VerelError
from pytest_verel.messages.text import count, some_of
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system.base_commit import find_base
from pytest_verel.system.files import PRIVATE, write_atomically
from pytest_verel.system.paths import is_test
from pytest_verel.system.prompt_size import Usage
from verel_hooks.gate import verdicts
from verel_hooks.gate.confined import refusals_of, with_refusals
from verel_hooks.gate.pytest_process import gate_flags
from verel_hooks.gate.verdicts import FailureSet
from verel_hooks.healing import patches, proofs
from verel_hooks.healing.copies import TreeChangedError, WorkingTreeCopies
from verel_hooks.healing.evidence import Evidence
from verel_hooks.healing.fixers import FixerPrompt, earlier_fixes
from verel_hooks.healing.options import HealOptions
from verel_hooks.healing.patches import Patch
from verel_hooks.healing.remedies import Remedies
from verel_hooks.healing.trial import Trial, Trials
from verel_hooks.project.errors import RefusedError
from verel_hooks.project.locate import project_at, repository_of
from verel_hooks.project.result_entries import HealRoundJson
from verel_hooks.project.results import HealResult

_OUTSIDE = (
    "its edit to {outside} passes, but may only make up for a bug in the change to {reached}. "
    "Mend that instead. If that change is right as it is, give the same edit again."
)
_LEFT_ALONE = (
    "the failure may come from your change to {}, which the patch leaves alone. "
    "Check that the patch does not make up for a bug there."
)


def heal(options: HealOptions) -> HealResult:
    healing = _Healing(options)
    try:
        with ExitStack() as stack:
            ending, reason = healing.run(stack)
    except TreeChangedError as conflict:
        ending, reason = "conflict", f"nothing was applied, since {conflict}"
    except (VerelError, OSError) as error:
        ending, reason = "error", str(error)
    if healing.usage.calls:
        options.say(str(healing.usage))
    return healing.result(ending, reason)


class _Healing:
    def __init__(self, options: HealOptions) -> None:
        self._options = options
        self._rounds: list[HealRoundJson] = []
        #: The patch so far, the verdict on it, and how it reads.
        self._patch: Patch = {}
        self._report: ReportJson | None = None
        self._diff = b""
        self._rejection = ""
        self._is_applied = False
        self._means: Collection[str] = ()
        self._left_alone: list[str] = []
        self._notes: list[str] = []
        self.usage = Usage()

    def run(self, stack: ExitStack) -> tuple[str, str]:
        options = self._options
        self._copies = self._open_copies()
        self._means = self._copies.confined_gate.means_used
        options.say("gating a copy of the working tree")
        self._first = self._report = self._copies.gate({})
        if refusals_of(self._first) and not verdicts.lets_through(self._first):
            raise VerelError(with_refusals("the gate fails in a copy", self._first))
        self._original = stack.enter_context(self._copies.copy({}))
        self._trials = Trials(self._copies, self._original, self._first, options.stage)
        self._evidence = Evidence(self._copies, self._original, self._first)
        self._remedies = Remedies(options, self._copies, self._evidence, self.usage)
        while failures := verdicts.failures(self._report):
            if self._is_stuck():
                return "no_progress", f"{self._rounds[-1]['note']}. Nothing was applied."
            if proofs.need_a_person(failures):
                return "no_progress", "VeriPy cannot place its failure, so a person must read it."
            if len(self._rounds) == options.max_rounds:
                rounds = count(options.max_rounds, "round")
                return "max_rounds", f"the gate still fails after {rounds}. Nothing was applied."
            self._copies.check_unchanged()
            before = earlier_fixes(repository_of(self._copies.project), failures)
            prompt = FixerPrompt(failures, self._first["changed"], self._rejection, before)
            self._round(prompt, self._report)
        return "pass", self._finish()

    def _finish(self) -> str:
        options = self._options
        if Action.FIX in self._remedies.tried:
            self._left_alone = self._evidence.left_alone(self._patch)
            self._notes += [_LEFT_ALONE.format(path) for path in self._left_alone]
        if self._patch and not options.dry_run:
            # It may overwrite uncommitted lines.
            write_atomically(self._patch_file, self._diff, mode=PRIVATE)
            self._copies.land(self._patch)
            self._is_applied = True
        if self._patch:
            done = "is applied" if self._is_applied else "is not applied, in a dry run"
            return f"the patch to {some_of(self._patch)} passes the gate, and {done}"
        return "the gate passes" + (" with no change to the files" if self._rounds else "")

    def result(self, ending: str, reason: str) -> HealResult:
        saved = None
        if self._diff and not self._is_applied:
            with suppress(OSError):  # the result holds it too
                write_atomically(self._patch_file, self._diff, mode=PRIVATE)
                saved = str(self._patch_file)
        failures = verdicts.failures(self._report) if self._report else []
        return {
            "schema": "verel-heal/1",
            "healed": ending == "pass",
            "terminated_on": ending,
            "reason": reason,
            "applied": self._is_applied,
            "files": sorted(self._patch) if ending == "pass" else [],
            "patch": self._diff.decode("utf-8", "replace"),
            "patch_file": str(self._patch_file) if self._is_applied else saved,
            "rounds": self._rounds,
            "confinement": sorted(self._means),
            "failures": [finding.as_json() for finding in failures],
            "left_alone": self._left_alone,
            "notes": self._notes,
            "usage": {
                "calls": self.usage.calls,
                "prompt_tokens": self.usage.prompt_tokens,
                "reply_tokens": self.usage.reply_tokens,
                "is_estimate": self.usage.is_estimate,
            },
            "error": reason if ending == "error" else None,
        }

    @property
    def _patch_file(self) -> Path:
        (folder := self._copies.project.state_folder()).mkdir(exist_ok=True)
        return folder / "heal.patch"

    def _open_copies(self) -> WorkingTreeCopies:
        """Check the options first, so that a wrong one is not taken for a failure to fix."""
        options, project = self._options, project_at(self._options.repo)
        if options.max_rounds < 1 or not 0 < options.seconds < 1e9:
            raise VerelError("the number of rounds and the timeout must be positive")
        policy = read_settings(project.upwards()).policy(options.stage)
        parse_stage(policy.stage)
        find_base(project.repository, options.base or policy.base)
        flags = gate_flags(options.stage, options.base)
        if options.page is None:
            return WorkingTreeCopies(project, flags, options.pytest_args, options.stage)
        from verel_hooks.healing.page_copies import PageCopies, page_in

        page = page_in(project, options.page, options.repo)
        return PageCopies(project, flags, options.pytest_args, options.stage, page)

    def _is_stuck(self) -> bool:
        """Return whether to give up. After a failed attempt, a fixer gets one more."""
        fixes = [each["outcome"] for each in self._rounds if each["action"] == Action.FIX]
        fruitless = [outcome not in ("passed", "progressed") for outcome in fixes[-2:]]
        is_last = len(self._rounds) == self._options.max_rounds
        is_hopeless = is_last or fixes[-1:] == ["unchanged"] or fruitless == [True, True]
        return fruitless[-1:] == [True] and is_hopeless

    def _round(self, prompt: FixerPrompt, before: ReportJson) -> None:
        action = self._remedies.choose(prompt.failures)
        number, failing = len(self._rounds) + 1, count(len(prompt.failures), "failure")
        self._options.say(f"round {number}: {action.value}, for {failing}")
        try:
            outcome, note = self._attempt(action, prompt, before)
        except RefusedError as refusal:
            outcome, note = "rejected", f"the fix was rejected: {refusal}"
        if action is Action.FIX:
            self._rejection = "" if outcome == "progressed" else note
        self._rounds.append({"action": action.value, "outcome": outcome, "note": note})
        self._options.say(f"round {number}: {note}")

    def _attempt(self, action: Action, prompt: FixerPrompt, before: ReportJson) -> tuple[str, str]:
        changes = self._remedies.changes(action, self._patch, prompt)
        if action is Action.FIX and not changes:
            return "unchanged", "the fixer changed nothing"
        if action is Action.QUARANTINE:  # which is ours, and the one way to the waivers
            trial = self._trials.gate(self._copies.net({**self._patch, **changes}))
        else:
            trial = self._trials.of_fix(self._patch, changes, prompt.failures)
        after = trial.report
        if not (trial.passes or FailureSet.of(after).improves_on(FailureSet.of(before))):
            note = _no_progress(prompt.failures, verdicts.failures(after))
            return "stalled", with_refusals(note, after)
        if trial.passes and action is Action.FIX:
            trial = self._inside_the_change(trial, prompt) or trial
        self._patch, self._report, self._notes = trial.patch, trial.report, [*trial.notes]
        self._diff = patches.render(trial.patch, self._original.root)
        if trial.passes:
            return "passed", "the gate passes"
        return "progressed", f"{count(len(verdicts.failures(after)), 'failure')} left"

    def _inside_the_change(self, found: Trial, prompt: FixerPrompt) -> Trial | None:
        """If a passing patch lies outside the change, ask once for one that lies inside."""
        evidence = self._evidence
        outside = [path for path in found.patch if path.endswith(".py") and not is_test(path)]
        is_inside = any(evidence.edits_the_change(found.patch, path) for path in outside)
        if not outside or is_inside or not (reached := evidence.left_alone(found.patch)):
            return None
        why = _OUTSIDE.format(outside=some_of(outside), reached=some_of(reached))
        self._options.say(
            f"the patch passes, but the change to {some_of(reached)} stands: asking again"
        )
        try:
            changes = self._remedies.changes(
                Action.FIX, self._patch, replace(prompt, rejection=why)
            )
            if any(evidence.edits_the_change(changes, path) for path in reached):
                trial = self._trials.of_fix(self._patch, changes, prompt.failures)
                return trial if trial.passes else None
        except VerelError as error:
            self._options.say(f"keeping the first patch, since {error}")
        return None


def _no_progress(before: Sequence[verdicts.Finding], after: Sequence[verdicts.Finding]) -> str:
    known = {failure.fingerprint for failure in before}
    if fresh := [failure for failure in after if failure.fingerprint not in known]:
        return f"it brought new failures:\n{verdicts.listing(fresh, 3)}"
    return "the same failures remain"
