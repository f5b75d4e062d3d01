"""Ask `makemigrations` what it would write, with no database."""

import os
import re
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import django
from django.apps import apps
from django.conf import settings
from django.core import management
from django.core.management.commands import makemigrations
from django.db.migrations import CreateModel
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.questioner import MigrationQuestioner
from django.db.migrations.writer import OperationWriter

from .messages import DRIFT, HEADS, Finding, Request

#: A default such as `now()` is another in each run.
_VOLATILE = re.compile(r"(?<=datetime\.datetime\()[\d, ]+|(?<=UUID\()[^)]+")


def check(request: Request, report: Callable[[Finding], None]) -> None:
    # pytest's settings come by this variable, and need nothing of `manage.py`.
    if request.target.entry:
        _run_up_to_the_command(Path(request.root, request.target.entry))
    elif "DJANGO_CONFIGURATION" in os.environ:
        from configurations import importer

        importer.install()
    django.setup()
    if not isinstance(settings.MIGRATION_MODULES, dict):  # the usual way to speed up tests
        settings.MIGRATION_MODULES = {}
    for app in apps.get_app_configs():  # and so is this
        is_off = settings.MIGRATION_MODULES.get(app.label, "") is None
        if is_off and any(Path(app.path).glob("migrations/[0-9]*.py")):
            del settings.MIGRATION_MODULES[app.label]
    loader = MigrationLoader(None, ignore_no_migrations=True)
    for label, leaves in loader.detect_conflicts().items():
        for _ in [*leaves][1:]:
            report(_finding(HEADS, label, f"the app {label}", ", ".join(sorted(leaves))))
    for label, operation in [*_never_migrated(loader, request.root), *_missing_operations()]:
        code = _VOLATILE.sub("", _code(operation)).replace(request.root, "")
        report(_finding(DRIFT, label, f"{label}: {operation.describe()}", code))


def _run_up_to_the_command(manage: Path) -> None:
    """Let `manage.py` choose the settings, extend the path and read its `.env`."""

    class ArrivedError(BaseException):
        pass

    def arrive(utility: object) -> None:
        raise ArrivedError

    management.ManagementUtility.execute = arrive
    sys.argv[:] = [str(manage), "makemigrations", "--check"]
    with suppress(ArrivedError):
        runpy.run_path(str(manage), run_name="__main__")


def _never_migrated(loader: Any, root: str) -> Iterator[tuple[str, Any]]:
    """Django passes over an app that has no migrations, so a new one would get no tables."""
    own = {
        app.label
        for app in apps.get_app_configs()
        if app.path.startswith(root)
        and not re.search(r"\btest|site-packages", app.path.removeprefix(root))
    }
    lacking = (own & loader.unmigrated_apps) - settings.MIGRATION_MODULES.keys()
    for model in apps.get_models() if own & loader.migrated_apps else ():
        meta = model._meta
        if meta.app_label in lacking and meta.managed and not meta.proxy:
            fields = [(field.name, field) for field in meta.local_fields]
            yield meta.app_label, CreateModel(meta.object_name, fields)


def _missing_operations() -> list[tuple[str, Any]]:
    """Run the project's own command, which may be one that overlooks help texts."""
    command = management.load_command_class(
        management.get_commands()["makemigrations"], "makemigrations"
    )
    changes: dict[str, Any] = {}
    command.write_migration_files = changes.update
    MigrationLoader.check_consistent_history = lambda *_: None  # it would ask the database
    MigrationLoader.detect_conflicts = lambda _: {}
    # Django's own gives up at a new field that has no default.
    makemigrations.NonInteractiveMigrationQuestioner = lambda **_: MigrationQuestioner()
    management.call_command(command, dry_run=True, interactive=False, verbosity=0)
    return [(label, op) for label, files in changes.items() for f in files for op in f.operations]


def _code(operation: Any) -> str:
    try:
        return str(OperationWriter(operation, indentation=0).serialize()[0])
    except ValueError:  # as for a lambda, which `makemigrations` will explain
        return ""


def _finding(kind: str, label: str, subject: str, code: str) -> Finding:
    app = apps.app_configs.get(label)
    file = getattr(app and (app.models_module or app.module), "__file__", None)
    if "site-packages" in (file or "") and (home := settings.MIGRATION_MODULES.get(label)):
        file = getattr(sys.modules.get(home), "__file__", None)  # the project keeps them itself
    return Finding(kind, subject, code, file, label)
