"""The policy that `verel attest` holds a run to. It is the base's, so no change can weaken it."""

from dataclasses import dataclass, replace
from pathlib import Path

from pytest_verel.bus.policy import ResolvedPolicy
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.plan import terms_of
from pytest_verel.engine.settings import Settings, parse_settings, read_settings, settings_at
from pytest_verel.errors import SettingsError
from pytest_verel.graders.registry import BUILT_IN
from pytest_verel.system import toml_files
from pytest_verel.system.base_commit import HOW_TO_DEEPEN, find_base
from pytest_verel.system.inputs import Checkout


@dataclass(frozen=True)
class BasePolicy:
    settings: Settings
    #: Whether the checkout's `[tool.verel]` says the same.
    agrees: bool

    @property
    def stage(self) -> Stage:
        return Stage(self.settings.policy(None).stage)

    def terms(self, stage: Stage) -> ResolvedPolicy:
        return terms_of(self.settings, stage, BUILT_IN)

    def spelt_out(self, stage: Stage) -> ResolvedPolicy:
        """Return only the roles that the settings name, since no conftest can undo those."""
        terms, named = self.terms(stage), dict(self.settings.policy(stage.value)._roles)
        return replace(terms, roles={n: role for n, role in terms.roles.items() if n in named})


def base_policy(checkout: Checkout, file: Path | None, base: str | None) -> BasePolicy:
    """Read the policy from `file`, or else from the base, or with no base from the checkout."""
    if file:
        return BasePolicy(_from_file(file), agrees=False)
    own, found = read_settings(checkout.upwards()), find_base(checkout.repository, base)
    if found.hidden:
        raise SettingsError(f"the policy is the base's, which this clone lacks. {HOW_TO_DEEPEN}")
    settings = settings_at(checkout, found.commit) if found.commit else own
    return BasePolicy(settings, settings.common == own.common)


def _from_file(file: Path) -> Settings:
    try:
        settings = parse_settings(file, toml_files.read(file))
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}") from error
    if settings is None:
        raise SettingsError(f"{file} has no [tool.verel] table")
    return settings
