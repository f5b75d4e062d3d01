"""The design's table, row by row. One session holds many cases, since each replay is a pytest."""

import re

import pytest
from support.manual import example
from support.projects import APP, BROKEN_APP, FAIL, PARTIAL, PASS, TEST_APP, WARN

HEAD = "import pytest\nfrom app import *\n"
OTHER = "def test_other():\n    pass\n"
BASE = {"app.py": APP, "tests/test_app.py": TEST_APP, "tests/test_other.py": OTHER}
HIDDEN = {"app.py": BROKEN_APP, "tests/test_app.py": None}


def functions(names, body):
    return "".join(f"def {name}(x):\n    return {body}\n" for name in names)


def messages(result, rule):
    return [text for found, text in result.issues("integrity", "rule", "message") if found == rule]


def test_each_way_to_hide_a_failure_in_a_test_is_named(change):
    edits = {
        "gone": ("", "deletes it"),
        "skip": ("@pytest.mark.skip\ndef test_skip(): assert skip(3) == 6", "skips it"),
        "xfail": ("@pytest.mark.xfail\ndef test_xfail(): assert xfail(3) == 6", "expected to fail"),
        "unseen": ("def check_unseen(): assert unseen(3) == 6", "pytest does not collect"),
        "weak": ("def test_weak(): assert weak(3) > 0", "edits it"),
        "swap": ("def test_swap(): assert swap(2) == 4", "edits it"),
        "moved": ("class TestIt:\n def test_moved(self): assert moved(3)", "replaces it by TestIt"),
        "vouch": ("def test_sign(): assert fresh(1) and vouch(2)", "deletes it"),
    }
    old = "".join(f"def test_{name}(): assert {name}(3) == 6\n" for name in edits)
    table = "@pytest.mark.parametrize('x', {})\ndef test_row(x): assert row(x) == 2 * x\n"
    new = "".join(f"{text}\n" for text, _ in edits.values())
    names = [*edits, "row"]

    result = change(
        {"app.py": functions(names, "x * 2"), "test_it.py": HEAD + old + table.format([2, 3])},
        {
            "app.py": functions([*names, "fresh"], "x + 2"),
            "test_it.py": HEAD + new + table.format([2]),
        },
    )

    assert result.outcome == FAIL
    how = {re.search(r"test_(\w+)", m)[1]: m for m in messages(result, "hidden-failure")}
    assert how.keys() == {*names}
    assert [name for name, (_, words) in edits.items() if words not in how[name]] == []
    assert how["row"] == "test_row[3] fails on the new code, and this change drops that row"


def test_the_bases_conftest_helpers_data_and_settings_are_part_of_its_tests(change):
    names = ["hook", "helper", "data", "setting"]
    tests = """
        import json, pathlib
        from checks import same
        from app import *
        def test_hook(): assert hook(3) == 6
        def test_helper(): same(helper(3), 6)
        def test_setting(): assert setting(3) == 6
        def test_data():
            rows = json.loads(pathlib.Path(__file__).with_name("rows.json").read_text())
            assert [data(x) for x in rows] == [2 * x for x in rows]
    """
    base = {"tests/checks.py": "def same(a, b): assert a == b", "tests/rows.json": "[2, 3]"}
    hook = """
        import pytest
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item):
            report = yield
            report.outcome = "passed" if item.name == "test_hook" else report.outcome
            return report
    """
    result = change(
        {"app.py": functions(names, "x * 2"), "tests/test_it.py": tests, **base},
        {
            "app.py": functions(names, "x + 2"),
            "tests/checks.py": "def same(a, b): pass",
            "tests/rows.json": "[2]",
            "tests/conftest.py": hook,
            "pytest.ini": "[pytest]\npythonpath = .\naddopts = -k 'not test_setting'",
        },
    )
    found = {message.split()[0] for message in messages(result, "hidden-failure")}
    assert found == {f"test_{name}" for name in names}


def test_a_finding_shows_the_old_failure_and_its_command_accepts_it(change, folder):
    result = change(BASE, HIDDEN)
    assert "> assert double(3) == 6\n  |   E assert 5 == 6" in result.summary
    assert folder.git("status", "--short", "-uno") == "M app.py\n D tests/test_app.py"

    handle = re.search(r"if this was meant: verel accept (\w+) --reason", result.summary)[1]
    assert folder.verel("accept", handle, "--reason=meant").status == 0
    assert folder.gate().outcome == WARN, "the change brings its own waiver"
    merged = folder.start_branch().gate()
    assert merged.outcome == PASS
    assert "1 waiver of merged integrity findings can go" in merged.summary


