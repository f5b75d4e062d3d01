"""The API's result types name exactly the keys that the results have."""

import pytest

from pytest_verel import Issue, Report
from verel_hooks import api


@pytest.mark.parametrize(("typed", "model"), [(api.IssueJson, Issue), (api.GraderJson, Report)])
def test_the_parts_of_a_report_are_typed_with_the_fields_of_their_models(typed, model):
    assert [*typed.__annotations__] == [*model.model_fields]


@pytest.mark.parametrize(
    ("function", "typed"),
    [
        (api.check, api.ReportJson),
        (api.precommit, api.PrecommitResult),
        (api.prepush, api.PrepushResult),
        (api.verify, api.VerifyResult),
        (api.log, api.LogResult),
        (api.heal, api.HealResult),
    ],
)
def test_these_results_have_every_key_even_after_an_error(tmp_path, function, typed):
    result = function(repo=tmp_path / "missing")

    assert result["error"]
    assert result.keys() == typed.__annotations__.keys()
