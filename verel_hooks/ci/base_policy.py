"""The policy that `verel attest` holds a run to. It is the base's, so no change can weaken it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_verel.bus.policy import Approval, ResolvedPolicy
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.approval import accepted_base, approval_of
from pytest_verel.engine.plan import terms_of
from pytest_verel.engine.protected_policy import ProtectedPolicy
from pytest_verel.engine.settings import Settings, parse_settings, read_settings, settings_at
from pytest_verel.errors import SettingsError
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.memory.waivers import WaiverEntry, read_waivers
from pytest_verel.system import toml_files
from pytest_verel.system.ci import in_ci
from pytest_verel.system.inputs import Checkout


@dataclass(frozen=True)
class BasePolicy:
    settings: Settings
    #: Whether the checkout's `[tool.verel]` says the same.
    agrees: bool
    waivers: Sequence[WaiverEntry]
    approval: Approval | None

    @property
    def stage(self) -> Stage:
        return Stage(self.settings.policy(None).stage)

    def terms(self, stage: Stage) -> ResolvedPolicy:
        return terms_of(self.settings, stage, BUILT_IN)

    def spelt_out(self, stage: Stage) -> ResolvedPolicy:
        """Return only the roles that the settings name, since no conftest can undo those."""
        terms, named = self.terms(stage), dict(self.settings.policy(stage.value)._roles)
        return replace(terms, roles={n: role for n, role in terms.roles.items() if n in named})


def base_policy(
    checkout: Checkout, file: Path | None, base: str | None, *, approve: bool
) -> BasePolicy:
    """Read the policy from `file`, or the base. It is the checkout's once that is approved."""
    own, found = read_settings(checkout.upwards()), accepted_base(checkout, base, None)
    approval = approval_of(found, os.environ, by_flag=approve)
    accepted = None if approval else found.commit
    waivers = read_waivers(checkout)
    if accepted and in_ci(os.environ):
        waivers = ProtectedPolicy(checkout, accepted).waivers()
    if file:  # it says nothing of the project's tools
        home = settings_at(checkout, accepted).home if accepted else own.home
        return BasePolicy(replace(_from_file(file), home=home), False, waivers, approval)
    if found.hidden:
        raise SettingsError(f"the policy is the base's, but {found.origin}")
    settings = settings_at(checkout, accepted) if accepted else own
    return BasePolicy(settings, settings.common == own.common, waivers, approval)


def _from_file(file: Path) -> Settings:
    try:
        settings = parse_settings(file, toml_files.read(file))
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}") from error
    if settings is None:
        raise SettingsError(f"{file} has no [tool.verel] table")
    return settings
