"""The commands of pre-commit's hooks, as `pre-commit run --all-files` would give them."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_verel.graders.discovery.files import FILE_NAMES, Command, Files, Hook, dig, listed

#: What the tools' own repositories say of these hooks. Any other runs the program of its name.
_PUBLISHED: dict[str, dict[str, Any]] = {
    "ruff": {"entry": "ruff check"},
    "ruff-check": {"entry": "ruff check"},
    "ruff-format": {"entry": "ruff format"},
    "black-jupyter": {"entry": "black"},
    "mypy": {"args": ["--ignore-missing-imports", "--scripts-are-modules"]},
    "ty": {"entry": "ty check", "pass_filenames": "false"},
    "checkov": {"entry": "checkov -d .", "pass_filenames": "false"},
    "checkov_container": {"entry": "checkov -d .", "pass_filenames": "false"},
    "checkov_diff": {"entry": "checkov --enable-secret-scan-all-files", "args": ["-f"]},
    "checkov_diff_container": {"entry": "checkov --enable-secret-scan-all-files", "args": ["-f"]},
    "terraform_checkov": {"entry": "checkov", "files": r"\.(tf|tofu)$"},
    "terraform_trivy": {"entry": "trivy config --exit-code=1", "files": r"\.(tf|tofu|tfvars)$"},
    "trivyconfig-docker": {"entry": "trivy config --exit-code=1", "pass_filenames": "false"},
}
#: Their hooks are given files of any kind.
_SCANNER = re.compile(r"\b(checkov|trivy)\b")
_TAKES_STUBS = ("ruff", "black", "mypy", "pyright", "basedpyright")
_PATTERNS = {"files": "", "exclude": "^$"}


def commands(files: Files) -> Iterator[Command]:
    for start in files.nearby(".pre-commit-config.yaml", ".pre-commit-config.yml"):
        config = files.yaml(start.sources[0])
        for repo in listed(dig(config, "repos")):
            for hook in (each for each in listed(dig(repo, "hooks")) if isinstance(each, dict)):
                with suppress(ValueError, re.error):  # pre-commit would refuse it too
                    yield _command(config, repo, hook, start, files)


def _command(config: Any, repo: Any, hook: Any, start: Command, files: Files) -> Command:
    name, is_local = str(hook.get("id")), repo.get("repo") == "local"
    if not is_local:
        types = ["python", "pyi"] if name.startswith(_TAKES_STUBS) else ["python"]
        hook = {"entry": name, "types_or": types, **_PUBLISHED.get(name, {}), **hook}
    words = [*shlex.split(str(hook.get("entry", ""))), *map(str, listed(hook.get("args")))]
    passes_names = str(hook.get("pass_filenames")).lower() not in ("false", "no")
    packages = tuple(map(str, listed(hook.get("additional_dependencies"))))
    names = _file_names([config, hook], start.cwd, files)
    is_idle = not names and "always_run" not in hook
    return replace(
        start,
        words=() if is_idle else (*words, *[FILE_NAMES] * passes_names),
        gates=hook.get("stages", config.get("default_stages")) != ["manual"],
        file_names=names,
        hook=None if is_local else Hook(str(repo.get("repo")), str(repo.get("rev")), packages),
    )


def _file_names(filters: Sequence[Any], folder: str, files: Files) -> tuple[str, ...]:
    """Return the files that the whole file's patterns and the hook's both let through."""
    types = [*listed(filters[-1].get("types")), *listed(filters[-1].get("types_or"))]
    suffixes: tuple[str, ...]
    suffixes = (".py",) if "python" in types and "pyi" not in types else (".py", ".pyi")
    if _SCANNER.search(str(filters[-1].get("entry"))):
        suffixes = ("",)
    inside = "" if folder == "." else f"{folder}/"
    names = [n[len(inside) :] for n in files.names if n.endswith(suffixes) and n.startswith(inside)]
    for each in filters:
        wanted, unwanted = (re.compile(str(each.get(k, d))) for k, d in _PATTERNS.items())
        names = [name for name in names if wanted.search(name) and not unwanted.search(name)]
    return tuple(sorted(inside + name for name in names))
