"""What the grader reports, and how it is set up."""

import pytest
from support.projects import FAIL, PARTIAL, PASS, WARN, fates

OLD = "def untouched(x):\n    return x + 1\n\n\n"
ADULT = "def is_adult(age):\n    return age >= 18\n"
WEAK = "from rules import is_adult\ndef test_far(): assert is_adult(40) and not is_adult(3)\n"
STRONG = WEAK + "def test_edge(): assert is_adult(18) and not is_adult(17)\n"


def test_a_survivor_is_shown_once_for_its_line_with_the_tests_that_ran_it(mutate, folder):
    counted = "def test_other(tmp_path): open(os.environ['RUNS'], 'a').write('.')\n"
    runs = folder.root.parent / "runs"
    files = {"rules.py": OLD + ADULT, "test_it.py": f"import os\n{WEAK}{counted}"}

    result = mutate(files, base={"rules.py": OLD}, env={"RUNS": str(runs)})

    assert result.outcome == FAIL
    assert result.grader("mutation")["summary"] == "1 of 3 mutants killed, 2 survived"
    assert result.issues("mutation", "kind", "path", "line", "detail") == [
        (
            *("surviving_mutant", "rules.py", 6),
            "- return age >= 18\n+ return age > 18\n"
            "still green: test_it.py::test_far\nthis line has 1 more survivor",
        )
    ]
    assert runs.read_text() == ".", "a test that reaches no mutant runs once"

    (fingerprint,) = result.issues("mutation", "fingerprint")[0]
    assert folder.verel("accept", fingerprint, "--reason=fine").status == 0
    folder.git("add", "verel-waivers.toml")
    assert mutate({}, env={"RUNS": str(runs)}).outcome == WARN
    folder.start_branch()
    assert mutate({}, env={"RUNS": str(runs)}).outcome == PASS, "the waiver is not called stale"


def test_tests_that_kill_every_mutant_give_a_receipt_that_verifies(mutate, folder):
    result = mutate({"rules.py": ADULT, "test_it.py": STRONG})
    assert result.outcome == PASS
    assert (result.grader("mutation")["scanned"], result.grader("mutation")["notes"]) == (
        ["rules.py"],
        [],
    )
    assert folder.verel("verify", "--stage=pre-merge").status == 0


def test_unreached_logic_gates_once_for_each_block_unless_it_cannot_run_here(mutate):
    rules = """
        import sys
        def fee(n):
            if n == 7:
                n += 1
                if n > 3:
                    return n * 2
            if n == 9:
                raise ValueError("nine")
            if sys.platform == "plan9":
                return n + 5
            if n == 11:  # pragma: no cover
                return 3
            return n
        def never(cart, item):
            cart.last = item
    """
    result = mutate(
        {"rules.py": rules, "test_it.py": "from rules import fee\ndef test(): assert fee(1) == 1"}
    )
    untested = result.issues("mutation", "kind", "line", "message", "detail")
    assert [issue[1:] for issue in untested if issue[0] == "untested_code"] == [
        (4, "no test reaches this changed code in fee", "lines 4 to 6"),
        (8, "no test reaches this changed code in fee", None),
        (15, "no test reaches this changed code in never", None),
    ]
    assert "2 changed lines left alone by `# pragma`" in result.summary


def test_a_guard_needs_a_test_that_it_turns_someone_away(mutate):
    access = "def admin_required(view):\n    return lambda user: user == 'admin' and view(user)\n"
    views = """
        from access import admin_required
        @admin_required
        def show(user): return "shown"
        @admin_required
        def drop(user): return "dropped"
    """
    tests = """
        from views import drop, show
        def test(): assert show("admin") and drop("admin") and not show("guest")
    """
    result = mutate({"views.py": views, "test_it.py": tests}, base={"access.py": access})
    assert result.issues("mutation", "line", "rule") == [(4, "survived")]


def test_a_moved_and_reformatted_function_has_no_mutants_unless_its_file_is_asked_for(
    mutate, folder
):
    base = {"old.py": ADULT, "test_it.py": WEAK}
    folder.configure(skip=["secrets"]).write(base).start_branch()
    (folder / "old.py").unlink()
    moved = mutate({"rules.py": ADULT.replace("age >= 18", "(\n        age >= 18\n    )")})
    assert (moved.outcome, moved.report["mutants"]) == (PASS, [])

    whole = folder.pytest("--verel-mutate", "rules.py")
    assert (whole.outcome, whole.report["stage"]) == (FAIL, "inner-loop")
    assert fates(whole)["survived"] == {"age > 18", "age >= 19"}


