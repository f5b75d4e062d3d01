"""Decide what this run does: settings first, then conftest hooks, then flags."""

import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import pytest

from pytest_verel import hookspecs
from pytest_verel.bus.intent import REVIEW, SPEC
from pytest_verel.bus.mutants import MUTATION, MUTMUT
from pytest_verel.bus.optional import SIGHT
from pytest_verel.bus.policy import Origin, Policy, Role, Terms
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.settings import Settings, check_policy
from pytest_verel.errors import SettingsError
from pytest_verel.graders import tests
from pytest_verel.graders.grader import GraderSpec, adapt
from pytest_verel.graders.registry import (
    BUILT_IN,
    OF_SUITES,
    OWN_MUTATION,
    OWN_REVIEW,
    YIELDING,
    for_command,
)
from pytest_verel.messages.text import unknown
from pytest_verel.session.observer import hook_files, our_hooks
from pytest_verel.system.inputs import file_state
from pytest_verel.system.paths import relative

#: What the gate's own reports are called.
INPUTS, HOOKS, SHARDS, WAIVERS = "inputs", "hooks", "shards", "waivers"
#: The grader that is failure memory. It judges the other reports, so it is no adapter.
REGRESSIONS = "regressions"
OWN_REPORTS = (tests.NAME, INPUTS, HOOKS, SHARDS, WAIVERS, REGRESSIONS)


class BuiltinGraders:
    @pytest.hookimpl(tryfirst=True)
    def pytest_verel_graders(self) -> list[GraderSpec]:
        return list(BUILT_IN.values())


@dataclass(frozen=True)
class Plan:
    policy: Policy
    settings: Settings
    #: The files that had a say: the settings, and those that implement our hooks.
    sources: Sequence[Path]
    #: Each grader that has a part in this run, the tests aside.
    adapters: Sequence[GraderSpec]
    roles: Mapping[str, Role]
    #: The graders that would have run, had a flag not skipped them.
    skipped_by_flag: Sequence[str]
    #: What the settings and the hooks ask for, before any flag.
    declared: Terms
    origin: Origin | None = None

    @property
    def stage(self) -> Stage:
        return Stage(self.policy.stage)

    def running(self, among: Collection[GraderSpec]) -> list[GraderSpec]:
        return [a for a in self.adapters if a in among and self.roles[a.name] is not Role.SKIPPED]

    def terms(self, root: Path, files: Mapping[str, str]) -> Terms:
        """A conftest that git ignores is named too, so that `attest` knows not to accept it."""
        names = {relative(file, root) or "" for file in self.sources}
        configuration = {
            name: state.sha256
            for name in sorted(names)
            if name in files or name.endswith("conftest.py")
            if (state := file_state(root / name))
        }
        policy = self.policy
        terms = Terms(self.stage, self.roles, policy.strict, policy.all, configuration, policy.base)
        return replace(terms, origin=self.origin)

    def terms_under(self, settings: Settings) -> Terms:
        """What these settings alone would ask of this stage."""
        return terms_of(settings, self.stage, BUILT_IN | {a.name: a for a in self.adapters})


def make_plan(config: pytest.Config, settings: Settings) -> Plan:
    _refuse_misspelt_hooks(config)
    flags = config.option
    adapters = _gather(config, settings)
    policy = _configure(config, settings, flags.verel_stage)
    asked = [*(flags.verel_with or ()), *(flags.verel_skip or ())]
    for name in [*settings.grader_names(), *(name for name, _ in policy._roles), *asked]:
        if name not in (known := [tests.NAME, *adapters, REGRESSIONS]):
            raise SettingsError(unknown("grader", str(name), known))

    declared = _terms(policy, adapters)
    policy.base = flags.verel_base or policy.base
    policy.strict = flags.verel_strict or policy.strict
    policy.all = flags.verel_all or policy.all
    implied = {MUTATION: flags.verel_mutate, SPEC: flags.verel_spec is not None}
    implied[SIGHT] = flags.verel_sight
    added = [*(flags.verel_with or ()), *(name for name, flag in implied.items() if flag)]
    intended = {**declared.roles, **dict.fromkeys(added, Role.REQUIRED)}
    roles = _checked(intended | dict.fromkeys(flags.verel_skip or (), Role.SKIPPED), adapters)
    if flags.verel_mutate_shard is not None and MUTATION not in intended:
        raise SettingsError("--verel-mutate-shard needs `mutation`: add --verel-stage=pre-merge")

    dropped = [
        name
        for name, role in intended.items()
        if role is not Role.SKIPPED and roles[name] is Role.SKIPPED
    ]
    sources = [*filter(None, [settings.file]), *map(Path, hook_files(config))]
    taking_part = [adapter for adapter in adapters.values() if adapter.name in roles]
    return Plan(policy, settings, sources, taking_part, roles, dropped, declared)


