"""The `migrations` grader."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.unverified import NOT_RUN, unverified
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.execution.allowances import Allowances
from pytest_verel.graders.context import GraderContext, SessionContext
from pytest_verel.graders.dependencies.pins import holds_pins
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.migrations.child.messages import (
    BRANCH,
    BROKEN,
    CRASH,
    DRIFT,
    HEADS,
    Finding,
    Target,
)
from pytest_verel.graders.migrations.discover import targets
from pytest_verel.graders.migrations.runner import Answer, Runner, Surroundings
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip, some_of
from pytest_verel.system.environment_digest import tool_environment
from pytest_verel.system.paths import is_shipped, is_source, is_test, lies_in, relative

_SETTINGS, _CONFIGURATION = "DJANGO_SETTINGS_MODULE", "DJANGO_CONFIGURATION"
#: For each kind of target: its name, and the commands that write a migration and join two heads.
_WORDS = {
    "django": ("Django", "{django} makemigrations {app}", "{django} makemigrations --merge"),
    "alembic": ("Alembic", "alembic revision --autogenerate", "alembic merge heads"),
    "flask": ("Flask-Migrate", "flask db migrate", "flask db merge heads"),
}


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    assert context.session
    session = context.session
    # It has a copy and a database of its own, unless it must borrow the tests' server.
    return {
        "scan": partial(_scan_if_needed, context, session),
        "starts_early": lambda wait: not session.run.seen["connections"],
    }


def _scan_if_needed(context: GraderContext, session: SessionContext, workspace: Workspace) -> Scan:
    change, folder = session.change, context.checkout.folder
    gates_debt = session.declared.debt_gates or session.pytest.options["verel_all"]
    if change.base.commit and not (
        gates_debt or any(map(_may_matter, change.files | change.others))
    ):
        return Scan([], (), (), summary="the change cannot affect a model")
    own = tool_environment(context.environ, folder)
    of_the_tests = tool_environment({**own, **_tests_environ(session)}, folder)
    given = Surroundings(
        [own] if of_the_tests == own else [own, of_the_tests],
        context.import_roots,
        Allowances.in_tables(context.tables, folder),
        session.run.seen["connections"],
    )
    return scan(workspace, given)


def scan(workspace: Workspace, given: Surroundings) -> Scan:
    if not (found := targets(workspace, has_django_settings=_SETTINGS in given.environs[-1])):
        return Scan([], (), (), summary="the project has no Django or Alembic migrations")
    runner, issues, undone, notes = Runner(workspace, given), list[Issue](), [], list[str]()
    for target in found:
        answer = runner.ask(target)
        own = [each for each in answer.findings if not _is_a_librarys(each, workspace.files)]
        issues += _issues(target, own, runner.root)
        notes += (
            f"an installed package lacks a migration: {each.subject}"
            for each in answer.findings
            if each not in own
        )
        if answer.trouble is None:
            continue
        # Another service of the repository may well need other packages than these.
        is_touched = any(lies_in(path, target.folder) for path in workspace.changed_inputs)
        if is_touched or len(found) == 1:
            undone.append(_undone(target, answer))
        else:
            notes.append(_undone(target, answer).message)
    scanned = {target.entry for target in found if target.entry}
    summary = some_of({_WORDS[target.kind][0] for target in found})
    return Scan(
        issues, scanned, scanned, Suite(tool="migrations"), notes, summary, never_debt=undone
    )


def _tests_environ(session: SessionContext) -> Mapping[str, str]:
    """Return the variables with which the tests ran. A conftest may have set some."""
    pytest = session.pytest
    django = {_SETTINGS: pytest.options.get("ds"), _CONFIGURATION: pytest.options.get("dc")}
    given = {name: v or os.environ.get(name) or pytest.ini(name) for name, v in django.items()}
    left = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return left | {name: value for name, value in given.items() if value}


def _may_matter(path: str) -> bool:
    is_code = is_source(path) and (is_shipped(path) or not is_test(path))
    return is_code or holds_pins(path) or path.endswith((".ini", ".sql"))


def _is_a_librarys(finding: Finding, files: Iterable[str]) -> bool:
    """Whether the migration belongs in an installed package, where nobody could commit it."""
    _, installed, module = Path(finding.file or "").as_posix().rpartition("/site-packages/")
    is_installed_drift = finding.kind == DRIFT and bool(installed)
    # After a plain `pip install .`, the project's own apps lie there too.
    return is_installed_drift and not any(f"/{path}".endswith(f"/{module}") for path in files)


def _issues(target: Target, findings: Iterable[Finding], root: Path) -> Iterator[Issue]:
    django = "python manage.py" if target.entry else "django-admin"
    where = "" if target.folder == "." else f" in {target.folder}"
    for finding in findings:
        name, write, join = (t.format(django=django, app=finding.app) for t in _WORDS[target.kind])
        subject, code = finding.subject.replace(f"{root}{os.sep}", ""), clip(finding.code, 600)
        words = {
            # With the digest, an old drift or a waiver does not cover a further edit of the field.
            DRIFT: (
                f"a migration is missing: {subject} (edit {digest(finding.code)[:6]})",
                f"{code}\nrun `{write}`{where}, and commit what it writes",
            ),
            HEADS: (
                f"the migrations of {subject} have more than one head",
                f"the heads are {code}\nput yours after the other, or run `{join}`{where}",
            ),
            BRANCH: (f"{subject} has a head of its own", "`upgrade head` must be `upgrade heads`"),
            CRASH: (f"this revision fails on a new database: {clip(subject, 200)}", ""),
            BROKEN: (f"{name} cannot load the migrations: {clip(subject, 200)}", ""),
        }
        if finding.kind in words:
            path = finding.file and relative(Path(finding.file), root)
            yield Issue(
                kind=IssueKind.LINT,
                rule=finding.kind,
                severity=Severity.WARNING if finding.kind == BRANCH else Severity.ERROR,
                message=words[finding.kind][0],
                detail=words[finding.kind][1].strip() or None,
                path=path if path and "site-packages" not in path else target.entry or None,
            )


def _undone(target: Target, answer: Answer) -> Issue:
    about = target.entry or "the project"
    if answer.has_names:
        message = f"for {about}, only the names of tables and columns were compared"
        return unverified("names-only", message, f"the migrations did not run: {answer.trouble}")
    detail = f'{answer.trouble}\nmend that, or add `skip = ["migrations"]` to [tool.verel]'
    return unverified(NOT_RUN, f"for {about}, the models were not checked", detail)
