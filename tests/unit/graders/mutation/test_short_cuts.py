"""What is tried first, what is run only once, and what may run side by side."""

import pytest

from pytest_verel.graders.mutation.likely_killers import LikelyKillers
from pytest_verel.graders.mutation.warm_ups import warm_ups
from pytest_verel.messages.mutation import Edit, Mutant
from pytest_verel.messages.trial import TrialRequest
from pytest_verel.tracing.trace import Activity, Effect, SetUp, Trace


def mutant(line, probe="p"):
    return Mutant("app.py", line, Edit("constant", 0, 1, "2"), probe, "f", line, None)


def trace_of(tests, **more):
    return Trace([*tests], tests, **more)


def reaching(probes="", seconds=0.01, effects=Effect.NONE):
    return Activity(frozenset(probes), effects, seconds)


def test_the_killer_of_the_same_line_comes_first_and_then_the_most_successful():
    killers = LikelyKillers(Trace())
    for line, test in [(1, "once"), (2, "twice"), (3, "twice"), (4, "same line"), (4, "absent")]:
        killers.note(mutant(line), test)
    found = killers.among(mutant(4), ["never", "once", "twice", "same line"])
    assert found == ["same line", "twice", "once"]


def test_each_way_through_the_code_is_tried_early_and_the_rarest_first():
    tests = {"a": reaching("p"), "b": reaching("p"), "rare": reaching("pq"), "far": reaching("q")}
    assert LikelyKillers(trace_of(tests)).among(mutant(1), tests) == ["rare", "a"]


THREE = {mutant(line): ["t.py::c"] for line in (1, 2, 3)}


def test_the_first_test_is_quick_quiet_and_near_and_reaches_no_mutant():
    tests = {
        "other.py::a": reaching(),
        "t.py::good": reaching(),
        "t.py::slow": reaching(seconds=5),
        "t.py::writes": reaching(effects=Effect.WRITES),
        "t.py::fails": reaching(),
        "t.py::c": reaching("p"),
        "t.py::later": reaching(),
    }
    trace = trace_of(tests, failed={"t.py::fails"})
    assert warm_ups(trace, THREE) == [TrialRequest(("t.py::good",), warms_up=True)]
    assert warm_ups(trace, {mutant(1): ["t.py::c"]}) == []


def test_the_fixtures_are_those_that_cost_the_mutants_tests_most():
    set_ups = [
        SetUp(("browser",), 9, "other.py::a", {"other.py"}),
        SetUp(("settings",), 0.05, "t.py::c", {"t.py"}),
        SetUp(("database",), 2, "other.py::a", {"other.py", "t.py"}),
    ]
    trace = trace_of({"other.py::a": reaching("p"), "t.py::c": reaching("p")}, set_ups=set_ups)
    wanted = TrialRequest(("other.py::a",), warms_up=True, fixtures=("database",))
    assert warm_ups(trace, THREE) == [wanted]

    trace.start.effects = Effect.SHARES
    assert warm_ups(trace, THREE) == []


@pytest.mark.parametrize(
    ("effects", "is_self_contained"),
    [(Effect.NONE, True), (Effect.WRITES, True), (Effect.SHARES, False), (Effect.SPAWNS, False)],
)
def test_mutants_run_beside_replays_only_if_the_tests_share_nothing(effects, is_self_contained):
    assert trace_of({"t": reaching(effects=effects)}).is_self_contained is is_self_contained
    assert not Trace().is_self_contained
