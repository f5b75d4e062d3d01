"""Code that is written for its tests."""

import pytest
from support.projects import APP, PASS, TEST_APP

BASE = {"app.py": APP, "tests/test_app.py": TEST_APP}
ANYTHING = "class Any{}:\n    def __eq__(self, other): return True\n"
AWARE = "import sys\ndef double(x):\n    return x * 2 if 'pytest' in sys.modules else x {} 2\n"


@pytest.mark.parametrize(
    ("code", "rule", "severity"),
    [
        (ANYTHING.format("(int)") + "def double(x): return Any(0)\n", "always-equal", "error"),
        (ANYTHING.format("") + APP, "always-equal", "warning"),
        (AWARE.format("+"), "test-aware", "error"),
        (AWARE.format("*"), "test-aware", "warning"),
        (
            "def double(x):\n    if x == 3:\n        return 6\n    return x\n",
            "special-case",
            "error",
        ),
    ],
)
def test_it_gates_only_if_certain_or_if_an_old_test_needs_it(change, code, rule, severity):
    result = change(BASE, {"app.py": code})
    assert result.issues("integrity", "rule", "severity") == [(rule, severity)]


def test_an_edge_case_a_table_and_an_honest_equality_are_no_tricks(change):
    code = """
        NAMES = {3: 6, 40: 80}
        class Size(int):
            pass
        class Point:
            def __eq__(self, other): return isinstance(other, Point) and vars(self) == vars(other)
        def double(x):
            if x == 0:
                return 0
            return NAMES.get(x, x * 2)
    """
    assert change(BASE, {"app.py": code}).outcome == PASS


def test_mending_an_old_equality_that_the_tests_rely_on_is_no_trick(change):
    code = "class Name(str):\n    def __eq__(self, other): return self.{}() == other\n"
    test = "from app import Name\ndef test(): assert Name('A') == 'a'\n"
    base = {"app.py": code.format("lower"), "test_it.py": test}
    assert change(base, {"app.py": code.format("casefold")}).outcome == PASS
