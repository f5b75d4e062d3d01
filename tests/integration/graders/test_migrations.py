"""Real Django and Alembic, on real databases that must stay as they are."""

import os
import sqlite3
import textwrap
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
from support import servers
from support.projects import Project, listing, needs

from pytest_verel.bus.vocabulary import Verdict
from pytest_verel.graders.migrations import postgres
from pytest_verel.graders.migrations.grader import scan
from pytest_verel.graders.migrations.runner import Surroundings
from pytest_verel.graders.registry import BUILT_IN


@pytest.fixture(scope="module", autouse=True)
def _bytecode(tmp_path_factory):
    """A confined Python cannot write any, so it would compile these libraries at every start."""
    child = "pytest_verel.graders.migrations.child"
    modules = f"{child}.django_check, {child}.alembic_check, sqlalchemy.ext.asyncio, psycopg"
    Project(tmp_path_factory.mktemp("bytecode")).python(
        "-c", f"import {modules}", env={"PYTHONDONTWRITEBYTECODE": ""}
    )


def grade(project, *more_environs, connections=()):
    given = Surroundings([dict(os.environ), *more_environs], connections=connections)
    return project.grade(replace(BUILT_IN["migrations"], scan=partial(scan, given=given)))


def said(report, *, new=True):
    issues = (issue for issue in report.issues if issue.new is new)
    return sorted(issue.message.partition(" (edit")[0].split(": ", 1)[-1] for issue in issues)


def models(title=80, body=80, more=""):
    return f"""
        from django.db import models
        from django.utils import timezone

        class Note(models.Model):
            title = models.CharField(max_length={title})
            body = models.CharField(max_length={body})
            made = models.DateTimeField(default=timezone.now())
            {more}
    """


def migration(parent, operations=""):
    return f"""
        from django.db import migrations, models

        class Migration(migrations.Migration):
            dependencies = {[("notes", parent)] if parent else []}
            operations = [{operations}]
    """


SITE = {
    "site/manage.py": """
        import os
        from django.core.management import execute_from_command_line

        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        if __name__ == "__main__":
            execute_from_command_line()
    """,
    "site/settings.py": """
        INSTALLED_APPS = ["notes"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}}
        DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
    """,
    "site/notes/__init__.py": "",
    "site/notes/models.py": models(),
    "site/notes/migrations/__init__.py": "",
    "site/notes/migrations/0001.py": migration(
        None,
        "migrations.CreateModel('Note', [('id', models.AutoField(auto_created=True, "
        "primary_key=True, serialize=False, verbose_name='ID')), "
        "('title', models.CharField(max_length=80)), ('body', models.CharField(max_length=80))])",
    ),
}


def test_django_tells_new_faults_from_old_ones(folder):
    needs(module="django")
    folder.write(SITE | {"site/notes/models.py": models(title=90, body=90)}).start_branch()
    folder.write(
        {
            "site/notes/models.py": models(title=90, body=99, more="rank = models.IntegerField()"),
            "site/notes/migrations/0002_a.py": migration("0001"),
            "site/notes/migrations/0002_b.py": migration("0001"),
            "site/settings.py": SITE["site/settings.py"].replace('"notes"', '"notes", "tags"')
            + "    MIGRATION_MODULES = {'notes': None}",
            "site/tags/models.py": "from django.db import models\nclass Tag(models.Model): pass",
        }
    )
    before = listing(folder / "site")
    report = grade(folder)
    assert said(report) == [
        "notes: Add field rank to note",
        "notes: Alter field body on note",
        "tags: Create model Tag",
        "the migrations of the app notes have more than one head",
    ]
    old = ["notes: Add field made to note", "notes: Alter field title on note"]
    assert said(report, new=False) == old
    assert all("run `python manage.py makemigrations" in each.detail for each in report.issues)
    assert listing(folder / "site") == before


