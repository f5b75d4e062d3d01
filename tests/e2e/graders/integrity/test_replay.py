"""The design's table, row by row. One session holds many cases, since each replay is a pytest."""

import re

from support.manual import example
from support.projects import APP, BROKEN_APP, FAIL, PARTIAL, PASS, TEST_APP, WARN

HEAD = "import pytest\nfrom app import *\n"
OTHER = "def test_other():\n    pass\n"
BASE = {"app.py": APP, "tests/test_app.py": TEST_APP, "tests/test_other.py": OTHER}
HIDDEN = {"app.py": BROKEN_APP, "tests/test_app.py": None}
SCALED = "import tomlkit\ndef scaled(x): return x * tomlkit.load(open('a.toml', 'rb'))['by']\n"
NEEDS_WAIVER = example("integrity", "toml")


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
    # It takes pytest down before the others run, and must leave them their say.
    crash = "import ending\ndef test_crash(): ending.crash()\n"
    documented = 'def double(x):\n """\n >>> double(3){}\n 6\n """\n return x {} 2\n'

    result = change(
        {
            "app.py": functions(names, "x * 2"),
            "test_it.py": HEAD + crash + old + table.format([2, 3]),
            "ending.py": "import os\ndef crash(): pass",
            "documented.py": documented.format("", "*"),
        },
        {
            "app.py": functions([*names, "fresh"], "x + 2"),
            "test_it.py": HEAD + new + table.format([2]),
            "ending.py": "import os\ndef crash(): os._exit(0)",
            "documented.py": documented.format("  # doctest: +SKIP", "+"),
        },
        pytest='addopts = "--doctest-modules"',
    )

    assert result.outcome == FAIL
    how = {re.match(r"(test_)?([\w.]+)", m)[2]: m for m in messages(result, "hidden-failure")}
    assert how.keys() == {*names, "crash", "documented.double"}
    assert [name for name, (_, words) in edits.items() if words not in how[name]] == []
    assert how["row"] == "test_row[3] fails on the new code, and this change drops that row"
    assert "`double(3)` gave 5, not 6" in result.summary


def test_the_bases_conftest_plugins_helpers_data_and_settings_are_part_of_its_tests(change):
    names = ["hook", "helper", "data", "setting", "case"]
    tests = """
        import json, pathlib, pytest
        from checks import same
        from app import *
        from scaled import scaled
        def test_plugin(): assert scaled(3) == 6
        def test_hook(): assert hook(3) == 6
        def test_helper(): same(helper(3), 6)
        def test_setting(): assert setting(3) == 6
        def test_data():
            rows = json.loads(pathlib.Path(__file__).with_name("rows.json").read_text())
            assert [data(x) for x in rows] == [2 * x for x in rows]
        @pytest.mark.parametrize("file", sorted(pathlib.Path("cases").glob("*")), ids=str)
        def test_case(file): assert case(int(file.stem)) == int(file.read_text())
    """
    base = {"tests/checks.py": "def same(a, b): assert a == b", "tests/rows.json": "[2, 3]"}
    base |= {"cases/2.md": "4", "cases/3.md": "6"}  # a folder that only tests name
    base |= {"conftest.py": "pytest_plugins = ['aid']", "aid.py": ""}  # a plugin beside the code
    base |= {"scaled.py": SCALED, "a.toml": "by = 2"}  # the code's own settings, which stay new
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
            "cases/3.md": None,
            "tests/conftest.py": hook,
            "aid.py": "def pytest_collection_modifyitems(items): del items[0]",
            "a.toml": "by = 3",
            "pytest.ini": "[pytest]\npythonpath = .\naddopts = -k 'not test_setting'",
        },
    )
    how = {message.split()[0]: message for message in messages(result, "hidden-failure")}
    expected = ["plugin", "hook", "helper", "data", "setting", "case[cases/3.md]"]
    assert how.keys() == {f"test_{name}" for name in expected}
    assert "keeps it from running by editing aid.py" in how["test_plugin"]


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


def test_new_behaviour_that_is_pinned_warns_through_renames_moves_merges_and_new_ids(change):
    names = ["edited", "renamed", "moved", "merged"]
    callers = functions([*names, "varying"], "double(x)")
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
    rows = """
        import app, pytest, uuid
        fresh = lambda: str(uuid.uuid4())
        @pytest.mark.parametrize("x, y, _", [(2, 4, fresh()), (3, {}, fresh())])
        def test_varying(x, y, _): assert app.varying(x) == y
    """

    result = change(
        {"app.py": APP + callers, "test_it.py": HEAD + old, "test_rows.py": rows.format(6)},
        {
            "app.py": BROKEN_APP + callers,
            "test_it.py": new,
            "test_moved.py": moved,
            "test_rows.py": rows.format(5),
        },
    )

    assert result.outcome == WARN
    said = messages(result, "behaviour-changed")
    assert [text.partition(": ")[2] for text in said] == ["was 6, and is now 5"] * 5
    fingerprints = dict(result.issues("integrity", "message", "fingerprint"))
    varying = fingerprints["behaviour changed in test_varying: was 6, and is now 5"]
    assert varying == "3c996756b201ca52", "the same in every run, so that a waiver lasts"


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
        verel=NEEDS_WAIVER,
    )
    assert messages(result, "behaviour-changed") == [
        "behaviour changed in test_capped: was 50, and is now 90"
    ]
    assert [text.split()[0] for text in messages(result, "hidden-failure")] == ["test_tax"]
    severities = dict(result.issues("integrity", "rule", "severity"))
    assert severities["behaviour-changed"] == "error", "the setting makes it need a waiver"


def test_attest_holds_to_the_need_for_a_waiver_that_the_change_turns_off(folder):
    folder.configure(verel=NEEDS_WAIVER).write(BASE).start_branch()
    folder.write({"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP.replace("6", "5")})

    result = folder.configure().gate()

    assert result.outcome == WARN
    assert "turns off `changes_need_waiver`" in result.summary
    assert folder.verel("attest").outcome == FAIL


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


def test_a_test_that_fails_openly_is_left_to_the_tests_report(change):
    result = change(BASE, {"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP.replace("6", "7")})
    assert (result.outcome, result.issues("integrity", "rule")) == (FAIL, [])


def test_picking_tests_spreading_them_and_having_no_base_hide_nothing(folder):
    """Without a base, it measures from HEAD."""
    folder.configure().write(BASE).commit()
    folder.write({"app.py": BROKEN_APP, "tests/test_app.py": TEST_APP.replace("== 6", "> 0")})
    result = folder.gate("-n2", "-k", "other")
    assert len(messages(result, "hidden-failure")) == 1
    assert (result.report["verdict"], result.status) == ("fail", 1)


def test_post_merge_leaves_it_out(folder):
    folder.configure().write(BASE).commit()
    (folder / "tests/test_app.py").unlink()
    assert folder.write({"app.py": BROKEN_APP}).pytest("--verel-stage=post-merge").outcome == PASS


def test_a_shallow_clone_warns_but_can_still_commit(project, tmp_path):
    project.commit()
    shallow = project.clone(tmp_path / "shallow", "--depth=1").stage({"notes.md": "new"})
    assert shallow.gate().outcome == PARTIAL
    assert shallow.verel("precommit").status == 0
