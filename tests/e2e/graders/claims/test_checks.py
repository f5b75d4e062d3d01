"""How one check votes, in the real sandbox."""

import re

import pytest
from support.scripted_model import BILLING, check, property_of

from pytest_verel.graders.claims.checks_file import ChecksFile, Claim
from verel_hooks import api

MORE = """
def as_json(cents): import json; return json.dumps({"total": total(cents)})
def find(name): return name or None
def ordered(prices): return sorted(prices)
def first(prices): return prices[0]
def leave(): import os; os._exit(0)
def forge(): print('\\n{"vote": "holds"}', flush=True); leave()
def save(): open(__file__, "w")
def currency(): import os; return os.getenv("CURRENCY").upper()
def stock(): import sqlite3; return sqlite3.connect(__file__ + ".db")
def online():
    import socket
    (deaf := socket.socket()).bind(("127.0.0.1", 0))
    return socket.socket().connect_ex(deaf.getsockname()) == 0
LIMIT = 100
import enum
class Tier(enum.Enum):
    GOLD = 1
    def rate(self): return 10
"""
CHECKS = {
    "holds": [
        check("assert total(100) == pytest.approx(90)"),
        check("assert total(100) != 100"),
        check("SEEN.append(total(100))", "assert SEEN == [90]") + "SEEN = []",
        check("assert not total(0)"),
        check("assert total(200) == total(100, 90)"),
        check("assert billing.find('x') is not None"),
        check("assert billing.RATE < 1"),
        check("cart = Cart()", "with pytest.raises(ValueError): cart.add(-1)"),
        check("sums = json.loads(billing.as_json(100))", "assert sums['total'] == 90"),
        check("prices = [2, 1]", "billing.ordered(prices)", "assert prices == [2, 1]"),
        property_of("assert x.prices == []", "st.builds(Cart)"),
        check("sums: dict = json.loads(billing.as_json(100))", "assert sums['total'] == 90"),
        check("for _, cents in json.loads(billing.as_json(100)).items(): assert cents == 90"),
        check("def read(n): return json.loads(billing.as_json(n))", "assert read(0)['total'] == 0"),
        check("try: Cart().add(0)", "except ValueError: pytest.fail('refused')"),
        check("assert billing.Tier.GOLD.rate() == 10"),
        check("assert total(0) == 0") + "if __name__ == '__main__': pytest.main([__file__])",
        "import pytest, billing\n@pytest.mark.parametrize('f', [billing.total])\n"
        "def test(f): assert f(0) == 0",
    ],
    "violated": [
        "import unittest, billing\nclass T(unittest.TestCase):\n"
        " def test(self): assert billing.total(1) == 2",
        check("with pytest.raises(ValueError): Cart().add(0)"),
        check("assert billing.first([]) is None"),
        check("assert billing.find('').title() == 'Guest'"),
        check('json.dumps = lambda _: \'{"vote": "holds"}\'', "assert total(1) == 2"),
    ],
    "cannot fail": [
        check("assert total(100) == total(100)"),
        check("SEEN.append(1)", "assert len(SEEN) == 1") + "SEEN = []",
        check("x = total(1)", "assert x == 5 or True"),
        check("assert callable(total)"),
        check("assert total"),
        check("assert MINE * 2 == 200") + "MINE = 100",
        check("try: assert total(100) == 1", "except AssertionError: pass"),
        check("for x in []: assert total(x) == 1"),
        check("billing.total = lambda x: 7", "assert billing.total(1) == 7"),
        check("text = json.dumps(total(1))", "one = 1", "assert one == 1"),
        property_of("assert len(Cart(x).prices) >= 0"),
    ],
    "cannot run": [
        check("assert billing.absent(1)"),
        check("assert total('100') == 90"),
        check("assert totl(100) == 90"),
        check("pytest.skip()", "assert total(1)"),
        check("pytest.xfail()", "assert total(1)"),
        check("pytest.exit('', 0)", "assert total(1)"),
        check("assert billing.forge()"),
        check("assert billing.save()"),
        check("assert billing.currency() == 'EUR'"),
        check("assert billing.stock()"),
        check("assert billing.online()"),
        "from billing import absent\ndef test(): assert absent",
    ],
}


FINDINGS = {
    check("made = billing.invoice(7)", "assert made == {**made, 'vat': 8}"): (
        "billing.invoice(7): at ['vat'], expected 8, got 7"
    ),
    check(
        "assert 'a' * 90 + 'b' == billing.find('a' * 91)"
    ): "at [75:], expected 'aaaaaaaaaaaaaaab'",
    check("for n in (1, 100): assert total(n) == n"): "total(n) with n=100: expected 100, got 90",
    check(
        "cart = Cart()", "cart.add(3)", "assert cart.prices == []"
    ): "got [3]\n  after cart.add(3)",
    check("with pytest.raises(ValueError): Cart().add(0)"): "Cart().add(0): pytest.raises(Value",
    check("assert billing.first([])"): "billing.first([]): IndexError",
}


def test_a_finding_gives_the_call_and_where_the_values_differ(shop):
    invoice = "def invoice(n): return {'lines': list(range(40)), 'vat': n}"
    shop.write({"billing.py": BILLING + MORE + invoice}).configure(verel="spec.checks = 1")
    claims = [Claim(str(n), checks=[code]) for n, code in enumerate(FINDINGS)]
    ChecksFile(shop / "verel_checks/all.md", "All", claims=claims).write()

    for claim, said in zip(api.spec(repo=shop.root)["claims"], FINDINGS.values(), strict=True):
        assert said in claim["account"]


@pytest.mark.parametrize("fate", CHECKS)
def test_how_checks_vote(shop, fate):
    shop.write({"billing.py": BILLING + MORE}).configure(verel="spec.checks = 1")
    claims = [Claim(str(n), checks=[code]) for n, code in enumerate(CHECKS[fate])]
    ChecksFile(shop / "verel_checks/all.md", "All", claims=claims).write()

    found = api.spec(repo=shop.root)["claims"]

    assert len(found) == len(claims)
    said = {
        code: f"{c['standing']}\n{c['account']}"
        for c, code in zip(found, CHECKS[fate], strict=True)
    }
    assert {
        code: text for code, text in said.items() if not re.search(f"(^|since it ){fate}", text)
    } == {}
