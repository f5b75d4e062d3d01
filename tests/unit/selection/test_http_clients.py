"""Each kind of HTTP client is known, and shows a new cookie."""

import pytest
from support.projects import needs

from pytest_verel.tracing.http_clients import client_state


@pytest.mark.parametrize(
    ("module", "make", "log_in"),
    [
        ("httpx", lambda m: m.AsyncClient(), lambda c: c.cookies.set("user", "ann")),
        ("httpx", lambda m: m.Client(), lambda c: c.headers.update({"Authorization": "ann"})),
        ("requests", lambda m: m.Session(), lambda c: c.cookies.set("user", "ann")),
        ("werkzeug", lambda m: m.Client(print), lambda c: c.set_cookie("user", "ann")),
    ],
)
def test_a_login_changes_its_state(module, make, log_in):
    needs(module=module)
    state = client_state(client := make(__import__(module)))
    before = state()
    assert state() == before

    log_in(client)

    assert state() != before
