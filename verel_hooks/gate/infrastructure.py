"""`verel iac`: our own rules and the project's scanners, with no pytest session."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_verel.bus.optional_graders import IAC
from pytest_verel.bus.policy import Role
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.engine.plan import terms_of
from pytest_verel.engine.publish import Published
from pytest_verel.engine.settings import Settings, read_settings, settings_at
from pytest_verel.errors import SettingsError
from pytest_verel.graders.looser_settings import LOOSENS, any_edit
from pytest_verel.graders.project_tool import files_named
from pytest_verel.graders.registry import BUILT_IN, SCANNERS, project_tool
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout
from verel_hooks.gate.single_grader import Requests, SingleGrader, project_path
from verel_hooks.project.locate import project_at


def gate_iac(
    repo: Path,
    plans: Sequence[Path],
    manifests: Sequence[Path],
    base: str | None,
    *,
    approve: bool = False,
) -> Published:
    project = project_at(repo)
    given = {"plans": plans, "manifests": manifests} if plans or manifests else {}
    terms = {key: [project_path(p, repo, project.folder) for p in given[key]] for key in given}
    settings = read_settings(project.upwards())
    roles = _scanners(settings)
    if given or _table(settings) or not roles:
        roles = {IAC: Role.REQUIRED} | roles
    requests = Requests(lambda change: _looser(project, settings, change), approve)
    return SingleGrader(IAC, project, base, terms).gate(roles=roles, requests=requests)


def _scanners(settings: Settings) -> dict[str, Role]:
    roles = terms_of(settings, Stage.PRE_MERGE, BUILT_IN).roles
    names = (name for name in SCANNERS if name in roles and name not in settings.commands)
    return {name: roles[name] for name in names if roles[name] is not Role.SKIPPED}


def _table(settings: Settings) -> Mapping[str, object]:
    return settings.policy(Stage.PRE_MERGE.value)._tables.get(IAC, {})


def _looser(project: Checkout, now: Settings, change: Change) -> Iterator[str]:
    """Integrity does not run here, so any edit of a scanner's settings is a request."""
    if not (change.since and change.size):
        return
    try:
        before = settings_at(project, change.since)
        had, roles = _scanners(before), _scanners(now)
    except SettingsError:  # the base's are broken, and this change mends them
        return
    if old := _table(before):
        yield from filter(None, [any_edit(IAC, old, _table(now))])
    for name, role in had.items():
        if roles.get(name) not in (role, Role.REQUIRED):
            yield f"{LOOSENS} {name} was {role.name.lower()}"
            continue
        calls = [each.chosen_tools.usage[name].invocations for each in (before, now)]
        was, is_now = ({(i.options, None if i.is_listed else i.targets) for i in c} for c in calls)
        if was and not was <= is_now:
            yield f"this change edits the command of {name}, which can loosen the policy"
        named = {path for each in calls[1] for path in files_named(each)}
        scanner = project_tool(name)
        for path in sorted(change.files | change.others):
            if scanner.is_settings_file(path) or path in named:
                yield f"this change edits {path}, which can loosen the policy"
