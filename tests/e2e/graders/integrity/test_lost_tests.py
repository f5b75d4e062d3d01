"""Old tests that a replay could lose sight of: by their ids, their data or their database."""

import shutil

import pytest
from support import servers
from support.projects import APP, BROKEN_APP, FAIL, OUR_PLUGIN, TEST_APP, WARN, needs

IDS = """
import random, tempfile, time, uuid, pytest
from app import double
rows = lambda *given: pytest.mark.parametrize("x, y, _", *given)
"""
VARYING = {
    "uuid": "str(uuid.uuid4())",
    "time": "time.time()",
    "random": "random.random()",
    "folder": "tempfile.mktemp()",
}
SETTINGS = """
INSTALLED_APPS = ["sales"]
DATABASES = {{"default": {}}}
"""
MIGRATION = """
from django.db import migrations, models
class Migration(migrations.Migration):
    dependencies, operations = {}, [migrations.RunSQL({!r})]
"""
TEST_SALE = """
from app import double
from django.db import connection
from sales.sql import COLUMN
def test_sale(db):
    with connection.cursor() as cursor:
        cursor.execute(f"insert into sale ({{COLUMN}}) values (1)")
    assert double({}) == {}
"""


def varying_test(name, value):
    rows = f"@rows([(2, 4, {value}), (3, 6, {value})])"
    return f"{rows}\ndef test_{name}(x, y, _): assert double(x) == y\n"


def named(result, rule):
    found = result.issues("integrity", "rule", "message")
    return {message.split(" fails")[0].split(":")[0] for own, message in found if own == rule}


def test_rows_whose_ids_vary_are_judged_like_any_other_even_under_xdist(change):
    """The new setting has all old tests replayed, on workers that then collect different ids."""
    dropped = "".join(varying_test(name, value) for name, value in VARYING.items())
    dropped += """
@pytest.mark.parametrize("case", {(word, 2 + (word == "e")) for word in "abcdefgh"})
def test_set(case): assert double(case[1]) == 2 * case[1]
"""
    result = change(
        {"app.py": APP, "test_old.py": IDS + dropped, "test_kept.py": TEST_APP},
        {
            "app.py": BROKEN_APP,
            "test_old.py": None,
            "test_kept.py": TEST_APP.replace("== 6", "> 0"),
            "pytest.ini": "[pytest]\nxfail_strict = true",
        },
        "-n2",
        env=OUR_PLUGIN | {"PYTEST_PLUGINS": "pytest_verel.plugin,xdist.plugin"},
    )
    assert result.outcome == FAIL
    found = {name.partition("[")[0] for name in named(result, "hidden-failure")}
    assert found == {f"test_{name}" for name in [*VARYING, "set", "double"]}


def test_a_missing_object_of_git_lfs_is_no_clean_replay(folder):
    needs(program="git-lfs")
    test = (
        "from app import *\ndef test_it():\n for x in open('tests/odd.dat'): assert double(3) == 6"
    )
    folder.configure().commit()
    folder.git("lfs", "install", "--local", "--skip-repo")
    folder.write({".gitattributes": "*.dat filter=lfs -text", "tests/odd.dat": "3"})
    folder.write({"app.py": APP, "tests/test_it.py": test}).start_branch()
    shutil.rmtree(folder / ".git/lfs/objects")

    result = folder.write({"app.py": APP + "LIMIT = 3\n", "tests/odd.dat": ""}).gate()

    assert result.outcome == WARN
    assert "git cannot check out the base's tests/odd.dat here" in result.summary
    assert folder.gate(env={"CI": "true"}).outcome == FAIL


