"""Which changed modules a patch is said to leave alone. No test runs here."""

from types import SimpleNamespace

import pytest

from pytest_verel.messages.failing_tests import SeenTest
from verel_hooks.gate import verdicts
from verel_hooks.healing.evidence import Evidence
from verel_hooks.healing.patches import Blob
from verel_hooks.project.locate import project_at

SHOP = """\
def vat(net):
    return net * Rates.VAT * ZONES[1] // 100


def gross(net):
    return net + vat(net)


def unused():
    return 7
"""
RATES = (
    "class Rates:\n    VAT = 20\nZONES = [\n" + "".join(f"    {n},\n" for n in range(40)) + "]\n"
)
FILES = {"shop.py": SHOP, "rates.py": RATES}
BOTH = [("shop.py", 1), ("shop.py", 5)]
IN_THE_CALLER = ("+ vat(net)", "+ vat(net) * 10")


@pytest.mark.parametrize(
    ("change", "called", "fix", "named"),
    [
        pytest.param(("shop.py", "100", "1000"), BOTH, IN_THE_CALLER, True, id="in the same file"),
        pytest.param(("shop.py", "100", "1000"), BOTH, ("1000", "100"), False, id="mended"),
        pytest.param(("shop.py", "7", "8"), BOTH, IN_THE_CALLER, False, id="not reached"),
        pytest.param(("rates.py", "= 20", "= 2"), BOTH, IN_THE_CALLER, True, id="in a class"),
        pytest.param(("rates.py", " 31,", " 3,"), BOTH, IN_THE_CALLER, True, id="in a long table"),
        pytest.param(("rates.py", "= 20", "= 2"), [], IN_THE_CALLER, True, id="in a subprocess"),
    ],
)
def test_a_change_that_the_failure_reached_is_named_if_it_stands(
    project, monkeypatch, change, called, fix, named
):
    path, old, new = change
    project.write(FILES).commit()
    project.write({path: FILES[path].replace(old, new)})
    checkout, failure = project_at(project.root), verdicts.Finding("tests", "", "f", locator="t")
    copies = SimpleNamespace(project=checkout, rerun=lambda *_: [SeenTest("t", [], called)])
    monkeypatch.setattr(verdicts, "failures", lambda report: [failure])
    patch = {"shop.py": Blob((project / "shop.py").read_text().replace(*fix).encode(), False)}

    evidence = Evidence(copies, checkout, {"changed": [path], "base": "HEAD"})

    assert evidence.left_alone(patch) == [path] * named
