"""Set a project up: a table of settings to start from, and the git hooks."""

import json
from collections.abc import Callable, Iterator
from difflib import unified_diff
from pathlib import Path

from pytest_verel.bus.optional_graders import SUITES
from pytest_verel.engine.settings import Settings, read_settings
from pytest_verel.errors import VerelError
from pytest_verel.graders.suites.discover import suite_of
from pytest_verel.system import toml_files
from pytest_verel.system.base_commit import find_base
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import is_test, lies_in
from verel_hooks.commits.install_hooks import GitHooks
from verel_hooks.project.locate import project_at
from verel_hooks.project.results import InitResult
from verel_hooks.project.user_files import UserFile

_TABLE = """\
[tool.verel]
# `pytest --verel` gates on the tests, ruff, mypy and bandit. Findings that the base has too pass.
# advisory = ["bandit"]  # run these, but let them only warn
# skip = ["mypy"]  # leave these out
# strict = true  # let a warning fail

# These hooks run only the tests that a change can affect. A push runs them all.
[tool.verel.stages.pre-commit]
affected = true

[tool.verel.agents]
affected = true
"""


def init(
    repo: Path, *, hooks: bool, dry_run: bool, announce: Callable[[str], object] = len
) -> InitResult:
    """Set the project up. The plan is checked and passed to `announce` before any write."""
    project = project_at(repo)
    file = UserFile.read(project.folder / "pyproject.toml")
    settings = read_settings(project.upwards())
    text = file.text if settings.file else _with_table(file)
    lines = (file.text.splitlines(), text.splitlines())
    diff = "\n".join(unified_diff(*lines, str(file.path), str(file.path), lineterm="", n=1))
    git_hooks = GitHooks(project) if hooks and project.repository else None
    notes = list(_notes(project, settings))
    if git_hooks and git_hooks.listed:
        command = git_hooks.manager_command(git_hooks.listed)
        notes.append(f"The hooks are left to the settings that list them: run `{command}`.")
        git_hooks = None
    steps = list(git_hooks.plan()) if git_hooks else []

    announce("\n".join([diff or f"{settings.file} has a [tool.verel] table already", *steps]))
    if diff and not dry_run:
        file.write(text)
    if git_hooks and not dry_run:
        git_hooks.install(command=None)
    return {"written": not dry_run, "diff": diff, "hooks": steps, "notes": notes}


def _notes(project: Checkout, settings: Settings) -> Iterator[str]:
    base = find_base(project.repository, settings.policy(None).base)
    if not base.commit:
        yield f"There is no base ({base.origin}), so every finding gates."
    paths = [path for path in project.inputs() if lies_in(path, project.prefix)]
    suites = [name for name in SUITES if suite_of(name, project, {}, timeout=0).files]
    if unused := [name for name in suites if name not in dict(settings.policy(None)._roles)]:
        yield f"To gate on its other tests too, add to [tool.verel]: require = {json.dumps(unused)}"
    if not (suites or any(map(is_test, paths))):
        yield "There seem to be no tests. Until one passes, the gate fails."


def _with_table(file: UserFile) -> str:
    """Append our table as text, so that the rest of the file does not change."""
    text = file.text
    while text and not text.endswith("\n\n"):
        text += "\n"
    text += _TABLE
    try:
        toml_files.loads(text)
    except ValueError as error:  # it was sound without ours
        raise VerelError(
            f"{file.path} has `tool` as an inline table, so add to it by hand"
        ) from error
    return text
