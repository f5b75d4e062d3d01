"""What one process writes, another reads back as the same values."""

from pathlib import Path

import pytest

from pytest_verel.messages import test_id, test_run
from pytest_verel.messages.json_files import ResultFile, read_request, write_request
from pytest_verel.messages.mutation import Edit, Mutant, OuterFunction
from pytest_verel.messages.replay import ReplayedTest, ReplayFailure, ReplayResults
from pytest_verel.messages.trial import TrialRequest


def test_a_request_keeps_its_types_and_any_text(tmp_path):
    edit, outer = Edit("constant", 1, 2, "é\udc80\n"), OuterFunction(("Cart",), 3, 9)
    mutant = Mutant("app.py", 4, edit, "0-4-8", "Cart.total", 9, outer)
    request = TrialRequest(("a.py::t",), mutant, frozenset({"a.py"}), original=Path("/shop"))
    write_request(tmp_path, request)
    assert {read_request(tmp_path, TrialRequest)} == {request}


def test_results_are_read_up_to_a_line_that_a_crash_cut_short(tmp_path):
    test = test_id.TestId("a.py", "test", "[1]")
    failed = ReplayedTest(test_run.TestOutcome.FAILED, ReplayFailure("no", values=("1", "2")))
    parts = [ReplayResults(begun={test}), ReplayResults(tests={test: failed})]
    file = ResultFile(tmp_path / "results")
    assert file.read(ReplayResults) == []
    for part in parts:
        file.append(part)
    with (tmp_path / "results").open("a") as raw:
        raw.write('{"tests": [')
    assert file.read(ReplayResults) == parts


@pytest.mark.parametrize(
    ("nodeid", "parts"),
    [
        ("a.py::Cart::test@db", ("a.py", "Cart::test", "")),
        ("a.py::test[me@host]", ("a.py", "test", "[me@host]")),
        ("a.py::test[x::y[0]]@db", ("a.py", "test", "[x::y[0]]")),
        ("@scope/a.py", ("@scope/a.py", "", "")),
    ],
)
def test_an_id_is_split_into_its_parts_without_its_xdist_group(nodeid, parts):
    assert test_id.TestId.parse(nodeid) == parts
