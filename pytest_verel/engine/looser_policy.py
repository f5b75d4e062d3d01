"""The ways in which a change makes the project's policy ask less than it did at the base."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_verel.bus.intent import CHECKS_FOLDER, RULE_FILES
from pytest_verel.bus.models import Adjustment
from pytest_verel.bus.policy import Origin, ResolvedPolicy, Role, parse_stage
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.hook_source import code_of, imported_by
from pytest_verel.engine.plan import Plan
from pytest_verel.engine.settings import Settings, settings_at
from pytest_verel.errors import SettingsError
from pytest_verel.execution.allowances import CONFINEMENT
from pytest_verel.execution.sandbox.settings import SANDBOX, SandboxSettings
from pytest_verel.graders.looser_settings import LOOSENS
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.messages.text import some_of
from pytest_verel.system import pytest_settings
from pytest_verel.system.change import Change, find_change
from pytest_verel.system.ci import in_ci
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in, relative
from pytest_verel.system.pytest_options import PytestOptions

_CONFIGURE, _MODIFY = "pytest_verel_configure", "pytest_verel_modify_reports"
_GRADERS, _CHAT = "pytest_verel_graders", "pytest_verel_chat"
_POLICY_FILES = ("conftest.py", *pytest_settings.FILES)


@dataclass(frozen=True)
class LooserPolicy:
    checkout: Checkout
    #: The plan under the working tree's policy.
    plan: Plan
    options: PytestOptions
    adjustments: Sequence[Adjustment]
    #: Where the run took its policy from instead, if it did.
    origin: Origin | None

    def notices(self, change: Change, inputs: Collection[str]) -> list[str]:
        changes = [change]
        if self._may_hide_itself():
            changes.append(find_change(self.checkout, inputs, None))
        return [*dict.fromkeys(notice for each in changes for notice in self._notices(each))]

    def _may_hide_itself(self) -> bool:
        """Whether the base setting may name one of the change's own commits, and hide it."""
        repository, ref = self.checkout.repository, self.plan.policy.base
        if not (repository and ref) or self.options.typed["verel_base"] or self.origin:
            return False
        named = repository.ask("rev-parse", "--symbolic-full-name", "--end-of-options", ref) or ""
        own = (repository.branch() or "").removeprefix("refs/heads")
        return not (own and "refs/" in named and "refs/tags/" not in named) or named.endswith(own)

    def _notices(self, change: Change) -> Iterator[str]:
        yield from _lost_claims(self.checkout, change)
        checkout, plan, repository = self.checkout, self.plan, self.checkout.repository
        if not (repository and change.since and change.size):
            return
        changed = change.files | change.others
        loaded = {relative(file, checkout.root) for file in plan.sources}
        search = ["--name-only", "--no-renames", "-Gpytest_verel_", change.since, "--", "*.py"]
        hooked = {*loaded, *repository.listing("diff", *search)}
        edited = [p for p in changed if p in hooked or p.endswith(_POLICY_FILES)]
        before = [repository.content(change.since, path) or b"" for path in edited]
        now = [(checkout.root / path).read_bytes() for path in edited if path in change.files]

        yield from self._edited_hooks(before, now, is_in_ci=in_ci(repository.environ))
        yield from self._edited_imports(changed.difference(edited))
        # A deleted file may have been the one that named a tool.
        if edited or change.others or not changed.isdisjoint(plan.settings.chosen_tools.read):
            with suppress(SettingsError):  # the base's are broken, and this change mends them
                # The base's hooks cannot be run here. With none, its settings are all its policy.
                is_new = code_of(_CONFIGURE, now) and not code_of(_CONFIGURE, before)
                yield from self._settings(settings_at(checkout, change.since), bool(is_new))
        if any(b"--verel" in content for content in [*before, *now]):
            old_flags = self.options.project_at(checkout, change.since)
            yield from _looser_flags(old_flags, self.options.project)

    def _edited_hooks(
        self, before: Sequence[bytes], now: Sequence[bytes], *, is_in_ci: bool
    ) -> Iterator[str]:
        lowered = any(made.by == _MODIFY and made.lowers for made in self.adjustments)
        has_model = any(grader.has_claims or grader.only_advises for grader in self.plan.graders)
        # For each hook: whether an edit matters, whether a new one does, and why.
        for hook, if_edited, if_new, why in [
            (_MODIFY, True, lowered or self.origin or is_in_ci, "can let findings pass"),
            (_CHAT, has_model, has_model, "speaks for the model"),
            (_GRADERS, True, False, "can drop a grader"),
            (_CONFIGURE, True, False, "can loosen the policy"),
        ]:
            had = code_of(hook, before)
            if had != code_of(hook, now) and (if_edited if had else if_new):
                yield f"this change edits {hook}, which {why}"

    def _edited_imports(self, changed: Collection[str]) -> Iterator[str]:
        """Even the base's hooks import today's modules."""
        files = [file for file in self.plan.sources if file.suffix == ".py"]
        for hook in (_CONFIGURE, _MODIFY):
            used = imported_by(hook, (file.read_bytes() for file in files))
            for path in sorted(changed):
                module = Path(path.removesuffix("/__init__.py").removesuffix(".py")).name
                if path.endswith(".py") and module in used:
                    yield f"this change edits {path}, which {hook} imports"

    def _settings(self, before: Settings, has_new_hook: bool) -> Iterator[str]:
        plan, now = self.plan, self.plan.settings
        for stage in Stage:
            is_hooked = has_new_hook and stage is plan.stage
            asked = plan.declared if is_hooked else plan.terms_under(now, stage)
            yield from _looser(plan.terms_under(before, stage), asked)
            yield from _edited_tables(before, now, stage)
        yield from _lower_stage(before.policy(None).stage, now.policy(None).stage)


