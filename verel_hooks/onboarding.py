"""Set a project up: a table of settings to start from, and the git hooks."""

from collections.abc import Callable
from difflib import unified_diff
from pathlib import Path
from typing import Any

from pytest_verel.session.settings import parse_settings, read_settings
from pytest_verel.system.base import find_base
from verel_hooks.commits.installing import Hooks
from verel_hooks.projects import project_at
from verel_hooks.user_files import UserFile

_TABLE = """\
[tool.verel]
# `pytest --verel` gates on the tests, ruff, mypy and bandit. Findings that the base has too pass.
# advisory = ["bandit"]  # run these, but let them only warn
# skip = ["mypy"]  # leave these out
# strict = true  # let a warning fail
"""


def init(
    repo: Path, *, hooks: bool, dry_run: bool, announce: Callable[[str], object] = len
) -> dict[str, Any]:
    """Everything is checked, and told to `announce`, before anything is written."""
    project = project_at(repo)
    file = UserFile.read(project.folder / "pyproject.toml")
    settings = read_settings(project.upwards())
    text = file.text if settings.file else _with_table(file)
    lines = (file.text.splitlines(), text.splitlines())
    diff = "\n".join(unified_diff(*lines, str(file.path), str(file.path), lineterm="", n=1))
    git_hooks = Hooks(project) if hooks and project.repository else None
    steps = list(git_hooks.plan()) if git_hooks else []

    announce("\n".join([diff or f"{settings.file} has a [tool.verel] table already", *steps]))
    if diff and not dry_run:
        file.write(text)
    if git_hooks and not dry_run:
        git_hooks.install(command=None)
    base = find_base(project.repository, settings.policy(None).base)
    notes = [] if base.commit else [f"There is no base ({base.origin}), so every finding gates."]
    return {"written": not dry_run, "diff": diff, "hooks": steps, "notes": notes}


def _with_table(file: UserFile) -> str:
    """Appended as text, so that not a byte of the rest changes."""
    gap = (
        "" if not file.text or file.text.endswith("\n\n") else "\n" * (2 - (file.text[-1] == "\n"))
    )
    text = file.text + gap + _TABLE
    parse_settings(file.path, text.encode())  # an inline `tool = {...}` cannot be added to
    return text