def _configure(config: pytest.Config, settings: Settings, stage_flag: str | None) -> Policy:
    policy = settings.policy(stage_flag)
    stage = policy.stage
    with blamed_on("pytest_verel_configure"):
        config.hook.pytest_verel_configure(config=config, policy=policy)
    if stage_flag is None and policy.stage != stage:  # the new stage has settings of its own
        return _configure(config, settings, policy.stage)
    policy.stage = stage
    check_policy(policy)
    return policy


def _gather(config: pytest.Config, settings: Settings) -> dict[str, GraderSpec]:
    adapters: dict[str, GraderSpec] = {}
    with blamed_on("pytest_verel_graders"):
        answers = config.hook.pytest_verel_graders(config=config)
        supplied = [*chain(*(one if isinstance(one, Iterable) else [one] for one in answers))]
    for adapter in [*map(adapt, supplied), *_commands(settings).values()]:
        if adapters.get(adapter.name) in YIELDING:
            del adapters[adapter.name]
        if adapter.name in (*adapters, *OWN_REPORTS, "gate"):
            raise SettingsError(f"there is already a grader named {adapter.name!r}")
        adapters[adapter.name] = adapter
    return adapters


def terms_of(settings: Settings, stage: Stage, adapters: Mapping[str, GraderSpec]) -> Terms:
    return _terms(settings.policy(stage.value), {**adapters, **_commands(settings)})


def _commands(settings: Settings) -> dict[str, GraderSpec]:
    return {name: for_command(name, table) for name, table in settings.commands.items()}


def _terms(policy: Policy, adapters: Mapping[str, GraderSpec]) -> Terms:
    roles = roles_under(policy, adapters)
    terms = Terms(Stage(policy.stage), roles, policy.strict, policy.all, base=policy.base)
    return replace(
        terms, mutation=policy._mutation, integrity=policy._integrity, tables=policy._tables
    )


def roles_under(policy: Policy, adapters: Mapping[str, GraderSpec]) -> dict[str, Role]:
    in_stage = [name for name, adapter in adapters.items() if policy.stage in adapter.stages]
    in_stage += [REGRESSIONS] if Stage(policy.stage).covers(Stage.PRE_COMMIT) else []
    named = dict(policy._roles)
    if named.get(MUTMUT, Role.SKIPPED) is not Role.SKIPPED:  # it takes the place
        in_stage = [name for name in in_stage if adapters.get(name) is not OWN_MUTATION]
    return _checked(dict.fromkeys([tests.NAME, *in_stage], Role.REQUIRED) | named, adapters)


def _checked(roles: dict[str, Role], adapters: Mapping[str, GraderSpec]) -> dict[str, Role]:
    if roles[tests.NAME] is not Role.REQUIRED:
        raise SettingsError("the tests cannot be skipped or advisory: a gate needs their evidence")
    for name in (a.name for a in adapters.values() if a in OF_SUITES):
        if roles.get(name) is Role.ADVISORY:
            raise SettingsError(f"{name} cannot be advisory: its tests count among the tests")
    # An opinion is never required, or a model that is down would fail the gate.
    is_capped = roles.get(REVIEW) is Role.REQUIRED and adapters.get(REVIEW) is OWN_REVIEW
    return roles | {REVIEW: Role.ADVISORY} if is_capped else roles


def _refuse_misspelt_hooks(config: pytest.Config) -> None:
    """pluggy lets an optional hook have any name, so a typo would silently drop a policy."""
    for name in our_hooks(config.pluginmanager.hook):
        if not hasattr(hookspecs, name):
            raise SettingsError(unknown("hook", name, our_hooks(hookspecs)))


@contextmanager
def blamed_on(hook: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = next((frame for frame in frames if frame.name == hook), frames[-1])
        raise SettingsError(
            f"{theirs.filename}:{theirs.lineno}: {hook} failed: {type(error).__name__}: {error}"
        ) from error
