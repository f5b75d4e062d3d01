"""Find the project's Django sites and Alembic environments, by reading its files."""

import posixpath
import re
from collections.abc import Iterator
from configparser import Error, RawConfigParser
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from pytest_verel.graders.migrations.child.messages import Target
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import toml_files
from pytest_verel.system.paths import lies_in
from pytest_verel.system.source import read_text

_NOT_THE_PRODUCT = re.compile(r"(^|/)(tests?|examples?|docs|node_modules|[^/]*\{\{[^/]*)/")
_MAKES_AN_APPLICATION = re.compile(r"\b(Flask|create_app|make_app)\(")


def targets(workspace: Workspace, *, has_django_settings: bool) -> list[Target]:
    files = [path for path in workspace.files if not _NOT_THE_PRODUCT.search(workspace.local(path))]

    def holding(name: str, word: str) -> list[str]:
        named = (path for path in files if posixpath.basename(path) == name)
        return [path for path in named if word in read_text(workspace.root / path)]

    sites = holding("manage.py", "execute_from_command_line")
    found = [Target("django", path, _folder(path)) for path in sites]
    if has_django_settings and not sites and any("/migrations/" in f"/{path}" for path in files):
        found.append(Target("django", "", workspace.checkout.prefix))
    for entry in holding("env.py", "run_migrations"):
        found += _environments(entry, files, workspace)
    return found


def _environments(entry: str, files: list[str], workspace: Workspace) -> list[Target]:
    """Return one for each section of the settings that names this `env.py`."""
    scripts = _folder(entry)
    beside = ini if (ini := f"{scripts}/alembic.ini") in workspace.inputs else None
    plain = Target("alembic", entry, _folder(scripts), beside)
    if "current_app" in read_text(workspace.root / entry):
        modules = (path for path in files if path.endswith(".py") and lies_in(path, plain.folder))
        making = (p for p in modules if _MAKES_AN_APPLICATION.search(read_text(workspace.root / p)))
        return [replace(plain, kind="flask", applications=sorted(making, key=_depth))]
    found: dict[str, Target] = {}
    settings = [path for path in files if path.endswith((".ini", "pyproject.toml"))]
    # The nearest counts. `alembic.prod.ini` says the same as `alembic.ini`, of another database.
    settings.sort(key=lambda path: (-_depth(path), not path.endswith("alembic.ini")))
    for path in settings:
        for section, location in _script_locations(path, workspace):
            if (folder := _folder_to_run_in(path, location, scripts)) is not None:
                target = Target("alembic", entry, folder, path, section)
                if path.endswith(".toml"):
                    ini = path.removesuffix("pyproject.toml") + "alembic.ini"
                    target = replace(target, ini=ini if ini in files else None, toml=path)
                found.setdefault(section, target)
    return [*found.values()] or [plain]


def _script_locations(path: str, workspace: Workspace) -> Iterator[tuple[str, str]]:
    text = read_text(workspace.root / path)
    with suppress(ValueError, LookupError, Error):
        if path.endswith(".toml"):
            yield "alembic", toml_files.loads(text)["tool"]["alembic"]["script_location"]
        elif "script_location" in text:
            # With no section for defaults, or the loggers' sections would inherit the location.
            parser = RawConfigParser(default_section="", strict=False)
            parser.read_string(text)
            shared = parser.get("DEFAULT", "script_location", fallback=None)
            for name in parser.sections():
                is_alembics = name == "alembic" or parser.has_option(name, "version_locations")
                own = parser.get(name, "script_location", fallback=is_alembics and shared)
                if own and name != "DEFAULT":
                    yield name, own


def _folder_to_run_in(settings: str, location: str, scripts: str) -> str | None:
    """Return the folder from which `location` leads to `scripts`, if there is one."""
    here = _folder(settings)
    location = posixpath.normpath(location.replace("%(here)s", ".").replace(":", "/"))
    if posixpath.normpath(f"{here}/{location}") == scripts:
        return _folder(here) if here == scripts != "." else here
    if f"/{scripts}".endswith(f"/{location}"):
        folder = posixpath.normpath(scripts.removesuffix(location))
        is_related = lies_in(here, folder) or lies_in(folder, here)
        return folder if is_related else None
    return None


def _folder(path: str) -> str:
    return str(PurePosixPath(path).parent)


def _depth(path: str) -> int:
    return path.count("/")
