"""Decide what this run does: settings first, then conftest hooks, then flags."""

import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from pytest_verel.bus.policy import Approval, Origin, Policy, ResolvedPolicy, Role
from pytest_verel.bus.vocabulary import BEFORE_MERGE, Stage
from pytest_verel.engine.settings import Settings, check_policy
from pytest_verel.errors import SettingsError
from pytest_verel.graders import tests
from pytest_verel.graders.grader import adapt
from pytest_verel.graders.registry import BUILT_IN, for_command
from pytest_verel.graders.spec import GraderSpec
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.text import unknown
from pytest_verel.system.inputs import file_state
from pytest_verel.system.paths import relative

#: What the gate's own reports are called.
INPUTS, HOOKS, SHARDS, WAIVERS = "inputs", "hooks", "shards", "waivers"
BASE_COMMIT = "base-commit"
#: The grader that is failure memory. It judges the other reports, so it is no adapter.
REGRESSIONS = "regressions"
OWN_REPORTS = (tests.NAME, INPUTS, HOOKS, SHARDS, WAIVERS, BASE_COMMIT, REGRESSIONS)


@dataclass(frozen=True)
class Plan:
    policy: Policy
    settings: Settings
    #: The files that had a say: the settings, and those that implement our hooks.
    sources: Sequence[Path]
    #: Each grader that has a part in this run, the tests aside.
    graders: Sequence[GraderSpec]
    roles: Mapping[str, Role]
    #: The graders that would have run, had a flag not skipped them.
    skipped_by_flag: Sequence[str]
    #: What the settings and the hooks ask for, before any flag.
    declared: ResolvedPolicy
    origin: Origin | None = None
    approval: Approval | None = None

    @property
    def stage(self) -> Stage:
        return Stage(self.policy.stage)

    @property
    def reuses_results(self) -> bool:
        return self.policy.affected and self.stage in (Stage.INNER_LOOP, Stage.PRE_COMMIT)

    @property
    def running(self) -> list[GraderSpec]:
        return [grader for grader in self.graders if self.roles[grader.name] is not Role.SKIPPED]

    def terms(self, root: Path, files: Mapping[str, str]) -> ResolvedPolicy:
        """A conftest that git ignores is named too, so that `attest` knows not to accept it."""
        names = {relative(file, root) or "" for file in self.sources}
        configuration = {
            name: state.sha256
            for name in sorted(names)
            if name in files or name.endswith("conftest.py")
            if (state := file_state(root / name))
        }
        policy = self.policy
        terms = ResolvedPolicy(
            self.stage, self.roles, policy.strict, policy.all, configuration, policy.base
        )
        return replace(terms, origin=self.origin, approval=self.approval)

    def terms_under(self, settings: Settings, stage: Stage) -> ResolvedPolicy:
        """What these settings alone would ask of that stage."""
        return terms_of(settings, stage, BUILT_IN | {a.name: a for a in self.graders})


def make_plan(session: PytestSession, settings: Settings) -> Plan:
    _refuse_misspelt_hooks(session)
    flags = session.options
    graders = _gather(session, settings)
    policy = _configure(session, settings, flags["verel_stage"])
    added, skipped = [*(flags["verel_with"] or ())], flags["verel_skip"] or ()
    for name in [*settings.grader_names(), *(name for name, _ in policy._roles), *added, *skipped]:
        if name not in (known := [tests.NAME, *graders, REGRESSIONS]):
            raise SettingsError(unknown("grader", str(name), known))

    declared = _terms(policy, graders, settings)
    policy.base = flags["verel_base"] or policy.base
    policy.strict = flags["verel_strict"] or policy.strict
    policy.affected = flags["verel_affected"] or policy.affected
    policy.all = flags["verel_all"] or policy.all
    added += (name for name, each in graders.items() if flags.get(each.flag or "") is not None)
    intended = {**declared.roles, **dict.fromkeys(added, Role.REQUIRED)}
    skipped = [n for n in skipped if n in intended or not (n in graders and graders[n].job)]
    roles = _checked(intended | dict.fromkeys(skipped, Role.SKIPPED), graders)
    mutates = any(
        each.flag == "verel_mutate" and name in intended for name, each in graders.items()
    )
    if flags["verel_mutate_shard"] is not None and not mutates:
        raise SettingsError("--verel-mutate-shard needs `mutation`: add --verel-stage=pre-merge")

    dropped = [
        name
        for name, role in intended.items()
        if role is not Role.SKIPPED and roles[name] is Role.SKIPPED
    ]
    sources = [*filter(None, [settings.file]), *map(Path, session.hook_files())]
    taking_part = [grader for grader in graders.values() if grader.name in roles]
    return Plan(policy, settings, sources, taking_part, roles, dropped, declared)


