"""The ways in which a change makes the project's policy ask less than it did at the base."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pytest_verel.bus.intent import CHECKS_FOLDER, RULE_FILES
from pytest_verel.bus.models import Adjustment
from pytest_verel.bus.policy import ResolvedPolicy, Role, parse_stage
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.plan import Plan
from pytest_verel.engine.settings import Settings, settings_at
from pytest_verel.errors import SettingsError
from pytest_verel.execution.allowances import CONFINEMENT
from pytest_verel.execution.sandbox.settings import SANDBOX, SandboxSettings
from pytest_verel.graders.looser_settings import LOOSENS
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.messages.text import some_of
from pytest_verel.system import pytest_settings, source
from pytest_verel.system.change import Change, find_change
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in
from pytest_verel.system.pytest_options import PytestOptions

_CONFIGURE, _MODIFY = "pytest_verel_configure", "pytest_verel_modify_reports"
_GRADERS, _CHAT = "pytest_verel_graders", "pytest_verel_chat"
_POLICY_FILES = ("conftest.py", *pytest_settings.FILES)


@dataclass(frozen=True)
class LooserPolicy:
    checkout: Checkout
    plan: Plan
    options: PytestOptions
    adjustments: Sequence[Adjustment]

    def notices(self, change: Change, inputs: Collection[str]) -> list[str]:
        changes = [change]
        if self._may_hide_itself():
            changes.append(find_change(self.checkout, inputs, None))
        return [*dict.fromkeys(notice for each in changes for notice in self._notices(each))]

    def _may_hide_itself(self) -> bool:
        """Whether the base setting may name one of the change's own commits, and hide it."""
        repository, ref = self.checkout.repository, self.plan.policy.base
        if not (repository and ref) or self.options.typed["verel_base"]:
            return False
        named = repository.ask("rev-parse", "--symbolic-full-name", "--end-of-options", ref) or ""
        own = (repository.branch() or "").removeprefix("refs/heads")
        return not (own and "refs/" in named and "refs/tags/" not in named) or named.endswith(own)

    def _notices(self, change: Change) -> Iterator[str]:
        yield from _lost_claims(self.checkout, change)
        checkout, plan = self.checkout, self.plan
        edited = [path for path in change.files | change.others if path.endswith(_POLICY_FILES)]
        if not (checkout.repository and change.since and edited):
            return
        before = [checkout.repository.content(change.since, path) or b"" for path in edited]
        now = [(checkout.root / path).read_bytes() for path in edited if path in change.files]

        had, has = _hooks(_MODIFY, before), _hooks(_MODIFY, now)
        lowered = any(made.by == _MODIFY and made.lowers for made in self.adjustments)
        if had != has and (had or lowered or plan.origin):
            yield f"this change edits {_MODIFY}, which can let findings pass"
        had, has = _hooks(_CHAT, before), _hooks(_CHAT, now)
        if had != has and any(grader.has_claims or grader.only_advises for grader in plan.graders):
            yield f"this change edits {_CHAT}, which speaks for the model"
        had, has = _hooks(_GRADERS, before), _hooks(_GRADERS, now)
        if had and had != has:
            yield f"this change edits {_GRADERS}, which can drop a grader"

        # The base's hooks cannot be run here. Where it has none, its settings are all its policy.
        had, has = _hooks(_CONFIGURE, before), _hooks(_CONFIGURE, now)
        if had != has and (had or plan.origin):
            yield f"this change edits {_CONFIGURE}, which can loosen the policy"
        with suppress(SettingsError):  # the base's settings are broken, and this change mends them
            settings = settings_at(checkout, change.since)
            is_hooked = has and not (had or plan.origin)
            asked = plan.declared if is_hooked else plan.terms_under(plan.settings)
            yield from _looser(plan.terms_under(settings), asked)
            yield from _edited_tables(settings, plan.settings, plan.stage)
            yield from _lower_stage(settings.policy(None).stage, plan.settings.policy(None).stage)
        if any(b"--verel" in content for content in [*before, *now]):
            yield from _looser_flags(
                self.options.project_at(checkout, change.since), self.options.project
            )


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


def _hooks(name: str, contents: Iterable[bytes]) -> list[str]:
    """Return each definition of that hook in these files, without layout."""
    modules = (source.parse(source.decode(text)) for text in contents if name.encode() in text)
    nodes = (node for module in modules if module for node in ast.walk(module))
    return sorted(ast.dump(n) for n in nodes if isinstance(n, ast.FunctionDef) and n.name == name)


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
    for name, table in before.commands.items():
        if now.commands.get(name, table) != table:
            yield f"this change edits the command {name}, which can loosen the policy"


def _looser_flags(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    """Report flags that left `addopts`. A skip needs no notice: it makes the run incomplete."""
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
