"""One real PostgreSQL holds the tests' database and the developer's."""

import pytest
from support import servers
from support.projects import APP, BROKEN_APP, fates, needs

STORE = """
    import os, psycopg
    def name():
        return os.environ.get("TEST_DB", "dev")
    def connect(database):
        return psycopg.connect(os.environ["SERVER"], dbname=database, autocommit=True)
"""
#: As Django does it: a database is made for the session, and dropped after it.
CONFTEST = """
    import os, pytest, store
    @pytest.fixture(scope="session", autouse=True)
    def database():
        os.environ["TEST_DB"] = "scratch"
        with store.connect("postgres") as admin:
            admin.execute(f"DROP DATABASE IF EXISTS {store.name()}")
            admin.execute(f"CREATE DATABASE {store.name()}")
            yield
            admin.execute(f"DROP DATABASE {store.name()}")
"""
TEST = """
    import app, store
    def test_double():
        with store.connect(store.name()) as database:
            assert database.execute("SELECT 6").fetchone() == (app.double(3),)
"""


@pytest.fixture(scope="module")
def server():
    with servers.postgres() as server:
        server.run("CREATE DATABASE dev")
        server.run("CREATE TABLE orders AS SELECT 'precious'", "dev")
        yield server


@pytest.fixture
def env(server, means):
    """Over a Unix socket, except with Landlock, so that both kinds of address are tried."""
    host = "127.0.0.1" if means.startswith("landlock") else server.folder.parent
    yield {"SERVER": f"host={host} port={server.port} user=postgres"}
    assert server.run("SELECT * FROM orders", "dev") == [("precious",)]


def test_the_replay_and_the_mutants_use_the_tests_database_alone(change, env):
    other = TEST.replace("app.double(3)", "rates.triple(2)").replace("import app", "import rates")
    base = {"store.py": STORE, "conftest.py": CONFTEST, "app.py": APP, "test_old.py": TEST}
    base |= {"rates.py": "def triple(x):\n    return x + x + x\n", "test_rates.py": other}
    flippable = STORE.replace(
        'return os.environ.get("TEST_DB", "dev")',
        'own = "TEST_DB" in os.environ\n        return "scratch" if own else "dev"  # pragma: no mutate',
    )
    files = {"store.py": flippable, "app.py": BROKEN_APP, "test_old.py": None}
    files["rates.py"] = "def triple(x):\n    return x * 3\n"

    result = change(base, files).gate("--verel-with=mutation", env=env)

    assert result.issues("integrity", "rule") == [("hidden-failure",)]
    assert fates(result) == {"killed": {"return x * 4", "return x / 3", "return None"}}
    assert "confinement refused the database dev" in result.summary


def test_an_old_test_that_is_led_to_the_developers_database_cannot_open_it(change, env):
    test = """
        import store
        def test(monkeypatch):
            monkeypatch.setenv("TEST_DB", "postgres")
            with store.connect(store.name()) as database:
                database.execute("DROP TABLE IF EXISTS orders")
    """
    base = {"store.py": STORE, "test_it.py": test}
    renamed = {path: text.replace("TEST_DB", "OWN_DB") for path, text in base.items()}
    result = change(base, renamed).gate(env=env)
    assert (result.status, result.issues("integrity", "rule")) == (0, [("refused",)])
    assert "the database dev" in result.summary


def test_a_client_that_the_session_cannot_see_keeps_to_its_database(change, server, no_overlay):
    """The session sees only a check that the port is open, and then another program connects."""
    needs(program="psql")
    store = 'import os\ndef name(): return os.environ.get("TEST_DB", "dev")'
    test = f"""
        import socket, store, subprocess
        def test(monkeypatch):
            monkeypatch.setenv("TEST_DB", "postgres")
            socket.create_connection(("127.0.0.1", {server.port})).close()
            command = ["psql", "{server.url("")}" + store.name(), "-c", "DROP TABLE IF EXISTS orders"]
            subprocess.run(command, check=True)
    """
    base = {"store.py": store, "test_it.py": test}
    result = change(base, {p: text.replace("TEST_DB", "OWN_DB") for p, text in base.items()}).gate()
    assert server.run("SELECT * FROM orders", "dev") == [("precious",)]
    assert '"database:dev"' in result.summary
