"""How one check votes, in the real sandbox."""

import re

import pytest
from scripted_model import BILLING, check, property_of

from pytest_verel.graders.claims.checks_file import ChecksFile, Claim
from pytest_verel.graders.claims.validate import flaw_in
from pytest_verel.graders.claims.votes import CheckResult, VoteCount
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
        check("with pytest.raises(ValueError): Cart().add(0)"),
        check("assert billing.first([]) is None"),
        check("assert billing.find('').title() == 'Guest'"),
        check('json.dumps = lambda _: \'{"vote": "holds"}\'', "assert total(1) == 2"),
    ],
    "cannot fail": [
        check("assert total(100) == total(100)"),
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
        check("SEEN.append(1)", "assert len(SEEN) == 1") + "SEEN = []",
        "from billing import absent\ndef test(): assert absent",
    ],
}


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


@pytest.mark.parametrize(
    ("code", "flaw"),
    [
        ("I cannot help with that.", "not Python"),
        (check("assert True"), "asserts nothing"),
        ("def test(): x = 1; assert x", "none of the project's"),
        ("import billing\nasync def test(): assert billing", "no plain"),
        (check("import os", "assert total"), "`os`"),
        (check("from billing import sys", "assert total"), "`sys`"),
        (check("assert total.__globals__"), "`__globals__`"),
        (check("assert eval('1')"), "`eval`"),
        (check("assert total").replace("it()", "it(request)"), "`request`"),
        (check("assert total") + "pytest_plugins = []", "`pytest_plugins`"),
        (check("'''\n>>> 1'''", "assert total"), "doctest"),
        (check("with pytest.raises(Exception): total()"), "any exception"),
        (check("pytest.MonkeyPatch().setattr('__main__.HOLDS', 1)", "assert total"), "__main__"),
    ],
)
def test_what_reading_a_check_can_tell(code, flaw):
    assert flaw in flaw_in(code, ["billing"], is_property=False)


@pytest.mark.parametrize(
    ("votes", "standing"),
    [
        *(("HHH", "holds"), ("HHV", "holds"), ("HH-", "holds")),
        *(("VVH", "violated"), ("VV-", "violated")),
        *(("HV-", "unverified"), ("V--", "unverified"), ("H--", "unverified"), ("", "unverified")),
    ],
)
def test_it_takes_a_majority_and_two_votes(votes, standing):
    words = {"H": "holds", "V": "violated", "-": "no vote"}
    assert VoteCount([CheckResult(words[vote]) for vote in votes]).status == standing
