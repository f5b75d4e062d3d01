"""The policy that `verel attest` holds a run to. It is the base's, so no change can weaken it."""

from dataclasses import dataclass
from pathlib import Path

from pytest_verel.bus.policy import Terms
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.errors import SettingsError
from pytest_verel.session.plan import BUILT_IN, roles_under
from pytest_verel.session.settings import Settings, parse_settings, read_settings
from pytest_verel.system.base import HOW_TO_DEEPEN, find_base
from pytest_verel.system.inputs import Checkout


@dataclass(frozen=True)
class Accepted:
    settings: Settings
    #: What the change is to be measured against, if not the usual base.
    base: str | None
    #: Whether the checkout's `[tool.verel]` says the same.
    agrees: bool

    def terms(self, stage: Stage) -> Terms:
        policy = self.settings.policy(stage.value)
        return Terms(stage, roles_under(policy, BUILT_IN), policy.strict, policy.all)


def accepted_policy(checkout: Checkout, file: Path | None, base: str | None) -> Accepted:
    """From `file`, else from the base. With no base, the checkout's own is all that there is."""
    if file:
        settings = _from_file(file)
        return Accepted(settings, base or settings.policy(None).base, agrees=False)
    own, found = read_settings(checkout.upwards()), find_base(checkout.repository, base)
    if found.hidden:
        raise SettingsError(f"the policy is the base's, which this clone lacks. {HOW_TO_DEEPEN}")
    settings = _from_commit(checkout, found.commit) if found.commit else own
    return Accepted(settings, base or settings.policy(None).base, settings.common == own.common)


def _from_file(file: Path) -> Settings:
    try:
        settings = parse_settings(file, file.read_bytes())
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}") from error
    return settings or Settings()


def _from_commit(checkout: Checkout, commit: str) -> Settings:
    assert checkout.repository
    for folder in checkout.upwards():
        name = f"{commit}:{(folder / 'pyproject.toml').relative_to(checkout.root).as_posix()}"
        if checkout.repository.ask("cat-file", "-e", name) is not None:
            settings = parse_settings(
                Path(name), checkout.repository.read("cat-file", "blob", name)
            )
            if settings:
                return settings
    return Settings()