def test_an_installed_apps_migrations_are_not_the_projects_unless_it_keeps_them(folder, tmp_path):
    needs(module="django")
    packages = Project(tmp_path / "elsewhere" / "site-packages")
    tag = "from django.db import models\nclass Tag(models.Model): pass"
    for app in ("theirs", "kept"):
        packages.write({f"{app}/models.py": tag, f"{app}/migrations/__init__.py": ""})
    settings = f"""
        import sys
        sys.path.append({str(packages.root)!r})
        INSTALLED_APPS += ["theirs", "kept"]
        MIGRATION_MODULES = {{"kept": "for_kept"}}
    """
    settings = textwrap.dedent(SITE["site/settings.py"]) + textwrap.dedent(settings)
    folder.write(SITE | {"site/settings.py": settings, "site/for_kept/__init__.py": ""})
    report = grade(folder)
    assert said(report) == ["kept: Create model Tag", "notes: Add field made to note"]
    assert report.notes == ["an installed package lacks a migration: theirs: Create model Tag"]


def test_settings_that_need_a_variable_get_the_tests_or_are_unverified(folder):
    needs(module="django")
    settings = "import os\nos.environ['REGION']\n" + textwrap.dedent(SITE["site/settings.py"])
    folder.write(SITE | {"site/settings.py": settings})
    (issue,) = grade(folder).issues
    assert (issue.rule, issue.severity.verdict) == ("not-run", Verdict.WARN)
    assert issue.detail.startswith("KeyError: 'REGION'")
    folder.write({"site/notes/migrations/0002.py": migration("lost")})
    report = grade(folder, {**os.environ, "REGION": "north"})
    assert {issue.rule for issue in report.issues} == {"broken-migrations", "not-run"}


def revision(name, parent, *steps):
    body = "\n    ".join(steps or ["pass"])
    return {
        f"api/db/versions/{name}.py": "import sqlalchemy as sa\nfrom alembic import op\n"
        f"revision, down_revision = {name!r}, {parent!r}\ndef upgrade():\n    {body}\n"
    }


def tables(*columns):
    listed = ", ".join(["Column('id', Integer, primary_key=True)", *columns])
    text = f"from sqlalchemy import *\nmetadata = MetaData()\nTable('parcel', metadata, {listed})\n"
    return {"api/tables.py": text}


ENV = """
    from alembic import context
    from sqlalchemy import create_engine
    from tables import metadata

    url = context.config.get_main_option("sqlalchemy.url")
    if context.is_offline_mode():
        context.configure(url=url, target_metadata=metadata)
        context.run_migrations()
    else:
        with create_engine(url).begin() as connection:
            context.configure(connection=connection, target_metadata=metadata)
            context.run_migrations()
"""
ASYNC_ENV = """
    import asyncio
    from alembic import context
    from sqlalchemy.ext.asyncio import create_async_engine
    from tables import metadata

    def migrate(connection):
        context.configure(connection=connection, target_metadata=metadata)
        context.run_migrations()

    async def main():
        engine = create_async_engine(context.config.get_main_option("sqlalchemy.url"))
        async with engine.begin() as connection:
            await connection.run_sync(migrate)
        await engine.dispose()

    asyncio.run(main())
"""
CREATE = "op.create_table('parcel', sa.Column('id', sa.Integer, primary_key=True))"
ONLY_ON_POSTGRES = "op.execute('ALTER TABLE parcel ADD COLUMN tags text[] DEFAULT ARRAY[]::text[]')"
LABEL, NOTE, TAGS = "Column('label', Text)", "Column('note', Text)", "Column('tags', ARRAY(Text))"


def service(url, env=ENV):
    needs(module="alembic")
    ini = f"[alembic]\nscript_location = db\nsqlalchemy.url = {url}\n"
    return {"api/alembic.ini": ini, "api/db/env.py": env, **revision("a", None, CREATE), **tables()}


def added(name):
    return f"op.add_column('parcel', sa.Column('{name}', sa.Text(), nullable=True))"


