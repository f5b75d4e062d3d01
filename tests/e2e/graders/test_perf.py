"""`perf`. The metrics here are counts, so that no test depends on the clock."""

import json
import sys

import pytest
from support.projects import FAIL, needs

from pytest_verel.graders.registry import BUILT_IN

BENCH = """
    import json, pathlib, app
    with open({runs!r}, "a") as file:
        runs = file.write(".") and file.tell()
    print("building...")
    print(json.dumps({{"cost": {{"p95": app.double(50)}}, "noisy": 900 if runs < 3 else 1}}))
"""


@pytest.fixture
def perf(project, tmp_path):
    project.write({"bench.py": BENCH.format(runs=str(tmp_path / "runs"))}).start_branch()

    def grade(budgets, **terms):
        terms = {"run": "python bench.py", "budgets": budgets, **terms}
        return project.grade(BUILT_IN["perf"], terms=terms)

    return grade


def test_a_miss_is_measured_again_before_it_fails(perf, tmp_path):
    assert perf({"cost.p95": 100}).issues == []
    assert (tmp_path / "runs").read_text() == "."
    assert perf({"noisy": 5}).issues == []

    (issue,) = perf({"cost.p95": {"min": 101}, "noisy": 5}, repeats=2).issues
    assert issue.detail == "the best of 2 runs is 100, and the budget is at least 101"


def test_a_ratio_is_to_the_base(perf, project):
    project.write({"app.py": "def double(x): return 3 * x"})

    assert perf({"cost.p95": {"ratio": 1.5}}).issues == []
    (issue,) = perf({"cost.p95": {"ratio": 1.4}}).issues
    assert "150 against the base's 100" in issue.detail

    project.write({"new.py": "print('{\"new\": 1}')"})
    (issue,) = perf({"new": {"ratio": 2}}, run="python new.py").issues
    assert (issue.kind, issue.severity) == ("unverified", "warning")


@pytest.mark.parametrize(
    ("budgets", "run", "cause"),
    [
        ({"p99": 1}, "python bench.py", "p99 has a budget, but was not measured"),
        ({"a": 1}, [sys.executable, "-c", "print('{\"a\": NaN}')"], "a has a budget"),
        ({"a": 1}, "python -c pass", "no readable result"),
        ({"a": 1}, "absent", "absent is not installed"),
        ({}, "python bench.py", "no budgets"),
    ],
)
def test_what_was_not_measured_is_an_error(perf, budgets, run, cause):
    report = perf(budgets, run=run)
    assert (report.status, cause in report.summary) == ("errored", True)


@pytest.mark.usefixtures("all_plugins")
def test_metrics_from_the_fixture_and_from_pytest_benchmark(project):
    needs(module="pytest_benchmark")
    tests = """
        from app import double
        def test_cost(verel_perf):
            verel_perf("cost", double(50))
            verel_perf("cost", 1)
            with verel_perf.timer("seconds"): double(1)
        def test_speed(benchmark): benchmark.pedantic(double, [1], rounds=2)
    """
    budgets = "perf = {repeats = 1, budgets = {cost.ratio = 1.2, seconds = 1e6, test_speed = 1e6}}"
    project.configure(pytest='addopts = "--benchmark-disable"', verel=budgets, skip=["mutation"])
    project.write({"tests/test_perf.py": tests}).start_branch()
    project.write({"app.py": "def double(x): return 2 * x + 50 * (x > 3)"})

    result = project.gate("--verel-stage=pre-merge")

    assert (result.outcome, result.grader("perf")["summary"]) == (FAIL, "2 of 3 budgets met")
    assert result.issues("perf", "message") == [("cost misses its budget",)]


def test_pytest_benchmark_s_own_json(project):
    namesakes = [{"name": "test_a", "stats": {"median": median}} for median in (2, 0.5)]
    document = {"machine_info": {}, "benchmarks": namesakes}
    project.write({"saved.json": json.dumps(document)})
    terms = {"run": "cp saved.json {output}", "budgets": {"test_a": 1}}
    assert len(project.grade(BUILT_IN["perf"], terms=terms).issues) == 1
