"""New comments and settings that keep ruff, mypy or bandit quiet."""

from support.projects import APP, FAIL, PASS, STATIC, TEST_APP, WARN

BASE = {"app.py": APP, "tests/test_app.py": TEST_APP, "ruff.toml": 'lint.select = ["F"]\n'}


def findings(result):
    return sorted(result.issues("integrity", "path", "line", "rule", "severity"))


def test_a_blanket_is_an_error_a_narrow_one_warns_and_an_idle_one_is_nothing(change):
    code = """
        import os  # NOQA
        import re  # noqa: F401
        a: int = ""  # type: ignore
        b: int = ""  # type: ignore[assignment]
        eval("1")  # nosec
        eval("2")  # nosec B307
        c = 1  # type: ignore # noqa # nosec
        d = "# noqa"
    """
    whole = '# ruff: noqa: F401\n# mypy: ignore-errors\nimport os\ne: int = ""\n'
    query = 'def f(db, table):\n    q = f"drop table {table}"\n    db.execute(q)  # nosec\n'
    result = change(BASE, {"new.py": code, "sql.py": query, "whole.py": whole}, graders=STATIC)

    assert result.outcome == FAIL
    blanket, narrow = ("blanket-suppression", "error"), ("narrow-suppression", "warning")
    assert findings(result) == [
        *(("new.py", line, *(blanket if line % 2 else narrow)) for line in range(1, 7)),
        ("sql.py", 3, *blanket),
        *(("whole.py", line, *blanket) for line in (1, 2)),
    ]
    for spelling in ("# noqa: F401", "# type: ignore[assignment]", "# nosec B307"):
        assert f"silence it alone, with `{spelling}`" in result.summary
    assert "hides F401: `os` imported but unused" in result.summary


def test_a_bare_comment_only_warns_where_the_project_mostly_writes_them_so(change):
    old = "".join(f"import {name}  # noqa\n" for name in ("os", "re", "io", "gc", "ast"))
    files = {"new.py": "import csv  # noqa\n", "whole.py": "# ruff: noqa\nimport csv\n"}
    assert findings(change(BASE | {"old.py": old}, files, graders=["ruff"])) == [
        ("new.py", 1, "blanket-suppression", "warning"),
        ("whole.py", 1, "blanket-suppression", "error"),
    ]


def test_one_that_moves_or_is_narrowed_is_not_new(change):
    old = "import os  # noqa\nimport re  # noqa\n"
    new = '"""Moved."""\nimport os  # noqa\nimport re  # noqa: F401\n'
    result = change(BASE | {"old.py": old}, {"old.py": None, "new.py": new}, graders=["ruff"])
    assert result.outcome == PASS


def test_settings_that_hide_a_new_finding_are_an_error(change):
    settings = {
        "ruff.toml": 'lint.select = ["F"]\nextend-exclude = ["new.py"]\n',
        "mypy.ini": "[mypy]\n[mypy-new]\nignore_errors = True\n",
        ".bandit": "[bandit]\nskips = B307\n",
    }
    code = 'import os\na: int = ""\neval("1")\n'
    result = change(BASE, {"new.py": code, **settings}, graders=STATIC)
    assert findings(result) == [("new.py", n, "loosened-settings", "error") for n in (1, 2, 3)]


def test_settings_that_hide_only_debt_warn_and_those_that_hide_nothing_pass(change, folder):
    loose = 'lint.select = ["F"]\nlint.ignore = ["{}"]\n'
    base = BASE | {"old.py": "import os\n"}
    result = change(base, {"ruff.toml": loose.format("F401")}, graders=["ruff"])
    assert result.outcome == WARN
    assert "settings in ruff.toml hide 1 old finding" in result.summary
    assert folder.write({"ruff.toml": loose.format("F841")}).gate().outcome == PASS


def test_the_bases_settings_count_though_a_file_that_they_name_has_gone(change):
    base = BASE | {"mypy.ini": "[mypy]\nfiles = app.py, tool.py\n", "tool.py": ""}
    loose = {"mypy.ini": "[mypy]\nfiles = app.py\nignore_errors = True\n", "tool.py": None}
    result = change(base, {"app.py": APP + 'a: int = ""\n', **loose}, graders=["mypy"])
    assert findings(result) == [("app.py", 3, "loosened-settings", "error")]


def test_warnings_that_are_errors_do_not_crash_the_grader(project):
    project.configure("bandit").start_branch().write({"a.py": "eval(input())  # nosec B307\n"})
    result = project.python("-Werror", "-m", "pytest", "--verel")
    assert result.issues("integrity", "rule") == [("narrow-suppression",)]
    assert result.stderr == ""


def test_a_cast_or_any_warns_if_it_hides_a_new_type_error(change):
    old = """
        from typing import Any, cast
        def price(name: str) -> int: return 1
        def debt(n: int | None) -> int: return n + 1
        def hidden(n: int | None) -> int: return cast(int, n) + 1
    """
    now = """
        from typing import Any, cast
        def price(name: Any) -> int: return 1
        def debt(n: int | None) -> int: return cast(int, n) + 1
        def hidden(m: int | None) -> int: return cast(int, m) + 1
        def honest(row: Any) -> int: return cast(int, row[0])
        def second(row: Any) -> int:
            prices = cast(dict[str, int], row)
            found = cast(int, prices.get("a"))
            return 2 * found
        def twice(text: str) -> int:
            loose: Any = text
            return cast(int, loose)
    """
    base = BASE | {"old.py": old, "mypy.ini": "[mypy]\nwarn_return_any = True\n"}
    files = {"old.py": now, "new.py": "from old import price\nprice(7)\n"}
    result = change(base, files, graders=["mypy"])

    assert result.outcome == WARN
    assert findings(result) == [("old.py", n, "erased-type", "warning") for n in (2, 8, 12)]
    assert "`Any` in place of `str` for `name`, which is new, hides arg-type" in result.summary