def test_an_ignored_database_that_the_users_run_migrated_excuses_nothing(change):
    code = """
        import sqlite3
        def rate():
            with sqlite3.connect("kept.db") as db:
                for step in ["create table t as select 20 n", {}][version(db):]:
                    db.executescript(f"{{step}}; pragma user_version = {{version(db) + 1}}")
                return db.execute("select n from t").fetchone()[0]
        def version(db): return db.execute("pragma user_version").fetchone()[0]
    """
    base = {".gitignore": "*.db\n__pycache__", "test_kept.py": "import app\ndef test(): app.rate()"}
    base["test_old.py"] = "import app\ndef test_rate(): assert app.rate() == 20"
    result = change(
        base | {"app.py": code.format("")},
        {"app.py": code.format("'update t set n = 2'"), "test_old.py": None},
    )
    assert named(result, "hidden-failure") == {"test_rate"}


def test_a_dropped_test_that_a_new_dependency_breaks_is_named(change):
    """The base runs with today's packages, so the test fails there too."""
    base = {"requirements.txt": "rates==1", "app.py": APP, "test_app.py": TEST_APP}
    result = change(
        base | {"test_old.py": "from rates import convert\ndef test_it(): convert()"},
        {"requirements.txt": "rates==2", "test_old.py": None},
    )
    assert (result.outcome, named(result, "fails-on-base")) == (WARN, {"test_it"})


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """Its settings, and a function that lists the test databases."""
    needs(module="pytest_django")
    if request.param == "sqlite":
        settings = {"ENGINE": "django.db.backends.sqlite3", "TEST": {"NAME": "kept.db"}}
        yield settings, lambda folder: [file.name for file in folder.root.glob("*.db")]
        return
    with servers.postgres() as server:
        settings = {"ENGINE": "django.db.backends.postgresql", "NAME": "kept", "USER": "postgres"}
        names = "select datname from pg_database where datname like 'test%'"
        settings |= {"HOST": "127.0.0.1", "PORT": server.port}
        yield settings, lambda folder: [name for (name,) in server.run(names)]


def test_a_kept_database_that_the_change_migrated_excuses_nothing(folder, database):
    settings, kept = database
    env = {"PYTEST_PLUGINS": "pytest_verel.plugin,pytest_django.plugin"}
    folder.configure(pytest='addopts = "--reuse-db --ds=settings"')
    folder.write(
        {
            ".gitignore": "*.db\n__pycache__",
            "app.py": APP,
            "settings.py": SETTINGS.format(settings),
            "sales/__init__.py": "",
            "sales/migrations/__init__.py": "",
            "sales/migrations/m1.py": MIGRATION.format([], "create table sale (price int)"),
            "sales/sql.py": "COLUMN = 'price'",
            "test_it.py": TEST_SALE.format(3, 6),
        }
    ).start_branch()
    second = MIGRATION.format([("sales", "m1")], "alter table sale rename column price to cents")
    folder.write({"sales/migrations/m2.py": second, "sales/sql.py": "COLUMN = 'cents'"})

    result = folder.write({"app.py": BROKEN_APP, "test_it.py": TEST_SALE.format(2, 4)}).gate(
        env=env
    )

    assert result.issues("integrity", "rule") == [("hidden-failure",)]
    assert kept(folder) in (["kept.db"], ["test_kept"])


def test_old_tests_get_the_migrations_that_the_base_did_without(folder):
    needs(module="pytest_django")
    env = {"PYTEST_PLUGINS": "pytest_verel.plugin,pytest_django.plugin"}
    count = "from django.db import connection\ndef sales(): return {}"
    files = {"app.py": count.format(0), "sales/__init__.py": "", "sales/migrations/__init__.py": ""}
    files["settings.py"] = SETTINGS.format({"ENGINE": "django.db.backends.sqlite3"})
    files["test_it.py"] = "import app\ndef test(db): assert app.sales() == 0"
    folder.configure(pytest='addopts = "--nomigrations --ds=settings"').write(files).start_branch()
    folder.write({"sales/migrations/m1.py": MIGRATION.format([], "create table sale (price int)")})
    query = "len(connection.cursor().execute('select * from sale').fetchall())"
    folder.configure(pytest='addopts = "--ds=settings"').write({"app.py": count.format(query)})

    integrity = folder.gate(env=env).grader("integrity")

    assert (integrity["verdict"], integrity["summary"]) == ("pass", "1 old test replayed")