def _configure(session: PytestSession, settings: Settings, stage_flag: str | None) -> Policy:
    policy = settings.policy(stage_flag)
    stage = policy.stage
    with blamed_on("pytest_verel_configure"):
        session.call_hook("pytest_verel_configure", policy=policy)
    if stage_flag is None and policy.stage != stage:  # the new stage has settings of its own
        return _configure(session, settings, policy.stage)
    policy.stage = stage
    check_policy(policy)
    return policy


def _gather(session: PytestSession, settings: Settings) -> dict[str, GraderSpec]:
    # A project's own command for a tool that we do not bring runs in place of our adapter.
    replaced = {n for n, each in BUILT_IN.items() if each.job and not each.stages} & {
        *settings.commands
    }
    graders = {name: grader for name, grader in BUILT_IN.items() if name not in replaced}
    with blamed_on("pytest_verel_graders"):
        answers = session.call_hook("pytest_verel_graders")
        supplied = [*chain(*(one if isinstance(one, Iterable) else [one] for one in answers))]
    for grader in [*map(adapt, supplied), *_commands(settings).values()]:
        if grader.name in (*graders, *OWN_REPORTS, "gate"):
            raise SettingsError(f"there is already a grader named {grader.name!r}")
        graders[grader.name] = grader
    return graders


def terms_of(settings: Settings, stage: Stage, graders: Mapping[str, GraderSpec]) -> ResolvedPolicy:
    return _terms(settings.policy(stage.value), {**graders, **_commands(settings)}, settings)


def _commands(settings: Settings) -> dict[str, GraderSpec]:
    return {name: for_command(name, table) for name, table in settings.commands.items()}


def _terms(policy: Policy, graders: Mapping[str, GraderSpec], settings: Settings) -> ResolvedPolicy:
    roles = _roles(policy, graders, settings)
    terms = ResolvedPolicy(Stage(policy.stage), roles, policy.strict, policy.all, base=policy.base)
    return replace(terms, tables=policy._tables)


def _roles(
    policy: Policy, graders: Mapping[str, GraderSpec], settings: Settings
) -> dict[str, Role]:
    tools = settings.chosen_tools.roles if policy.stage in BEFORE_MERGE else {}
    in_stage = [
        n
        for n, each in graders.items()
        if (n in tools if each.job else policy.stage in each.stages)
    ]
    found = {n: tools[n] for n in in_stage if n in tools and graders[n].job}
    in_stage += [REGRESSIONS] if Stage(policy.stage).covers(Stage.PRE_COMMIT) else []
    named = dict(policy._roles)
    wanted = (graders[n] for n, role in named.items() if n in graders and role is not Role.SKIPPED)
    replaced = {grader.replaces for grader in wanted}
    in_stage = [name for name in in_stage if name not in replaced]
    return _checked(dict.fromkeys([tests.NAME, *in_stage], Role.REQUIRED) | found | named, graders)


def _checked(roles: dict[str, Role], graders: Mapping[str, GraderSpec]) -> dict[str, Role]:
    if roles[tests.NAME] is not Role.REQUIRED:
        raise SettingsError("the tests cannot be skipped or advisory: a gate needs their evidence")
    for name, grader in graders.items():
        if grader.adds_tests and roles.get(name) is Role.ADVISORY:
            raise SettingsError(f"{name} cannot be advisory: its tests count among the tests")
        if grader.only_advises and roles.get(name) is Role.REQUIRED:
            roles = roles | {name: Role.ADVISORY}
    return roles


def _refuse_misspelt_hooks(session: PytestSession) -> None:
    """pluggy lets an optional hook have any name, so a typo would silently drop a policy."""
    for name in session.implemented_hooks():
        if name not in session.known_hooks:
            raise SettingsError(unknown("hook", name, session.known_hooks))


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