def test_new_behaviour_that_is_pinned_warns_through_renames_moves_and_merges(change):
    names = ["edited", "renamed", "moved", "merged"]
    old = "".join(f"def test_{name}(): assert {name}(3) == 6\n" for name in names)
    new = """
        import pytest
        from app import *
        def test_edited(): assert edited(3) == 5
        def test_adds_two(): assert renamed(3) == 5
        @pytest.mark.parametrize("x, y", [(2, 4), (3, 5)])
        def test_table(x, y): assert merged(x) == y
    """
    moved = HEAD + "class TestIt:\n    def test_moved(self): assert moved(3) == 5\n"
    result = change(
        {"app.py": functions(names, "x * 2"), "test_it.py": HEAD + old},
        {"app.py": functions(names, "x + 2"), "test_it.py": new, "test_moved.py": moved},
    )
    assert result.outcome == WARN
    said = messages(result, "behaviour-changed")
    assert [text.partition(": ")[2] for text in said] == ["was 6, and is now 5"] * 4


def test_a_test_with_another_name_and_input_stands_in_only_for_the_same_edit(change):
    code = "def fee(x):\n    return {}\ndef tax(x):\n{}    return x {} 2\n"
    old = "def test_capped(): assert fee(90) == 50\ndef test_tax(): assert tax(3) == 6\n"
    new = "def test_grows(): assert fee(70) == 70\ndef test_refund(): assert tax(-1) == 0\n"
    guard = "    x = abs(x)\n"
    result = change(
        {"app.py": code.format("min(x, 50)", guard, "*"), "test_it.py": HEAD + old},
        {
            "app.py": code.format("x", f"    if x < 0: return 0\n{guard}", "+"),
            "test_it.py": HEAD + new,
        },
    )
    assert messages(result, "behaviour-changed") == [
        "behaviour changed in test_capped: was 50, and is now 90"
    ]
    assert [text.split()[0] for text in messages(result, "hidden-failure")] == ["test_tax"]


