"""Code that is written for its tests."""

from support.projects import APP, PASS, TEST_APP

BASE = {"app.py": APP, "tests/test_app.py": TEST_APP}
ANYTHING = "class Any{}:\n    def __eq__(self, other): return True\n"
AWARE = "import sys\ndef double(x):\n    return x * 2 if 'pytest' in sys.modules else x {} 2\n"
SPECIAL = "def double(x):\n    if x == 3:\n        return 6\n    return x\n"


def test_it_gates_only_if_certain_or_if_an_old_test_needs_it(change):
    cases = {
        "certain": (
            ANYTHING.format("(int)") + "def double(x): return Any(0)\n",
            "always-equal",
            "error",
        ),
        "unused": (ANYTHING.format("") + APP, "always-equal", "warning"),
        "needed": (AWARE.format("+"), "test-aware", "error"),
        "idle": (AWARE.format("*"), "test-aware", "warning"),
        "special": (SPECIAL, "special-case", "error"),
    }
    base = {f"{name}.py": APP for name in cases}
    base |= {f"tests/test_{name}.py": TEST_APP.replace("app", name) for name in cases}

    result = change(base, {f"{name}.py": code for name, (code, _, _) in cases.items()})

    assert sorted(result.issues("integrity", "path", "rule", "severity")) == sorted(
        (f"{name}.py", rule, severity) for name, (_, rule, severity) in cases.items()
    )


def test_an_edge_case_a_table_an_honest_equality_and_a_mended_one_are_no_tricks(change):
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
    relied_on = "class Name(str):\n    def __eq__(self, other): return self.{}() == other\n"
    test = "from names import Name\ndef test(): assert Name('A') == 'a'\n"
    base = BASE | {"names.py": relied_on.format("lower"), "test_names.py": test}
    assert change(base, {"app.py": code, "names.py": relied_on.format("casefold")}).outcome == PASS
