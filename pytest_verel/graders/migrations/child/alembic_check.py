"""Do as `alembic heads`, `alembic upgrade heads` and `alembic check`, on a scratch database."""

import os
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from alembic import command
from alembic.autogenerate import RevisionContext
from alembic.autogenerate.api import AutogenContext
from alembic.autogenerate.render import render_op_text
from alembic.config import Config
from alembic.runtime.environment import EnvironmentContext
from alembic.script import ScriptDirectory
from alembic.script.revision import RevisionError

from pytest_verel.messages.text import clip

from .messages import BRANCH, BROKEN, DRIFT, HEADS, Finding, Request
from .names_only import compare_names
from .scratch_databases import ScratchDatabases

_NEW_REVISION = {"head": "head", "autogenerate": True, "sql": False, "splice": False}
_NEW_REVISION |= dict.fromkeys(["message", "branch_label", "version_path", "rev_id", "depends_on"])


def check(request: Request, folder: Path, report: Callable[[Finding], None]) -> None:
    with ExitStack() as stack:
        databases = stack.enter_context(ScratchDatabases(folder, request.server, report))
        config = _config(request)
        try:
            for finding in _heads(ScriptDirectory.from_config(config)):
                report(finding)
        except (KeyError, RevisionError) as error:
            report(Finding(BROKEN, f"a revision's parent is missing or circular: {error}"))
            return
        if request.target.kind == "flask":
            config = _flask_config(request, stack)
        if request.names_only:
            findings = compare_names(config)
        else:
            command.upgrade(config, "heads")
            databases.forget_connections()
            findings = _drift(config)
        for finding in findings:
            report(finding)


def _config(request: Request) -> Any:
    target, root = request.target, Path(request.root)
    toml = {"toml_file": str(root / target.toml)} if target.toml else {}
    ini = target.ini and str(root / target.ini)
    config = Config(ini, ini_section=target.section, cmd_opts=Namespace(x=None), **toml)
    if not (target.toml or config.get_main_option("script_location")):
        config.set_main_option("script_location", str((root / target.entry).parent))
    return config


def _flask_config(request: Request, stack: ExitStack) -> Any:
    """Enter the application, as `flask db` does."""
    from flask.cli import NoAppException, ScriptInfo, load_dotenv

    load_dotenv()
    files = [str(Path(request.root, path)) for path in request.target.applications]
    for name in [os.environ.get("FLASK_APP"), *files]:
        try:
            application = ScriptInfo(name).load_app()
        except NoAppException:
            continue
        if extension := application.extensions.get("migrate"):
            stack.enter_context(application.app_context())
            return extension.migrate.get_config(Path(request.root, request.target.entry).parent)
    raise LookupError("no Flask application with Flask-Migrate was found: set FLASK_APP")


def _heads(scripts: Any) -> Iterator[Finding]:
    """Heads with different labels are meant to stay apart."""
    by_labels = defaultdict(list)
    for head in sorted(scripts.get_heads()):
        by_labels[", ".join(sorted(scripts.get_revision(head).branch_labels))].append(head)
    for labels, heads in by_labels.items():
        subject = f"the branch {labels}" if labels else "the history"
        yield from (Finding(HEADS, subject, ", ".join(heads)) for _ in heads[1:])
        if labels and len(by_labels) > 1:
            yield Finding(BRANCH, subject)


def _drift(config: Any) -> list[Finding]:
    scripts = ScriptDirectory.from_config(config)
    revision = RevisionContext(config, scripts, _NEW_REVISION)
    findings = []

    def compare(current: Any, context: Any) -> list[Any]:
        revision.run_autogenerate(current, context)
        # The project's `process_revision_directives` has had its say, and may have left none.
        for script in revision.generated_revisions[-1:]:
            for operation in _flat(script.upgrade_ops_list[-1]):
                code = " ".join(render_op_text(AutogenContext(context), operation).split())
                findings.append(Finding(DRIFT, clip(code, 80), code))
        return []

    options = {"template_args": revision.template_args, "revision_context": revision}
    with EnvironmentContext(config, scripts, fn=compare, **options):
        scripts.run_env()
    return findings


def _flat(operation: Any) -> Iterator[Any]:
    if not hasattr(operation, "ops"):
        yield operation
    for inner in getattr(operation, "ops", ()):
        yield from _flat(inner)
