"""The ways in which a change makes the project's policy ask less than it did at the base."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from pytest_verel.bus.models import Adjustment
from pytest_verel.bus.policy import Role, Terms
from pytest_verel.bus.prose import some_of
from pytest_verel.errors import SettingsError
from pytest_verel.session.plan import Plan
from pytest_verel.session.settings import settings_at
from pytest_verel.system import source
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout

_CONFIGURE, _MODIFY = "pytest_verel_configure", "pytest_verel_modify_reports"


def loosenings(
    checkout: Checkout, change: Change, plan: Plan, adjustments: Sequence[Adjustment]
) -> Iterator[str]:
    edited = [
        path
        for path in change.files | change.others
        if path.endswith(("pyproject.toml", "conftest.py"))
    ]
    if not (checkout.repository and change.since and edited):
        return
    before = [checkout.repository.content(change.since, path) or b"" for path in edited]
    now = [(checkout.root / path).read_bytes() for path in edited if path in change.files]

    had, has = _hooks(_MODIFY, before), _hooks(_MODIFY, now)
    if had != has and (had or any(made.by == _MODIFY and made.lowers for made in adjustments)):
        yield f"this change edits {_MODIFY}, which can let findings pass"

    # The base's hooks cannot be run here. Where it has none, its settings are all its policy.
    had, has = _hooks(_CONFIGURE, before), _hooks(_CONFIGURE, now)
    if had and had != has:
        yield f"this change edits {_CONFIGURE}, which can loosen the policy"
    with suppress(SettingsError):  # the base's settings are broken, and this change mends them
        accepted = plan.terms_under(settings_at(checkout, change.since))
        asked = plan.declared if has and not had else plan.terms_under(plan.settings)
        yield from _looser(accepted, asked)


def _hooks(name: str, contents: Iterable[bytes]) -> list[str]:
    """That hook in these files, whatever its layout."""
    modules = (source.parse(source.decode(text)) for text in contents if name.encode() in text)
    nodes = (node for module in modules if module for node in ast.walk(module))
    return sorted(ast.dump(n) for n in nodes if isinstance(n, ast.FunctionDef) and n.name == name)


def _looser(before: Terms, now: Terms) -> Iterator[str]:
    tightest = now.tightened(before)
    for name, role in tightest.roles.items():
        if now.roles.get(name) is not role and role is not Role.SKIPPED:
            yield f"this change loosens the policy: {name} was {role.name.lower()}"
    for name, attribute in {"strict": "strict", "all": "debt_gates"}.items():
        if getattr(before, attribute) and not getattr(now, attribute):
            yield f"this change loosens the policy: it turns off `{name}`"
    # A lower cap or budget needs no notice: what it leaves untried is a warning.
    if more := set(now.mutation.exclude).difference(before.mutation.exclude):
        yield f"this change loosens the policy: it keeps {some_of(more)} from mutation testing"
    if before.base != now.base:
        yield f"this change moves the base to {now.base or 'the default'}"