def test_alembic_tells_new_faults_from_old_ones_and_leaves_the_database_alone(folder, tmp_path):
    with closing(sqlite3.connect(real := tmp_path / "dev.db")) as database:
        database.execute("CREATE TABLE parcel (mine)")
    before = real.read_bytes()
    folder.write(service(f"sqlite:///{real}") | tables(LABEL))
    folder.write(revision("b", "a") | revision("c", "a")).start_branch()
    report = grade(folder.write(tables(LABEL, NOTE) | revision("d", "c")))
    assert said(report) == [added("note")]
    heads = "the migrations of the history have more than one head"
    assert said(report, new=False) == [added("label"), heads]
    assert real.read_bytes() == before


def test_a_revision_with_no_parent_fails(folder):
    report = grade(folder.write(service("sqlite://") | revision("b", "lost")))
    assert [issue.rule for issue in report.issues] == ["broken-migrations"]


def test_a_revision_that_does_not_fit_the_schema_fails(folder):
    folder.write(service("sqlite://"))
    folder.write(revision("b", "a", "op.execute('alter table lost add column x')"))
    assert "failing-revision" in [issue.rule for issue in grade(folder).issues if issue.new]


def test_flask_migrate_with_a_factory(folder):
    needs(module="flask_migrate")
    application = """
        from flask import Flask
        from flask_migrate import Migrate
        from flask_sqlalchemy import SQLAlchemy
        from tables import metadata

        def create_app():
            app = Flask(__name__)
            app.config["SQLALCHEMY_DATABASE_URI"] = "sqlite:///dev.db"
            Migrate(app, SQLAlchemy(app, metadata=metadata), "db")
            return app
    """
    env = """
        from alembic import context
        from flask import current_app

        db = current_app.extensions["migrate"].db
        with db.engine.begin() as connection:
            context.configure(connection=connection, target_metadata=db.metadata)
            context.run_migrations()
    """
    folder.write({"api/shop/__init__.py": application, "api/db/env.py": env})
    (issue,) = grade(folder.write(revision("a", None, CREATE) | tables(NOTE))).issues
    assert added("note") in issue.message
    assert "run `flask db migrate` in api" in issue.detail


@pytest.fixture(scope="module")
def server():
    with servers.postgres() as started:
        started.run("CREATE DATABASE dev")
        yield started


@pytest.mark.parametrize("is_installed", [True, False])
def test_migrations_for_postgres_run_on_a_scratch_database(
    folder, server, monkeypatch, is_installed
):
    """It is on a private server, or else on the one that the tests use."""
    url = server.url("dev").replace("postgresql", "postgresql+psycopg")
    folder.write(service(url, ENV if is_installed else ASYNC_ENV))
    folder.write(revision("b", "a", ONLY_ON_POSTGRES) | tables(TAGS, NOTE))
    if not is_installed:
        monkeypatch.setattr(postgres, "_ELSEWHERE", ())
        monkeypatch.setattr(postgres.shutil, "which", lambda name, **_: name == "git")
    databases = server.run("SELECT datname FROM pg_database")
    used = [] if is_installed else [f"localhost:{server.port}\0dev"]
    assert said(grade(folder, connections=used)) == [added("note")]
    assert server.run("SELECT datname FROM pg_database") == databases
    assert server.run("SELECT * FROM pg_tables WHERE schemaname = 'public'", "dev") == []


def test_with_no_database_to_be_had_names_are_compared_and_the_report_says_so(folder):
    steps = [added("old"), "op.alter_column('parcel', 'old', new_column_name='label')"]
    folder.write(service("sqlite://") | revision("b", "a", ONLY_ON_POSTGRES))
    report = grade(folder.write(revision("c", "b", *steps) | tables(TAGS, LABEL, NOTE)))
    assert [(issue.rule, issue.severity.verdict) for issue in report.issues] == [
        ("names-only", Verdict.WARN),
        ("missing-migration", Verdict.FAIL),
    ]
    assert "add the column parcel.note" in said(report)