def _lost_claims(checkout: Checkout, change: Change) -> Iterator[str]:
    """Rules and checks that the base had, and the change drops or rewrites."""
    repository, since = checkout.repository, change.since
    paths = {p: p.removeprefix(f"{checkout.prefix}/") for p in change.files | change.others}
    ours = [p for p, local in paths.items() if local in RULE_FILES or lies_in(local, CHECKS_FOLDER)]
    if repository and since and ours:
        from pytest_verel.graders.claims.removed_checks import losses

        before = {path: repository.content(since, path) or b"" for path in ours}
        now = {path: (checkout.root / path).read_bytes() for path in ours if path in change.files}
        yield from (f"{LOOSENS} {loss}" for loss in losses(before, now))


def _looser(before: ResolvedPolicy, now: ResolvedPolicy) -> Iterator[str]:
    tightest = now.tightened(before)
    for name, role in tightest.roles.items():
        if now.roles.get(name) is not role and role is not Role.SKIPPED:
            yield f"{LOOSENS} {name} was {role.name.lower()}"
    for name, attribute in {"strict": "strict", "all": "debt_gates"}.items():
        if getattr(before, attribute) and not getattr(now, attribute):
            yield f"{LOOSENS} it turns off `{name}`"
    was, sandbox = (SandboxSettings(**terms.tables.get(SANDBOX, {})) for terms in (before, now))
    if (was.is_isolated and not sandbox.is_isolated) or {*sandbox.readable} - {*was.readable}:
        yield f"{LOOSENS} it opens the sandbox"
    had, has = (terms.tables.get(CONFINEMENT, {}).get("allow", ()) for terms in (before, now))
    if more := {*has} - {*had}:
        yield f"{LOOSENS} it opens {some_of(more)} to confined code"
    yield from _moved(before.base, now.base)


def _edited_tables(before: Settings, now: Settings, stage: Stage) -> Iterator[str]:
    old, new = (each.policy(stage.value)._tables for each in (before, now))
    named = dict(before.policy(Stage.PRE_MERGE.value)._roles)
    for name, grader in BUILT_IN.items():
        if grader.loosening and (grader.stages or name in named):
            yield from filter(None, [grader.loosening(name, old.get(name, {}), new.get(name, {}))])
    for name in sorted(
        (now.commands.keys() - before.commands.keys()) & before.chosen_tools.roles.keys()
    ):
        yield f"this change runs a command in place of {name}, which can loosen the policy"
    for name, table in before.commands.items():
        if now.commands.get(name, table) != table:
            yield f"this change edits the command {name}, which can loosen the policy"


def _looser_flags(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    """Report the flags that left `addopts`, and those that came and leave something out."""
    for name in ("skip", "mutate_shard", "policy_from"):
        was, is_now = (flags[f"verel_{name}"] or () for flags in (before, now))
        if is_now and (not set(is_now) <= set(was) if name == "skip" else is_now != was):
            yield f"{LOOSENS} it puts --verel-{name.replace('_', '-')} into addopts"
    for name in ("strict", "all", "with"):
        was, is_now = (flags[f"verel_{name}"] or () for flags in (before, now))
        if was and not (is_now and (was is True or set(was) <= set(is_now))):
            yield f"{LOOSENS} it takes --verel-{name} out of addopts"
    if was := before["verel_stage"]:
        yield from _lower_stage(was, now["verel_stage"] or Stage.INNER_LOOP)
    yield from _moved(before["verel_base"], now["verel_base"])


def _lower_stage(before: str, now: str) -> Iterator[str]:
    with suppress(SettingsError):
        if not parse_stage(now).covers(parse_stage(before)):
            yield f"{LOOSENS} the default stage was {before}"


def _moved(before: str | None, now: str | None) -> Iterator[str]:
    if before != now:
        yield f"this change moves the base to {now or 'the default'}"
