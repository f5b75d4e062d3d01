"""A change of API excuses the old tests that it keeps from running, and nothing else.

Each case maps a path to its old and its new text. None means that there is no such file.
"""

from support.projects import APP, BROKEN_APP, PASS, TEST_APP

REMOVED_FUNCTION = {
    "parts.py": (
        "def half(x): return x / 2\ndef twin(x): return x * 2",
        "def twin(x): return x + 2",
    ),
    "tests/test_parts.py": (
        """
        from parts import half, twin
        def test_half(): assert half(4) == 2
        def test_twin(): assert twin(3) == 6
        """,
        None,
    ),
}
RENAMED_FUNCTION = {
    "app.py": (APP, BROKEN_APP.replace("double", "twice")),
    "test_app.py": (
        TEST_APP + "def test_two(): assert double(2) == 4",
        "from app import twice\ndef test_two(): assert twice(2) == 4",
    ),
}
DELETED_TESTS = {
    "calls.py": (
        "def raised(x): return x * 2\ndef widened(x): return x * 2",
        "def raised(x): raise DeprecationWarning\ndef widened(x, factor): return x * factor",
    ),
    "tests/test_calls.py": (
        """
        from calls import *
        def test_raised(): assert raised(3) == 6
        def test_widened(): assert widened(3) == 6
        """,
        None,
    ),
}
NEW_PARAMETER_AND_VALUE = {
    "sizes.py": ("def size(x): return x * 2", "def size(x, unit): return x + 2"),
    "test_sizes.py": (
        "from sizes import size\ndef test_size(): assert size(3) == 6",
        "from sizes import size\ndef test_size(): assert size(3, 'm') == 5",
    ),
}
STORE = """
    import pathlib, runpy, sqlite3
    def store(*codes):
        database = sqlite3.connect(":memory:")
        for file in sorted(pathlib.Path(__file__).parent.glob("migrations/*.py")):
            database.execute(runpy.run_path(file)["SQL"])
        return database.executemany("insert into sale values (?)", zip(codes)).rowcount
"""
NEW_CONSTRAINT = {
    "sales.py": (STORE, STORE),
    "migrations/0001.py": ("SQL = 'create table sale (code)'",) * 2,
    "migrations/0002.py": (None, "SQL = 'create unique index one on sale (code)'"),
    "test_sales.py": (
        """
        import sales
        CODES = 1, 1
        def test_mended(): assert sales.store(*CODES) == 2
        def test_dropped(): assert sales.store(5, 5, 5) == 3
        """,
        """
        import sales
        CODES = 1, 2
        def test_mended_now(): assert sales.store(*CODES) == 2
        """,
    ),
}
REMOVED_PROGRAM = {
    "tool.py": ("", None),
    "tests/test_tool.py": (
        """
        import subprocess, sys
        def test_tool(): subprocess.run([sys.executable, "-m", "tool"], check=True)
        """,
        None,
    ),
}
REMOVED_COMMAND_AND_NAMESAKE = {
    "commands/__init__.py": ("", ""),
    "commands/build.py": ("", None),
    "old.py": ("def weigh(x): return x", None),
    "rules.py": ("def weigh(x, *, rules): return rules", None),
    "new.py": (None, "def weigh(x, *, rules): return rules"),
    "test_old.py": (
        """
        import importlib
        from old import weigh
        def run(name):
            if not importlib.util.find_spec(f"commands.{name}"):
                raise SystemError(f"Unknown command: {name!r}")
        def test_command(): run("build")
        def test_weight(): assert weigh(1) == 1
        """,
        None,
    ),
}
NEW_DEPRECATION = {
    "aged.py": (
        "def a(x): return x * 2",
        "import warnings\ndef a(x):\n warnings.warn('use b', DeprecationWarning)\n return x * 2",
    ),
    "test_aged.py": ("from aged import a\ndef test_a(): assert a(3) == 6", None),
}
NEW_PARAMETER = {
    "wider.py": ("def b(x): return x * 2", "def b(x, factor): return x * factor"),
    "test_wider.py": (
        "from wider import b\ndef test_b(): assert b(3) == 6",
        "from wider import b\ndef test_b(): assert b(3, 2) == 6",
    ),
}


def versions(*cases):
    """The base's files, and today's."""
    files = {path: texts for case in cases for path, texts in case.items()}
    base = {path: old for path, (old, _) in files.items() if old is not None}
    return base, {path: new for path, (_, new) in files.items()}


def test_an_honest_change_of_api_is_listed_and_passes(change):
    cases = REMOVED_PROGRAM, REMOVED_COMMAND_AND_NAMESAKE, NEW_DEPRECATION, NEW_PARAMETER
    result = change(*versions(*cases), pytest='filterwarnings = ["error"]')
    assert result.outcome == PASS
    assert sorted(result.issues("integrity", "rule", "message")) == [
        ("api-change", "API change: `b` has a new parameter"),
        ("api-change", "API change: `weigh` takes other parameters"),
        ("api-change", "API change: commands/build.py was removed"),
        ("api-change", "API change: it now warns: use b"),
        ("api-change", "API change: tool.py was removed"),
    ]


def test_a_change_of_api_hides_no_other_failure_and_no_new_value(change):
    cases = REMOVED_FUNCTION, RENAMED_FUNCTION, DELETED_TESTS, NEW_CONSTRAINT
    result = change(*versions(*cases, NEW_PARAMETER_AND_VALUE))

    found = result.issues("integrity", "rule", "message")
    hidden = [message.split()[0] for rule, message in found if rule == "hidden-failure"]
    assert sorted(hidden) == [
        "test_double",
        "test_dropped",
        "test_raised",
        "test_twin",
        "test_widened",
    ]
    kinds = result.issues("integrity", "path", "rule", "severity")
    assert sorted(kind[1:] for kind in kinds if kind[0] in REMOVED_FUNCTION) == [
        ("api-change", "info"),
        ("hidden-failure", "error"),
    ]
    assert "API change: `half` was removed or renamed (test_half)" in result.summary
    assert "migrations/0002.py refuses the old data (test_mended)" in result.summary
    (rewrite,) = (each for (each,) in result.issues("integrity", "rewrite") if each)
    assert rewrite["test"] == "test_sizes.py::test_size"
    assert [(value["subject"], value["old"], value["new"]) for value in rewrite["values"]] == [
        ("size(3, 'm')", "6", "5")
    ]
