import pytest
from support.projects import ALL_PLUGINS, FAIL, NO_EVIDENCE, PASS, Project, fake_tool, needs

OLD = "def untouched(x):\n    return x + 1\n\n\n"
ADULT = "def is_adult(age):\n    return age >= 18\n"
WEAK = "from shop.rules import is_adult\ndef test(): assert is_adult(40) and not is_adult(3)\n"
STRONG = WEAK + "def test_edge(): assert is_adult(18) and not is_adult(17)\n"
RULES = "src/shop/rules.py"
PYPROJECT = """
    [tool.pytest.ini_options]
    addopts = "--verel"
    pythonpath = ["src"]
    [tool.verel]
    skip = ["ruff", "mypy", "bandit", "integrity"]
"""
WITH_COVERAGE = {"pyproject.toml": PYPROJECT.replace("--verel", "--verel --cov=shop")}


@pytest.fixture
def shop(folder, monkeypatch):
    needs(module="mutmut")
    # The grader passes options of these two wherever they are installed.
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_verel.plugin,xdist.plugin,pytest_cov.plugin")
    files = {"pyproject.toml": PYPROJECT, "src/shop/__init__.py": "", RULES: OLD}
    return folder.write(files | {"tests/test_old.py": "def test(): pass"}).start_branch()


def mutate(project, *arguments, **options):
    return project.gate("--verel-with", "mutmut", *arguments, **options)


def test_survivors_are_shown_with_their_edits_on_changed_lines_only_even_across_a_rename(shop):
    source = "class Cart:\n    def total(self, n):\n        fee = 1\n        return n + 2\n"
    test = "from shop.{} import Cart\ndef test(): Cart().total(1)\n"
    shop.write(WITH_COVERAGE)
    shop.write({"src/shop/bag.py": source, "tests/test_cart.py": test.format("bag")}).start_branch()
    shop.write({RULES: OLD + ADULT, "tests/test_rules.py": WEAK}).commit()
    (shop / "src/shop/bag.py").unlink()
    moved = source.replace("n + 2", "n").replace("= 1", "= 1\n        n *= n")
    shop.write({"src/shop/cart.py": moved, "tests/test_cart.py": test.format("cart")})
    status = ("status", "--porcelain", "--", ":!.coverage", ":!*.pyc")
    before = shop.git(*status)

    result = mutate(shop)

    assert result.outcome == FAIL
    assert set(result.issues("mutmut", "path", "line")) == {(RULES, 6), ("src/shop/cart.py", 4)}
    found = result.issues("mutmut", "path", "kind", "detail")
    assert [issue[1:] for issue in found if issue[0] == RULES] == [
        ("surviving_mutant", "- return age >= 18\n+ return age > 18\nthis line has 1 more survivor")
    ]
    assert "`return age >= 18` becomes `return age > 18`" in result.summary
    assert shop.git(*status) == before


def test_tests_that_kill_every_mutant_pass_in_a_subfolder_with_its_own_settings(shop, tmp_path):
    conftest = "def pytest_verel_configure(policy): policy.require('mutmut')"
    shop.write({RULES: ADULT, "tests/test_rules.py": STRONG, "conftest.py": conftest})
    shop.write(
        {"setup.cfg": "[mutmut]\ndo_not_mutate = */legacy.py\n", "src/shop/legacy.py": ADULT}
    )
    shop.write(WITH_COVERAGE)
    (shop / ".git").rename(tmp_path / "old.git")
    outer = Project(tmp_path / "monorepo é").configure(skip=["integrity"]).start_branch()
    inner = Project(shop.root.rename(outer / "a shop"))

    result = inner.gate("-n1", "--verel-stage=pre-merge", env=ALL_PLUGINS)

    assert result.outcome == PASS
    assert "mutation" not in [report["name"] for report in result.report["reports"]]
    assert result.grader("mutmut")["summary"] == "2 of 2 mutants killed"
    assert result.grader("mutmut")["scanned"] == ["a shop/src/shop/__init__.py", f"a shop/{RULES}"]
    assert "a shop/src/shop/legacy.py" in result.grader("mutmut")["excluded"]


def test_a_changed_function_that_no_test_calls_is_one_issue(shop):
    result = mutate(shop.write({RULES: OLD + ADULT}))
    assert result.issues("mutmut", "kind", "line", "message") == [
        ("untested_code", 6, "no test reaches this changed code in is_adult")
    ]


def test_a_mutant_cannot_reach_the_users_ignored_files(shop):
    source = b"""\xef\xbb\xbfdef tidy(folder):
    for file in folder.iterdir():
        if file.suffix == ".tmp":
            file.unlink()
"""
    test = """
        import pathlib, subprocess, sys
        from shop.rules import tidy
        def test():
            tidy(pathlib.Path("data"))
            tidy(pathlib.Path("link"))
            subprocess.run([sys.executable, "-c", "import rules"], cwd="src/shop", check=True)
    """
    shop.write(
        {".gitignore": "data/", "data/precious.txt": "", RULES: source, "tests/test_a.py": test}
    )
    (shop / "link").symlink_to(shop / "data")

    result = mutate(shop)

    assert {kind for (kind,) in result.issues("mutmut", "kind")} == {"surviving_mutant"}
    assert (shop / "data/precious.txt").exists()


def test_it_does_not_run_on_failing_tests(shop):
    result = mutate(shop.write({RULES: ADULT, "tests/test_bad.py": "def test(): assert 0"}))
    assert (result.grader("mutmut")["status"], result.report["verdict"]) == ("skipped", "fail")


def test_tests_that_fail_in_the_copy_are_an_error_and_not_a_kill(shop):
    picky = STRONG + "import os\ndef test_place(): assert 'VEREL_CONFINED' not in os.environ\n"
    result = mutate(shop.write({RULES: ADULT, "tests/test_rules.py": picky}))
    assert result.outcome == NO_EVIDENCE
    assert "test_place" in result.summary


def test_mutants_with_no_clear_result_are_an_error_although_mutmut_exits_zero(shop):
    conftest = """
        import os
        def pytest_sessionfinish(session):
            if "__mutmut_" in os.environ.get("MUTANT_UNDER_TEST", ""):
                session.exitstatus = 77
    """
    result = mutate(shop.write({RULES: ADULT, "tests/test_a.py": STRONG, "conftest.py": conftest}))
    assert result.outcome == NO_EVIDENCE
    assert "no result for 2 mutants" in result.summary


def test_a_mutmut_that_does_nothing_is_an_error(shop, tmp_path):
    result = mutate(shop.write({RULES: ADULT}), env=fake_tool(tmp_path / "fake", "mutmut", ""))
    assert result.outcome == NO_EVIDENCE


def test_a_hidden_base_skips_it_with_a_warning_or_fails_pre_merge(shop, tmp_path):
    shop.write({RULES: ADULT}).commit()
    shallow = shop.clone(tmp_path / "shallow", "--depth=1")

    assert mutate(shallow).outcome == ("warn", False, 0)
    assert mutate(shallow, "--verel-stage=pre-merge").outcome == NO_EVIDENCE
