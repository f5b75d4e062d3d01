"""What the author of a check is shown, and which fixtures the check then gets."""

import pytest

from pytest_verel.graders.claims.fixtures import Fixtures, Place
from pytest_verel.graders.claims.signatures import outline
from pytest_verel.graders.claims.usage import uses_in

FIXTURE = "@pytest.fixture\ndef {}():\n    assert total(1) == 77\n    return 5\n"


@pytest.mark.parametrize(
    ("test", "shown"),
    [
        ("def t(): assert total({'qty': 2}) == 10", "total({'qty': int})"),
        ("L = {'qty': 2}\ndef t(): assert 10 == total(L)", "total({'qty': int})"),
        ("def t():\n with raises(KeyError): total('de')", "total('de')"),
        ("def t(): assert total() == {'tier': 'gold'}", "total()  # like {'tier': str}"),
        ("def t(): assert total() == {'tier': Tier.GOLD}", "total()  # like {'tier': ...}"),
        ("def t(c): assert c.get(f'/a/{n}').status_code == 403", "c.get('/a/{}').status_code"),
        (
            "@mark.parametrize('a, b', [({'qty': 2}, 10)])\ndef t(a, b): assert total(a) == b",
            "total({'qty': int})",
        ),
    ],
)
def test_a_test_shows_its_inputs_and_never_what_it_expects(test, shown):
    assert [*uses_in(test, {"total"}, is_test=True)] == [shown]


def test_a_caller_shows_only_keys():
    caller = "def pay(n): return total(n) + total({'qty': n * 3, 'tier': 'gold'})['net']"
    shown = ["total({'qty': ..., 'tier': str})['net']"]
    assert [*uses_in(caller, {"total"}, is_test=False)] == shown


def test_routes_options_and_fields_are_named_without_their_values():
    stub = outline(
        "@app.post('/a', status_code=201)\n"
        "@login_required(login_url='/Secret')\n"
        "@click.option('--tip', default=15, help='Secret')\n"
        "def pay(tip): parser.add_argument('--fee', default=99)\n"
        "class Order(Model): note = models.CharField(max_length=80)\n"
        "urlpatterns = [path('b/', views.pay)]"
    )
    names = ("post('/a')", "option('--tip')", "('--fee')", "CharField(...)", "('b/', views.pay)")
    assert [name for name in (*names, "@login_required") if name not in stub] == []
    assert [value for value in ("201", "15", "Secret", "99", "80") if value in stub] == []


def test_a_check_stands_where_its_fixtures_are():
    fixtures = Fixtures(
        {
            "tests/conftest.py": FIXTURE.format("db"),
            "tests/web/conftest.py": FIXTURE.format("client"),
            "tests/test_cart.py": FIXTURE.format("cart") + FIXTURE.format("expected_sum"),
        }
    )
    assert fixtures.place_for("def test(): ...") == Place("tests/conftest.py", [])
    assert fixtures.place_for("def test(db, client): ...") == Place("tests/web/conftest.py", [])
    assert fixtures.place_for("def test(db, cart): ...").path == "tests/test_cart.py"
    shown = "\n".join(code for _, code in fixtures.listings())
    assert ("return 5" in shown, "77" in shown, "expected_sum" in shown) == (True, False, False)