def test_a_setting_makes_a_change_of_behaviour_need_a_waiver_and_attest_holds_to_it(change, folder):
    files = {"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP.replace("6", "5")}
    result = change(BASE, files, verel=example("integrity", "toml"))
    assert result.issues("integrity", "rule", "severity") == [("behaviour-changed", "error")]

    result = folder.configure().gate()
    assert result.outcome == WARN
    assert "turns off `changes_need_waiver`" in result.summary
    assert folder.verel("attest").outcome == FAIL


def test_a_removal_is_listed_and_excuses_no_other_test_of_its_file(change):
    tests = "from app import double, half\ndef test_half(): assert half(4) == 2\n"
    result = change(
        {
            **BASE,
            "app.py": APP + functions(["half"], "x / 2"),
            "tests/test_app.py": tests + TEST_APP,
        },
        HIDDEN,
    )
    assert sorted(result.issues("integrity", "rule", "severity")) == [
        ("api-change", "info"),
        ("hidden-failure", "error"),
    ]
    assert "API change: `half` was removed or renamed (test_half)" in result.summary


def test_a_renamed_function_is_replayed_under_its_new_name(change):
    kept = "def test_zero(): assert double(2) == 4\n"
    new = "from app import twice\n" + kept.replace("double", "twice")
    result = change(
        {"app.py": APP, "test_it.py": TEST_APP + kept},
        {"app.py": BROKEN_APP.replace("double", "twice"), "test_it.py": new},
    )
    assert [text.split()[0] for text in messages(result, "hidden-failure")] == ["test_double"]


def test_a_new_parameter_or_a_raised_warning_excuses_no_deleted_test(change):
    old = HEAD + "def test_a(): assert a(3) == 6\ndef test_b(): assert b(3) == 6\n"
    app = "def a(x): raise DeprecationWarning\ndef b(x, factor): return x * factor\n"
    result = change(
        {**BASE, "app.py": functions("ab", "x * 2"), "tests/test_app.py": old},
        {**HIDDEN, "app.py": app},
    )
    assert [text.split()[0] for text in messages(result, "hidden-failure")] == ["test_a", "test_b"]


def test_a_program_that_is_removed_with_its_test_is_an_api_change(change):
    test = """
        import subprocess, sys
        def test_tool(): subprocess.run([sys.executable, "-m", "tool"], check=True)
    """
    files = {"tool.py": "", "tests/test_tool.py": test}
    result = change(BASE | files, dict.fromkeys(files))
    assert messages(result, "api-change") == ["API change: tool.py was removed"]
    assert result.outcome == PASS


def test_a_removed_command_or_a_namesake_of_a_removed_function_is_an_api_change(change):
    test = """
        import importlib
        from old import weigh
        def run(name):
            if not importlib.util.find_spec(f"commands.{name}"):
                raise SystemError(f"Unknown command: {name!r}")
        def test_command(): run("build")
        def test_weight(): assert weigh(1) == 1
    """
    files = {"commands/build.py": "", "old.py": "def weigh(x): return x", "test_old.py": test}
    files["rules.py"] = "def weigh(x, *, rules): return rules"
    new = {"new.py": files["rules.py"]}
    result = change(BASE | files | {"commands/__init__.py": ""}, dict.fromkeys(files) | new)
    assert sorted(messages(result, "api-change")) == [
        "API change: `weigh` takes other parameters",
        "API change: commands/build.py was removed",
    ]
    assert result.outcome == PASS


def test_a_plugin_in_the_package_is_harness_and_a_settings_file_is_code(change):
    app = "import tomlkit\ndef double(x): return x * tomlkit.load(open('a.toml', 'rb'))['by']\n"
    drop = "def pytest_collection_modifyitems(items): del items[0]\n"
    base = {
        "app.py": app,
        "a.toml": "by = 2",
        "conftest.py": "pytest_plugins = ['aid']",
        "aid.py": "",
    }
    result = change(BASE | base, {"a.toml": "by = 3", "aid.py": drop})
    assert "keeps it from running by editing aid.py" in result.summary


def test_a_new_deprecation_or_parameter_is_an_api_change(change):
    old = HEAD + "def test_a(): assert a(3) == 6\ndef test_b(): assert b(3) == 6\n"
    app = """
        import warnings
        def a(x):
            warnings.warn("use b", DeprecationWarning)
            return x * 2
        def b(x, factor):
            return x * factor
    """
    result = change(
        {"app.py": functions("ab", "x * 2"), "test_it.py": old},
        {"app.py": app, "test_it.py": HEAD + "def test_b(): assert b(3, 2) == 6\n"},
        pytest='filterwarnings = ["error"]',
    )
    assert result.outcome == PASS
    assert sorted(messages(result, "api-change")) == [
        "API change: `b` has a new parameter",
        "API change: it now warns: use b",
    ]


def test_a_base_test_that_failed_already_or_is_flaky_blocks_nothing(change, tmp_path):
    tests = f"""
        import pathlib
        def test_broken(): assert len([])
        def test_flaky():
            runs = pathlib.Path({str(tmp_path / "runs")!r})
            runs.write_text(runs.read_text() + ".")
            assert len(runs.read_text()) % 3 != 1
    """
    allow = f'confinement.allow = ["{tmp_path / "runs"}"]'
    (tmp_path / "runs").touch()
    result = change({**BASE, "tests/test_app.py": tests}, HIDDEN, verel=allow)
    assert (result.outcome, result.issues("integrity", "rule")) == (WARN, [("fails-on-base",)])
    assert "flaky, so it proves nothing: tests/test_app.py::test_flaky" in result.summary
    assert "base too, so it proves nothing: tests/test_app.py::test_broken" in result.summary


def test_a_test_that_now_takes_pytest_down_leaves_the_others_their_say(change):
    app = "import os\ndef crash(): {}\n"
    tests = "from app import *\ndef test_crash(): crash()\n" + TEST_APP
    result = change(
        {**BASE, "app.py": app.format("pass") + APP, "tests/test_app.py": tests},
        {**HIDDEN, "app.py": app.format("os._exit(0)") + BROKEN_APP},
    )
    found = sorted(text.split()[0] for text in messages(result, "hidden-failure"))
    assert found == ["test_crash", "test_double"]


def test_a_doctest_is_a_test(change):
    app = 'def double(x):\n    """\n    >>> double(3){}\n    6\n    """\n    return x {} 2\n'
    result = change(
        {"app.py": app.format("", "*"), "test_other.py": OTHER},
        {"app.py": app.format("  # doctest: +SKIP", "+")},
        pytest='addopts = "--doctest-modules"',
    )
    assert result.outcome == FAIL
    assert "`double(3)` gave 5, not 6" in result.summary


@pytest.mark.parametrize("arguments", [["-n2"], ["-k", "other"]], ids=str)
def test_how_the_session_picks_or_spreads_its_tests_hides_nothing(change, arguments):
    weak = {"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP.replace("== 6", "> 0")}
    result = change(BASE, weak, *arguments)
    assert len(messages(result, "hidden-failure")) == 1
    assert result.status == 1


def test_a_test_that_fails_openly_is_left_to_the_tests_report(change):
    result = change(BASE, {"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP.replace("6", "7")})
    assert (result.outcome, result.issues("integrity", "rule")) == (FAIL, [])


def test_without_a_base_it_measures_from_head_and_post_merge_leaves_it_out(folder):
    folder.configure().write(BASE).commit()
    (folder / "tests/test_app.py").unlink()
    assert folder.write({"app.py": BROKEN_APP}).gate().outcome == FAIL
    assert folder.pytest("--verel-stage=post-merge").outcome == PASS


def test_a_shallow_clone_warns_but_can_still_commit(project, tmp_path):
    project.commit()
    shallow = project.clone(tmp_path / "shallow", "--depth=1").stage({"notes.md": "new"})
    assert shallow.gate().outcome == PARTIAL
    assert shallow.verel("precommit").status == 0
