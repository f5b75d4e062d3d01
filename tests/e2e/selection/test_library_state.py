"""What a library keeps from one test for the next. In each case, the change breaks `test_b`."""

import pytest
from support.projects import needs
from support.selection import edit, failed, ran, recorded, select

SERVICE = """
    from fastapi import Depends, FastAPI, Request
    from fastapi.testclient import TestClient
    class Stamp:
        def __init__(self, app): self.app, self.mark = app, "old"
        async def __call__(self, scope, *rest): await self.app(scope | {"mark": self.mark}, *rest)
    service = FastAPI()
    service.add_middleware(Stamp)
    def source(): return ""
    @service.get("/")
    def home(request: Request, more=Depends(source)):
        return request["mark"] + more
    def get(): return TestClient(service).get("/").json()
    def log_in(): service.dependency_overrides[source] = lambda: "er"
"""
DATABASE = """
    from sqlalchemy import String, TypeDecorator, create_engine, func, literal, select
    class Lower(TypeDecorator):
        impl, cache_ok = String, True
        def bind_expression(self, value): return func.lower(value)
    engine = create_engine("sqlite://")
    def get():
        with engine.connect() as connection: return connection.scalar(select(literal("Old", Lower)))
"""
LISTENER = """
    from sqlalchemy import create_engine, event, text
    engine = create_engine("sqlite://")
    @event.listens_for(engine, "connect")
    def prepare(connection, record): connection.execute("create view v as select " + repr("old"))
    def get():
        with engine.connect() as connection: return connection.scalar(text("select * from v"))
"""
VALIDATOR = """
    from django.conf import settings
    settings.configure(AUTH_PASSWORD_VALIDATORS=[{"NAME": "app.Validator"}])
    from django.contrib.auth.password_validation import password_validators_help_texts
    def word(): return "old"
    class Validator:
        def __init__(self): self.text = word()
        def get_help_text(self): return self.text
    def get(): return password_validators_help_texts()[0]
"""
CACHE = """
    from django.conf import settings
    settings.configure()
    from django.core.cache import cache
    from django.dispatch import Signal
    asked = Signal()
    def get(word="old"): return cache.get_or_set("key", word)
    def ask(): return "old" + "".join(answer for _, answer in asked.send(None))
"""
LOGGER = """
    import logging
    def name(): return "old"
    def get():
        if not (logger := logging.getLogger("app")).handlers:
            logger.addHandler(handler := logging.NullHandler())
            handler.name = name()
        return logger.handlers[0].name
"""
POOL = """
    import concurrent.futures, threading
    own = threading.local()
    def start(): own.word = "old"
    pool = concurrent.futures.ThreadPoolExecutor(1, initializer=start)
    def get(): return pool.submit(lambda: own.word).result()
"""
OLD_TO_NEW = {"app.py": ('"old"', '"new"')}
RECEIVER = """
    import app, django.dispatch
    @django.dispatch.receiver(app.asked)
    def latest(**given): return "er"
    def test_z(): ...
"""
#: The library, the module, what `test_a` does first, and the change.
CASES = {
    "middleware": ("fastapi", SERVICE, "app.get()", OLD_TO_NEW),
    "override that is left": (
        "fastapi",
        SERVICE,
        "pass",
        {
            "tests/test_a.py": (
                "pass",
                "app.service.dependency_overrides[app.source] = lambda: 'er'",
            )
        },
    ),
    "override that a helper leaves in a new table": (
        "fastapi",
        SERVICE,
        "app.service.dependency_overrides = {}; pass",
        {"tests/test_a.py": ("pass", "app.log_in()")},
    ),
    "entry that is overwritten": (
        "django",
        CACHE,
        "app.get(); pass",
        {"tests/test_a.py": ("pass", "app.cache.set('key', 'new')")},
    ),
    "compiled statement": ("sqlalchemy", DATABASE, "app.get()", {"app.py": (".lower", ".upper")}),
    "entry that is left": (
        "django",
        CACHE,
        "pass",
        {"tests/test_a.py": ("pass", "app.get('new')")},
    ),
    "listener of a connection": ("sqlalchemy", LISTENER, "app.get()", OLD_TO_NEW),
    "object made from a setting": ("django", VALIDATOR, "app.get()", OLD_TO_NEW),
    "logger": ("logging", LOGGER, "app.get()", OLD_TO_NEW),
    "initializer of a pool": ("threading", POOL, "app.get()", OLD_TO_NEW),
}


