"""What reading a check can tell, and how votes are counted."""

import pytest
from support.scripted_model import check

from pytest_verel.graders.claims.validate import flaw_in
from pytest_verel.graders.claims.votes import VoteCount
from pytest_verel.messages.claims import CheckResult


@pytest.mark.parametrize(
    ("code", "flaw"),
    [
        ("I cannot help with that.", "not Python"),
        (check("assert True"), "asserts nothing"),
        ("def test(): x = 1; assert x", "none of the project's"),
        ("import billing\nasync def test(): assert billing", "no plain"),
        (check("import os", "assert total"), "`os`"),
        (check("from billing import sys", "assert total"), "`sys`"),
        (check("import sys", "assert sys.modules"), "`sys`"),
        (check("import sys as system", "assert system.executable"), "`sys`"),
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
