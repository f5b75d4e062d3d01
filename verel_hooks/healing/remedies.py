"""Choose a remedy for the failures, and learn what it changes in a copy."""

import os
from collections.abc import Sequence
from functools import partial

from pytest_verel.bus.vocabulary import Action
from pytest_verel.errors import ModelError
from pytest_verel.system.llm import chosen_chat
from pytest_verel.system.prompt_size import Usage
from verel_hooks.gate import verdicts
from verel_hooks.healing.copies import FixerCopy, WorkingTreeCopies
from verel_hooks.healing.evidence import Evidence
from verel_hooks.healing.fixers import Fixer, FixerPrompt, command_fixer
from verel_hooks.healing.model.fixer import model_fixer
from verel_hooks.healing.options import HealOptions
from verel_hooks.healing.patches import Patch
from verel_hooks.manage import waivers

_FLAKY = "it has both passed and failed on the same files (verel heal)"


class Remedies:
    def __init__(
        self, options: HealOptions, copies: WorkingTreeCopies, evidence: Evidence, usage: Usage
    ) -> None:
        self._options, self._copies, self._evidence, self._usage = options, copies, evidence, usage
        self.tried: set[Action] = set()

    def choose(self, failures: Sequence[verdicts.Finding]) -> Action:
        """Pick the next remedy: each cheap one once, and then a fix to the code."""
        wanted = {Action(failure.action) for failure in failures} - self.tried
        if not self._options.relock_cmd:
            wanted.discard(Action.REGEN_LOCKFILE)
        cheap = (Action.REGEN_LOCKFILE, Action.RETRY, Action.QUARANTINE)
        self.tried.add(chosen := next((each for each in cheap if each in wanted), Action.FIX))
        return chosen

    def changes(self, action: Action, so_far: Patch, prompt: FixerPrompt) -> Patch:
        options = self._options
        if action is Action.RETRY:
            return {}
        if action is Action.REGEN_LOCKFILE:
            remedy = command_fixer(options.relock_cmd or "", options.seconds)
        else:
            remedy = _quarantine if action is Action.QUARANTINE else self._fixer(so_far, prompt)
        with self._copies.fixer_copy(so_far) as fixer_copy:
            remedy(fixer_copy, prompt)
            return fixer_copy.changes()

    def _fixer(self, so_far: Patch, prompt: FixerPrompt) -> Fixer:
        options = self._options
        if options.agent_cmd:
            return command_fixer(options.agent_cmd, options.seconds)
        try:
            chat = self._usage.counting(chosen_chat(options.chat, os.environ))
        except ModelError as error:
            lacking = any(failure.action == Action.REGEN_LOCKFILE for failure in prompt.failures)
            hint = ". A dependency is missing: see --relock-cmd" if lacking else ""
            raise ModelError(
                f"a fix is needed, there is no --agent-cmd, and {error}{hint}"
            ) from None
        return model_fixer(chat, partial(self._evidence.suspects, so_far), options.say)


def _quarantine(fixer_copy: FixerCopy, prompt: FixerPrompt) -> None:
    for failure in prompt.failures:
        if failure.action == Action.QUARANTINE and failure.locator:
            waivers.quarantine(fixer_copy.checkout.folder, failure.locator, _FLAKY, None)