@pytest.mark.parametrize(
    ("setting", "why", "tried"),
    [("cap = 2", "the `cap` is 2", {2, 4}), ("budget = 1e-9", "the `budget` of 1e-09 s", set())],
)
def test_what_goes_untried_is_counted_and_warns(mutate, setting, why, tried):
    rules = ADULT + "def half(n):\n    return n / 2\n"
    tests = STRONG + "from rules import half\ndef test_half(): assert half(6) == 3\n"
    result = mutate({"rules.py": rules, "test_it.py": tests}, verel=f"mutation.{setting}")
    assert result.outcome == WARN
    assert f"{6 - len(tried)} mutants went untried: {why}" in result.summary
    assert {m["line"] for m in result.report["mutants"] if m["fate"] == "killed"} == tried


def test_excluding_a_file_is_a_looser_policy(mutate, folder):
    folder.configure(skip=["secrets"]).start_branch()
    folder.configure(skip=["secrets"], verel='mutation.exclude = ["gen/*_pb2.py"]')
    result = mutate({"gen/a_pb2.py": ADULT, "test_it.py": "def test(): pass"})
    assert (result.outcome, result.report["mutants"]) == (WARN, [])
    assert "gen/a_pb2.py" in result.grader("mutation")["excluded"]
    assert "keeps gen/*_pb2.py from mutation testing" in result.summary


@pytest.mark.parametrize(
    ("arguments", "setting", "complaint"),
    [
        (["--verel-mutate=nope.py"], "", "'nope.py' does not exist"),
        (["--verel-mutate=pyproject.toml"], "", "holds no Python source"),
        (["--verel-mutate-shard=3/2"], "", "takes I/N"),
        (["--verel-stage=inner-loop", "--verel-mutate-shard=1/2"], "", "needs `mutation`"),
        ([], "mutation.jobs = 0", "[tool.verel.mutation]: `jobs` must be a whole number"),
        ([], "mutation.budgit = 3", "Did you mean 'budget'?"),
    ],
)
def test_bad_input_is_a_usage_error(mutate, arguments, setting, complaint):
    result = mutate({"test_it.py": "def test(): pass"}, *arguments, verel=setting)
    assert (result.status, complaint in result.stderr) == (4, True), result.output


def test_it_does_not_run_on_failing_tests(mutate):
    result = mutate({"rules.py": ADULT, "test_it.py": WEAK + "def test_bad(): assert 0"})
    assert (result.grader("mutation")["status"], result.status) == ("skipped", 1)


def test_a_changed_file_that_cannot_be_parsed_is_no_pass(mutate):
    result = mutate({"rules.py": "def f(:\n", "test_it.py": "def test(): pass"})
    assert result.outcome == WARN
    assert result.issues("mutation", "path", "rule") == [("rules.py", "not-mutated")]


def test_a_projects_own_grader_cannot_be_named_mutation(mutate):
    conftest = """
        from pytest_verel import Grader, Issue
        def pytest_verel_graders():
            return [Grader("mutation", lambda project: [Issue(message="our own")])]
    """
    result = mutate({"rules.py": ADULT, "test_it.py": STRONG, "conftest.py": conftest})
    assert (result.status, "already a grader named 'mutation'" in result.stderr) == (4, True)


class TestShards:
    FILES = {  # noqa: RUF012
        "rules.py": ADULT + "def half(n):\n    return n / 2\n",
        "test_a.py": WEAK + "from rules import half\ndef test_half(): assert half(0) == 0\n",
        "test_b.py": "from rules import is_adult\ndef test(): assert is_adult(18)\n",
    }

    @pytest.fixture
    def shard(self, mutate, tmp_path):
        def run(name, *arguments):
            result = mutate(self.FILES, f"--verel-dir={tmp_path / name}", *arguments)
            return result.status, tmp_path / name

        return run

    def test_shares_of_the_mutants_join_into_the_verdict_of_a_whole_run(
        self, shard, mutate, folder
    ):
        (first, one), (second, two) = (
            shard(f"s{n}", f"--verel-mutate-shard={n}/2") for n in (1, 2)
        )
        assert (first, second) == (0, 1)
        fields = ("line", "message", "detail", "fingerprint")
        whole = mutate({})

        merged = folder.verel("merge", one, two)

        assert merged.outcome == FAIL
        assert merged.issues("mutation", *fields) == whole.issues("mutation", *fields)
        assert merged.grader("mutation")["summary"] == "4 of 6 mutants killed, 2 survived"
        lone = folder.verel("merge", one)
        assert (lone.status, "no shards tried 3 mutants" in lone.summary) == (1, True)

    def test_one_shards_tests_kill_what_survives_anothers(self, shard, mutate, folder):
        assert mutate(self.FILES, "test_a.py", "--verel-strict").outcome == PARTIAL
        (_, one), (_, two) = shard("a", "test_a.py"), shard("b", "test_b.py")

        merged = folder.verel("merge", one, two)

        assert merged.issues("mutation", "line", "severity") == [(4, "error")]
        (fingerprint,) = merged.issues("mutation", "fingerprint")[0]
        folder.verel("accept", fingerprint, "--reason=fine")
        (_, one), (_, two) = shard("a", "test_a.py"), shard("b", "test_b.py")
        assert folder.verel("merge", one, two).outcome == WARN
