"""On a FastAPI project, an edit inside one endpoint runs only the tests that call it."""

from support.projects import needs
from support.selection import edit, ran, recorded, select

SERVICE = {
    "main.py": """
        from fastapi import FastAPI
        app = FastAPI()
        @app.get("/one")
        def one(): return 1
        @app.get("/two")
        async def two(): return 2
    """,
    "tests/test_main.py": """
        from fastapi.testclient import TestClient
        from main import app
        def test_one(): assert TestClient(app).get("/one").json() == 1
        def test_two(): assert TestClient(app).get("/two").json() == 2
    """,
}


def test_an_edit_inside_an_endpoint(folder):
    needs(module="fastapi")
    project = edit(recorded(folder, SERVICE), {"main.py": ("return 1", "return 3")})
    assert ran(select(project)) == {"test_one": "failed"}


def test_a_cookie_that_a_shared_client_keeps_from_another_test(folder):
    needs(module="fastapi")
    files = {
        "main.py": """
            from fastapi import FastAPI, Request, Response
            app = FastAPI()
            @app.post("/login")
            def login(response: Response): response.set_cookie("user", "ann")
            @app.get("/me")
            def me(request: Request): return request.cookies.get("user")
        """,
        "tests/test_main.py": """
            from fastapi.testclient import TestClient
            from main import app
            client = TestClient(app)
            def test_login(): assert client.post("/login").is_success
            def test_me(): assert client.get("/me").json() == "ann"
        """,
    }
    project = edit(recorded(folder, files), {"main.py": ('"ann"', '"bob"')})
    assert ran(select(project)) == {"test_login": "passed", "test_me": "failed"}
