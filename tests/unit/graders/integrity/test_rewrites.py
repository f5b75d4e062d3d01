"""Where two values differ, which of the places are shown, and which hunk is to blame."""

import ast
from dataclasses import astuple, dataclass
from unittest.mock import Mock

import pytest

from pytest_verel.bus.rewrites import Rewrite, ValueChange
from pytest_verel.graders.integrity.expected_literals import rewritten_literals
from pytest_verel.graders.integrity.find_causes import affordable_trials, find_causes
from pytest_verel.graders.integrity.replacement_tests import by_function
from pytest_verel.graders.integrity.source_hunks import Hunk
from pytest_verel.graders.integrity.value_differences import Differences
from pytest_verel.messages import test_id
from pytest_verel.session.plugins.replay_values import operand
from pytest_verel.system.masking import Redactor

WORDS = " ".join(f"word{n}" for n in range(200))
LOOP = "for x, y in [(1, {}), (3, 4)]: assert f(x{}) == y"
KEY = "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n" + WORDS


@dataclass
class Bill:
    note: str
    vat: int


def differences(old, new, subject="v"):
    sides = (operand(subject, value, str) for value in (old, new))
    return Differences(Redactor(frozenset({"s3cr3t-value"}))).between(subject, *sides)


@pytest.mark.parametrize(
    ("old", "new", "places"),
    [
        ([1, 2], [1, 3], [("v", "[1, 2]", "[1, 3]")]),
        (Bill(WORDS, 1), Bill(WORDS, 2), [("v.vat", "1", "2")]),
        (
            {"a": WORDS, "b": 1},
            {"c": 2, "a": WORDS},
            [("v['c']", "absent", "2"), ("v['b']", "1", "absent")],
        ),
        ([*range(99)], [-1, *range(98), 7], [("v[0]", "absent", "-1"), ("v[99]", "98", "7")]),
        ({*range(99)}, {*range(100)}, [("v", "absent", "99")]),
        (
            f"{WORDS}\nvat: 1\n",
            f"{WORDS}\nnew: 0\nvat: 2\n",
            [("v, line 2", "absent", "new: 0"), ("v, line 3", "vat: 1", "vat: 2")],
        ),
        (f"{WORDS}\nend\n", f"{WORDS}\nend", [("v, line 2", "'end\\n'", "'end'")]),
        (
            {"a": WORDS, "api_key": "abcd1234"},
            {"a": WORDS, "api_key": "abcd1235"},
            [("v['api_key']", "'•••'", "'•••'")],
        ),
        (KEY.format("A" * 64), KEY.format("B" * 64), [("v, line 2", "'•••\\n'", "'•••\\n'")]),
        ("s3cr3t-value", "", [("v", "'•••'", "''")]),
    ],
)
def test_each_place_that_differs(old, new, places):
    assert [*map(astuple, differences(old, new))] == places


def test_a_value_is_masked_for_the_name_of_its_subject():
    assert differences("hunter2x", "hunter3x", "user.password")[0].new == "'•••'"


def test_a_long_line_is_shown_around_each_difference():
    first, last = differences(f"one {WORDS} 17", f"two {WORDS} 19")
    assert (first.old[:10], first.new[:10]) == ("'one word0", "'two word0")
    assert (last.old[-11:], last.new[-11:]) == ("word199 17'", "word199 19'")