def project_with(folder, app, first, check="app.get() == 'old'"):
    tests = {
        "tests/test_a.py": f"def test_a(): {first}",
        "tests/test_b.py": f"def test_b(): assert {check}",
    }
    return recorded(folder, {"app.py": app} | {p: f"import app\n{t}" for p, t in tests.items()})


@pytest.mark.parametrize("name", CASES)
def test_the_later_test_runs(folder, name):
    library, app, first, change = CASES[name]
    needs(module=library)
    result = select(edit(project_with(folder, app, first), change))
    assert failed(result) == {"test_b"}, result.output


def test_an_object_that_django_makes_while_a_file_is_collected(folder):
    needs(module="django")
    storage = """
        from django.conf import settings
        settings.configure(STORAGES={"default": {"BACKEND": "store.Store"}})
        from django.core.files.storage import default_storage
    """
    test = "from app import default_storage as it\ndef test_{}(): assert it.word == 'old'"
    files = {f"tests/test_{name}.py": test.format(name) for name in "ab"}
    store = "class Store:\n def __init__(self): self.word = 'old'"
    project = recorded(folder, {"app.py": storage, "store.py": store, **files})

    assert failed(select(edit(project, {"store.py": ("old", "new")}))) == {"test_a", "test_b"}


def test_a_receiver_in_a_new_test_file_reaches_all_tests(folder):
    needs(module="django")
    project = project_with(folder, CACHE, "pass", "app.ask() == 'old'")
    assert failed(select(project.write({"tests/test_z.py": RECEIVER}))) == {"test_b"}


def test_one_that_was_served_an_entry_runs_after_the_test_that_left_it(folder):
    needs(module="django")
    project = project_with(folder, CACHE, "app.get()", "app.cache.get('key') == 'old'")
    result = select(edit(project, {"tests/test_b.py": ("==", ">=")}))
    assert ran(result) == {"test_a": "passed", "test_b": "passed"}


def test_a_fixture_that_never_clears_its_override_ties_no_tests_together(folder):
    needs(module="fastapi")
    files = {
        "app.py": SERVICE,
        "conftest.py": "import app, pytest\n@pytest.fixture\ndef user(): app.log_in()",
    }
    test = "import app\ndef test_{}(user): assert app.get() == 'older'"
    project = recorded(folder, files | {f"tests/test_{n}.py": test.format(n) for n in "bc"})

    result = select(project.write({"tests/test_a.py": test.format("a")}))

    assert ran(result) == {"test_a": "passed"}


def test_settings_that_are_overridden_for_a_while_are_not_left_changed(folder):
    needs(module="django")
    app = """
        from django.conf import settings
        settings.configure(SIZES={"s": 1})
        settings.SIZES
        def name(): return "old"
    """
    test = "from app import name, settings\nfrom django.test import override_settings\n"
    test += "@override_settings(DEBUG=True)\ndef test_{}(): assert {}"
    checks = {"a": "not settings.ADMINS", "b": "name()"}
    files = {f"tests/test_{n}.py": test.format(n, check) for n, check in checks.items()}

    result = select(edit(recorded(folder, {"app.py": app, **files}), OLD_TO_NEW))

    assert ran(result) == {"test_b": "passed"}


def test_a_stub_in_a_test_file_affects_only_that_file(folder):
    needs(module="httpx")
    stub = "import httpx\nclass Stub(httpx.BaseTransport): n = 1\ndef test_a(): assert Stub.n"
    project = edit(recorded(folder, {"tests/test_a.py": stub}), {"tests/test_a.py": ("1", "2")})
    assert ran(select(project)) == {"test_a": "passed"}


def test_a_warning_of_sqlalchemy_still_points_at_the_projects_code(folder):
    needs(module="sqlalchemy")
    product = "*[select(literal(1)).subquery() for _ in 'ab']"  # which it warns of as it compiles
    app = DATABASE.replace('literal("Old", Lower)', product)
    check = "app.get() and recwarn.pop().filename == app.__file__"
    test = f"import app\ndef test_b(recwarn): assert {check}"
    assert ran(select(recorded(folder, {"app.py": app, "tests/test_b.py": test}))) == {}
