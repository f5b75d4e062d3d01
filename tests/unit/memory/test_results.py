"""The types of memory's results name exactly the keys that the results have."""

from typing import get_type_hints

import pytest
from support.remembering import ok


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("remember", ["auth", "is", "tokens"]),
        ("recall", ["auth"]),
        ("history", ["auth"]),
        ("check_before_act", ["auth", "is"]),
        ("safe_recall", ["auth"]),
        ("get", ["auth", "is"]),
        ("list", []),
        ("stats", []),
        ("policy", []),
        ("attest", ["auth", "is"]),
        ("consolidate", []),
        ("expire", []),
        ("erase", ["auth"]),
        ("audit", []),
        ("export", []),
    ],
)
def test_a_result_has_the_keys_of_its_type(memory, name, arguments):
    method = getattr(memory, name)
    typed = get_type_hints(method)["return"]

    assert ok(method(*arguments)).keys() == typed.__annotations__.keys()