@pytest.mark.parametrize(
    "make",
    [
        lambda more, vat: {
            "rows": [{"n": n} | ({"id": -n} if more else {}) for n in range(300)],
            "vat": vat,
        },
        lambda more, vat: "".join(f"price: {n + more / 2}\n" for n in range(300)) + f"vat: {vat}",
        lambda more, vat: "".join(
            f"row,{vat if n == 250 else n}{',EUR' * more}\n" for n in range(300)
        ),
    ],
    ids=["fields", "lines", "columns"],
)
def test_a_change_to_every_row_leaves_room_for_the_one_that_is_different(make):
    rewrite = Rewrite("test", differences(make(False, 1754), make(True, 1929)), 0, []).shortened(5)
    assert any("1754" in value.old and "1929" in value.new for value in rewrite.values)
    assert len(rewrite.values) == 5 < rewrite.left_out


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("assert f(1) == 2", "assert f(1, by=3) == 2", []),
        ("assert f(1) == 2; assert g(1) == 3", "assert g(1) == 3", []),
        ("assert f(1) == 2", "assert f(4, by=3) == 5", []),
        ("y = 2; assert f(1) == y", "y = 5; assert f(1, 0) == y", [("2", "5")]),
        (LOOP.format(2, ""), LOOP.format(5, ", 0"), [("2", "5")]),
        ("assert 2 == f(1)", "assert 5 == f(1, by=3)", [("2", "5")]),
        ("self.assertEqual(f(1), 2)", "with raises(TypeError): f(1)", [("2", "TypeError raised")]),
    ],
)
def test_the_values_of_a_test_that_cannot_run(old, new, found):
    assert [each[1:] for each in rewritten_literals(ast.parse(old), ast.parse(new))] == found


def test_the_rows_of_a_test_that_cannot_run():
    test = "@mark.parametrize('x, y', [(1, 2), (3, {})])\ndef test(x, y): assert f(x{}) == y"
    forms = (ast.parse(text).body[0] for text in [test.format(6, ""), test.format(5, ", 'm'")])
    assert [each[1:] for each in rewritten_literals(*forms)] == [("6", "5")]


@pytest.mark.parametrize("culprits", [[0], [29], [2, 3]])
def test_the_hunks_whose_undoing_brings_values_back_are_found_among_many(culprits):
    hunks = [Hunk(f"{number}.py") for number in range(30)]

    def without(undone):
        return {"test": {ValueChange(str(n), "1", "2") for n in culprits if hunks[n] not in undone}}

    causes = find_causes(hunks, without([]), lambda groups: [*map(without, groups)])
    assert causes == {"test": {hunks[number]: True for number in culprits}}


@pytest.mark.parametrize("culprits", [[0], [29], [2, 3], [0, 11, 17, 29]])
def test_more_jobs_find_the_same_causes_in_fewer_rounds(culprits):
    hunks = [Hunk(f"{number}.py") for number in range(30)]

    def changes(undone):
        return {"test": {ValueChange(str(n), "1", "2") for n in culprits if hunks[n] not in undone}}

    def search(jobs):
        without = Mock(side_effect=lambda groups: [*map(changes, groups)])
        return find_causes(hunks, changes([]), without, jobs), without.call_count

    (alone, rounds_alone), (together, rounds_together) = search(1), search(4)
    assert together == alone
    assert rounds_together < rounds_alone


def test_look_alikes_are_numbered_by_their_files_whichever_ran_first():
    tests = [test_id.TestId.parse(f"{file}::test[1]") for file in ("b.py", "a/z.py", "a.py")]
    assert [test.path for test in by_function(dict.fromkeys(tests))] == ["a/z.py", "a.py", "b.py"]


@pytest.mark.parametrize(
    ("run", "suite", "trials"), [(1, 0, 10), (8, 5, 0), (8, 50, 3), (4, 900, 10)]
)
def test_slow_runs_get_few_trials(run, suite, trials):
    hunks, changes = [Hunk(f"{n}.py") for n in range(30)], {"test": {ValueChange("v", "1", "2")}}
    without = Mock(return_value=[{}])

    find_causes(hunks, changes, without, 1, affordable_trials(run, suite))

    assert without.call_count == trials


def test_without_a_trial_a_hunk_is_only_a_candidate():
    hunks, changes = [Hunk("a.py"), Hunk("b.py")], {"test": {ValueChange("v", "1", "2")}}
    assert find_causes(hunks, changes, lambda groups: []) == {"test": dict.fromkeys(hunks, False)}
