"""The healing loop: pick a remedy, try it in a copy, gate again. Only a passing patch is kept."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pytest_verel.bus.policy import parse_stage
from pytest_verel.bus.vocabulary import Action
from pytest_verel.engine.settings import read_settings
from pytest_verel.errors import ModelError, VerelError
from pytest_verel.messages.text import count, some_of
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system.base_commit import find_base
from pytest_verel.system.files import PRIVATE, write_atomically
from pytest_verel.system.llm import Chat, chosen_chat
from verel_hooks.gate import verdicts
from verel_hooks.gate.confined import refusals_of, with_refusals
from verel_hooks.gate.pytest_process import gate_flags
from verel_hooks.gate.verdicts import FailureSet
from verel_hooks.healing import patches
from verel_hooks.healing.copies import FixerCopy, TreeChangedError, WorkingTreeCopies
from verel_hooks.healing.fixers import Fixer, FixerPrompt, command_fixer, earlier_fixes, model_fixer
from verel_hooks.healing.patches import Patch
from verel_hooks.healing.reject_patch import PatchChecks
from verel_hooks.manage import waivers
from verel_hooks.project.errors import RefusedError
from verel_hooks.project.locate import project_at, repository_of
from verel_hooks.project.results import HealResult

_FLAKY = "it has both passed and failed on the same files (verel heal)"


@dataclass(frozen=True, kw_only=True)
class HealOptions:
    repo: Path
    agent_cmd: str | None = None
    chat: Chat | None = None
    relock_cmd: str | None = None
    max_rounds: int
    #: For each run of one of the commands.
    seconds: float
    stage: str | None = None
    base: str | None = None
    dry_run: bool = False
    #: A file that `sight` must find no fault in.
    page: str | None = None
    pytest_args: Sequence[str] = ()
    say: Callable[[str], None] = lambda line: None


def heal(options: HealOptions) -> HealResult:
    healing = _Healing(options)
    try:
        with ExitStack() as stack:
            ending, reason = healing.run(stack)
    except TreeChangedError as conflict:
        ending, reason = "conflict", f"nothing was applied, since {conflict}"
    except (VerelError, OSError) as error:
        ending, reason = "error", str(error)
    return healing.result(ending, reason)


class _Healing:
    def __init__(self, options: HealOptions) -> None:
        self._options = options
        self._rounds: list[dict[str, str]] = []
        #: The patch so far, the verdict on it, and how it reads.
        self._patch: Patch = {}
        self._report: ReportJson | None = None
        self._diff = b""
        self._tried: set[Action] = set()
        self._rejection = ""
        self._is_applied = False
        self._means: Collection[str] = ()

    def run(self, stack: ExitStack) -> tuple[str, str]:
        options = self._options
        self._copies = self._open_copies()
        self._means = self._copies.confined_gate.means_used
        options.say("gating a copy of the working tree")
        self._first = self._report = self._copies.gate({})
        if refusals_of(self._first) and not verdicts.lets_through(self._first):
            raise VerelError(with_refusals("the gate fails in a copy", self._first))
        self._original = stack.enter_context(self._copies.copy({}))
        self._checks = PatchChecks(self._original, self._copies.content.tree, self._first)
        while failures := verdicts.failures(self._report):
            if self._is_stuck():
                return "no_progress", f"{self._rounds[-1]['note']}. Nothing was applied."
            if len(self._rounds) == options.max_rounds:
                rounds = count(options.max_rounds, "round")
                return "max_rounds", f"the gate still fails after {rounds}. Nothing was applied."
            self._copies.check_unchanged()
            before = earlier_fixes(repository_of(self._copies.project), failures)
            prompt = FixerPrompt(failures, self._first["changed"], self._rejection, before)
            self._round(prompt, self._report)
        if self._patch and not options.dry_run:
            # It may overwrite uncommitted lines.
            write_atomically(self._patch_file, self._diff, mode=PRIVATE)
            self._copies.land(self._patch)
            self._is_applied = True
        if self._patch:
            done = "is applied" if self._is_applied else "is not applied, in a dry run"
            return "pass", f"the patch to {some_of(self._patch)} passes the gate, and {done}"
        return "pass", "the gate passes" + (" with no change to the files" if self._rounds else "")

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
            "failures": [*map(asdict, failures)],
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
        action = self._triage(prompt.failures)
        number, failing = len(self._rounds) + 1, count(len(prompt.failures), "failure")
        self._options.say(f"round {number}: {action.value}, for {failing}")
        self._tried.add(action)
        try:
            outcome, note = self._attempt(action, prompt, before)
        except RefusedError as refusal:
            outcome, note = "rejected", f"the fix was rejected: {refusal}"
        if action is Action.FIX:
            self._rejection = "" if outcome == "progressed" else note
        self._rounds.append({"action": action.value, "outcome": outcome, "note": note})
        self._options.say(f"round {number}: {note}")

    def _triage(self, failures: Sequence[verdicts.Finding]) -> Action:
        """Pick the next remedy: each cheap one once, and then a fix to the code."""
        wanted = {Action(failure.action) for failure in failures} - self._tried
        if not self._options.relock_cmd:
            wanted.discard(Action.REGEN_LOCKFILE)
        cheap = (Action.REGEN_LOCKFILE, Action.RETRY, Action.QUARANTINE)
        return next((action for action in cheap if action in wanted), Action.FIX)

    def _attempt(self, action: Action, prompt: FixerPrompt, before: ReportJson) -> tuple[str, str]:
        changes = {} if action is Action.RETRY else self._changes(action, prompt)
        if action is Action.FIX and not changes:
            return "unchanged", "the fixer changed nothing"
        patch = self._copies.net({**self._patch, **changes})
        if action is not Action.QUARANTINE:  # which is ours, and the one way to the waivers
            _refuse(self._checks.of_patch({p: patch[p] for p in changes if p in patch}))
            patch = {path: blob for path, blob in patch.items() if not self._is_new_dotfile(path)}
            _refuse([*self._checks.of_losses(patch, self._copies.content.head)])
        after = self._copies.gate(patch)
        _refuse([*self._checks.of_report(after)])
        if passes := verdicts.lets_through(after):
            self._check_without_new_tests(patch)
        elif not FailureSet.of(after).improves_on(FailureSet.of(before)):
            note = _no_progress(prompt.failures, verdicts.failures(after))
            return "stalled", with_refusals(note, after)
        self._patch, self._report = patch, after
        self._diff = patches.render(patch, self._original.root)
        if passes:
            return "passed", "the gate passes"
        return "progressed", f"{count(len(verdicts.failures(after)), 'failure')} left"

    def _is_new_dotfile(self, path: str) -> bool:
        """Return whether this is a new hidden file, such as the log that an agent keeps."""
        root = self._original.root
        hidden = (up for up in (Path(path), *Path(path).parents) if up.name.startswith("."))
        return any(not (root / up).exists() for up in hidden)

    def _changes(self, action: Action, prompt: FixerPrompt) -> Patch:
        options = self._options
        if action is Action.REGEN_LOCKFILE:
            remedy = command_fixer(options.relock_cmd or "", options.seconds)
        else:
            remedy = _quarantine if action is Action.QUARANTINE else self._fixer(prompt)
        with self._copies.fixer_copy(self._patch) as fixer_copy:
            remedy(fixer_copy, prompt)
            return fixer_copy.changes()

    def _fixer(self, prompt: FixerPrompt) -> Fixer:
        options = self._options
        if options.agent_cmd:
            return command_fixer(options.agent_cmd, options.seconds)
        try:
            return model_fixer(chosen_chat(options.chat, os.environ))
        except ModelError as error:
            lacking = any(failure.action == Action.REGEN_LOCKFILE for failure in prompt.failures)
            hint = ". A dependency is missing: see --relock-cmd" if lacking else ""
            raise ModelError(
                f"a fix is needed, there is no --agent-cmd, and {error}{hint}"
            ) from None

    def _check_without_new_tests(self, patch: Patch) -> None:
        """Refuse a patch whose old tests pass only with its new ones, which can patch code."""
        failed = _failed_tests(self._first)
        if failed and (tests := self._checks.tests_in(patch)):
            report = self._copies.gate({path: patch[path] for path in patch.keys() - tests})
            if still := failed & _failed_tests(report):
                raise RefusedError(f"only its new tests make these pass: {some_of(still)}")


def _quarantine(fixer_copy: FixerCopy, prompt: FixerPrompt) -> None:
    for failure in prompt.failures:
        if failure.action == Action.QUARANTINE and failure.locator:
            waivers.quarantine(fixer_copy.checkout.folder, failure.locator, _FLAKY, None)


def _refuse(faults: Sequence[str]) -> None:
    if faults:
        raise RefusedError("; ".join(faults[:5]))


def _failed_tests(report: ReportJson) -> set[str]:
    failures = verdicts.failures(report)
    return {f.locator or f.path or f.grader for f in failures if f.grader in ("tests", "gate")}


def _no_progress(before: Sequence[verdicts.Finding], after: Sequence[verdicts.Finding]) -> str:
    known = {failure.fingerprint for failure in before}
    if fresh := [failure for failure in after if failure.fingerprint not in known]:
        return f"it brought new failures:\n{verdicts.listing(fresh, 3)}"
    return "the same failures remain"
