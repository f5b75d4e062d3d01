"""The project's bandit settings, which bandit itself finds only when it is told where to look."""

import configparser
import json
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pytest_verel.errors import ToolRefusedError
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import toml_files
from pytest_verel.system.paths import lies_in

YAML_NAMES = ("bandit.yaml", "bandit.yml", ".bandit.yaml", ".bandit.yml")


@dataclass(frozen=True)
class BanditSettings:
    arguments: Sequence[str] = ()
    excludes: Sequence[str] = ()
    targets: Sequence[str] = ()
    files: Sequence[Path] = ()
    #: All that they tell bandit, with no path of this run in it.
    meaning: str = ""
    #: The checks that are switched off, and the only ones to run, if it names any.
    skips: Sequence[str] = ()
    tests: Sequence[str] = ()

    def runs(self, check: str) -> bool:
        return check not in self.skips and (check in self.tests or not self.tests)

    def covers(self, path: str) -> bool:
        """Whether they ask to scan a file, given from the project folder."""
        return (
            path.endswith((".py", ".pyw"))
            and any(lies_in(path, posixpath.normpath(target)) for target in self.targets or ".")
            and not any(_names(pattern, path) for pattern in self.excludes)
        )


def read_settings(workspace: Workspace) -> BanditSettings:
    for folder in workspace.checkout.upwards():
        options = _read_options(folder / ".bandit")
        named = [options["configfile"]] if options.get("configfile") else []
        file, config = _first_config(folder, named)
        if options or file:
            break
    else:
        return BanditSettings()

    # A copy without `exclude_dirs`, which bandit would match as substrings. JSON is also YAML.
    excludes = _listed(config.pop("exclude_dirs", None)) + _listed(options.get("exclude"))
    copy = workspace.scratch / "settings.yaml"
    copy.write_text(json.dumps(config, default=str), encoding="utf-8")
    arguments = ["--configfile", str(copy)] if config else []
    for key, flag in [("skips", "--skip"), ("tests", "--tests"), ("profile", "--profile")]:
        if values := _listed(options.get(key)):
            arguments.append(f"{flag}={','.join(values)}")
    targets = _listed(options.get("targets")) if folder == workspace.folder else []
    files = [folder / ".bandit", *([file] if file else [])]
    skips, tests = (_listed(config.get(k)) + _listed(options.get(k)) for k in ("skips", "tests"))
    meaning = repr([config, options])
    return BanditSettings(arguments, excludes, targets, files, meaning, skips, tests)


def _read_options(file: Path) -> Mapping[str, Any]:
    """`.bandit` holds command-line options as INI, though many projects put YAML in it."""
    if not file.is_file():
        return {}
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if "[bandit]" not in text:
        return {"configfile": file.name} if text.strip() else {}
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(text)
        return dict(parser["bandit"])
    except (configparser.Error, KeyError) as error:
        raise _refusal(file, error) from error


def _first_config(folder: Path, named: list[str]) -> tuple[Path | None, dict[str, Any]]:
    import yaml  # bandit needs it too, but the test process does not

    for file in (folder / name for name in named or ["pyproject.toml", *YAML_NAMES]):
        if not (named or file.is_file()):
            continue
        try:
            text = file.read_text(encoding="utf-8-sig")
            if file.suffix == ".toml":
                config = toml_files.tool_table(toml_files.loads(text), "bandit")
            else:
                config = yaml.safe_load(text)
        except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
            raise _refusal(file, error) from error
        if isinstance(config, dict):
            return file, config
        if config is not None:
            raise _refusal(file, "it holds no table of settings")
    return None, {}


def _refusal(file: Path, cause: object) -> ToolRefusedError:
    return ToolRefusedError(f"it cannot use its configuration: {file.name}: {cause}")


def _listed(value: object) -> list[str]:
    items = value if isinstance(value, list) else str(value or "").strip("[]").split(",")
    return [text for item in items if (text := str(item).strip().strip("'\""))]


def _names(pattern: str, path: str) -> bool:
    """Whether a pattern names the file or a folder above it, by whole components."""
    above = "" if pattern.startswith("./") else "*"
    pattern = posixpath.normpath(pattern).strip("/").removeprefix("*/")
    return fnmatchcase(f"/{path}/", f"{above}/{pattern}/*")
