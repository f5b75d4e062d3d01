import pytest
from support.projects import BANDIT, found

EVAL = "eval(input())\n"


def test_medium_gates_and_the_rest_is_advisory(folder):
    source = "import subprocess\neval(input())\nq = 'select * from t where a = ' + input()\n"
    report = folder.write({"a.py": source}).grade(BANDIT)
    assert [(issue.rule, issue.line, issue.severity) for issue in report.issues] == [
        ("B404", 1, "info"),
        ("B307", 2, "error"),
        ("B608", 3, "warning"),
    ]


def test_folders_are_left_out_by_whole_component_and_only_outside_a_package(folder):
    left_out = ["tests/a.py", "src/examples/a.py", "scripts/a.py", "build/a.py", "venv/a.py"]
    left_out += ["benchmarks/a.py", "e2e/a.py"]
    kept = [".github/a.py", "hr/__init__.py", "hr/scripts/a.py", "latest/a.py", "src/contests.py"]
    report = folder.write(dict.fromkeys(left_out + kept, EVAL)).grade(BANDIT)
    assert [path for path, _, _ in found(report)] == report.scanned == kept
    assert report.excluded == sorted(left_out)


def test_a_project_that_lives_in_such_a_folder_is_still_scanned(folder):
    folder.write({"examples/shop/a.py": EVAL}).commit()
    assert found(folder.grade(BANDIT, cwd="examples/shop")) == [("examples/shop/a.py", 1, "B307")]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("pyproject.toml", '[tool.bandit]\nexclude_dirs = ["gen"]\nskips = ["B102"]'),
        (".bandit", "[bandit]\nexclude = ./gen,other\nskips = B102"),
        (".bandit", "exclude_dirs: ['/gen/']\nskips: [B102]"),
        ("bandit.yaml", "exclude_dirs: ['*/gen/*']\nskips: [B102]"),
    ],
)
def test_the_projects_settings_apply_and_match_no_substring(folder, name, settings):
    files = {name: settings, "gen/a.py": EVAL, "agent.py": EVAL + "exec(input())"}
    report = folder.write(files).grade(BANDIT)
    assert (found(report), report.scanned) == ([("agent.py", 1, "B307")], ["agent.py"])
    assert name in report.suite.files


def test_an_exclude_that_starts_with_a_dot_means_that_folder_alone(folder):
    files = {"bandit.yaml": "exclude_dirs: [./tools]", "tools/a.py": EVAL, "src/tools/a.py": EVAL}
    assert folder.write(files).grade(BANDIT).scanned == ["src/tools/a.py"]


def test_a_nested_settings_file_cannot_silence_the_project(folder):
    report = folder.write({"sub/.bandit": "[bandit]\nskips = B307", "a.py": EVAL}).grade(BANDIT)
    assert found(report) == [("a.py", 1, "B307")]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("bandit.yaml", "skips: ["),
        (".bandit", "[bandit]\nconfigfile = absent.yaml"),
        ("pyproject.toml", '[tool.bandit]\ntests = ["B307"]\nskips = ["B307"]'),
        pytest.param("bandit.yaml", "[" * 2000, id="nested-too-deeply"),
    ],
)
def test_broken_settings_fail(folder, name, settings):
    report = folder.write({name: settings, "a.py": ""}).grade(BANDIT)
    assert (report.status, report.verdict) == ("errored", "fail")
    assert "cannot use its configuration" in report.summary


def test_a_file_that_bandit_cannot_parse_is_an_error_and_was_not_scanned(folder):
    report = folder.write({"a.py": "x = 1\ndef f(:\n", "b.py": ""}).grade(BANDIT)
    assert (found(report), report.scanned) == ([("a.py", 2, "not-scanned")], ["b.py"])
    assert report.issues[0].severity == "error"


def test_a_check_that_crashes_is_an_error(folder):
    files = {"bandit.yaml": "hardcoded_tmp_directory: {tmp_dirs: 7}", "a.py": "x = 'text'\n"}
    report = folder.write(files).grade(BANDIT)
    assert (found(report), report.scanned) == ([("a.py", 1, "crashed-check")], [])


def test_enough_files_for_a_progress_bar_and_several_batches(folder):
    files = {f"{'long' * 50}{number:03}.py": EVAL for number in range(150)}
    report = folder.write(files).grade(BANDIT)
    assert [path for path, _, _ in found(report)] == report.scanned == sorted(files)


def test_suppressions_are_counted(folder):
    source = "eval(input())  # nosec because\neval(input())  # nosec B307\n"
    report = folder.write({"a.py": source}).grade(BANDIT)
    assert (found(report), report.notes) == ([], ["2 findings suppressed by `# nosec`"])


def test_a_password_is_never_copied(folder):
    folder.write({"a.py": "password = 'hunter2'\n" + EVAL}).start_branch()
    report = folder.write({"b.py": ""}).grade(BANDIT)
    assert ("a.py", 1, "B105") in found(report, new=False)
    cached = "".join(file.read_text() for file in folder.root.parent.glob("cache/bandit/*"))
    assert "B105" in cached
    assert "hunter2" not in report.model_dump_json() + cached


def test_asserts_in_a_test_file_are_not_worth_a_word(folder):
    report = folder.write({"test_a.py": "assert 1\n", "a.py": "assert 1\n"}).grade(BANDIT)
    assert found(report) == [("a.py", 1, "B101")]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:stevedore")
def test_what_goes_into_a_query_or_command_decides_its_severity(folder):
    source = """
        import os, shlex
        def f(db, name, number: int):
            query = f"select a from t where b = '{name}'"
            db.execute(query)
            db.execute(f"select a from {TABLE} where b = {int(name)}")
            db.execute(f"select a from t where b = {number}")
            db.execute(f"drop table {name}")
            db.execute(f"drop table {name}")  # nosec B608
            os.system("/bin/ls " + shlex.quote(name))
            os.system("/bin/ls " + name)
    """
    report = folder.write({"a.py": source, "test_a.py": source}).grade(BANDIT)
    errors = [(issue.path, issue.line) for issue in report.issues if issue.severity == "error"]
    assert errors == [*(("a.py", n) for n in (3, 6, 7, 10)), ("test_a.py", 6), ("test_a.py", 10)]
    assert [line for path, line, _ in found(report) if path == "a.py"] == [3, 5, 6, 7, 9, 10]

    report = folder.write({".bandit": "[bandit]\nskips = B608"}).grade(BANDIT)
    assert {rule for _, _, rule in found(report)} == {"B605"}


def test_an_old_injection_is_debt_until_another_value_goes_in(folder):
    source = """
        def old(db, name):
            query = f"select a from t where b = '{{name}}'"
            db.execute(query)
        def edited(db, name):
            table = {}
            query = f"select a from {{table}}"
            db.execute(query)
    """
    folder.write({"a.py": source.format("'t'")}).start_branch()
    report = folder.write({"a.py": source.format("name")}).grade(BANDIT)
    assert (found(report, new=False), found(report)) == (
        [("a.py", 2, "B608")],
        [("a.py", 6, "B608")],
    )
    assert report.issues[0].fingerprint == "20bcd7eb16b29665"  # which a released waiver may name
