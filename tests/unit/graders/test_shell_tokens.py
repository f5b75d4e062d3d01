"""A script's line, as words and operators."""

import pytest

from pytest_verel.graders.shell_tokens import UNKNOWN, tokens


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("mypy src 2>&1 | tee log", ["mypy", "src", "|", "tee", "log"]),
        ('mypy src > "the log" && ruff', ["mypy", "src", "&&", "ruff"]),
        ("pip install 'pytest>=8'", ["pip", "install", "pytest>=8"]),
        ("ruff $(git ls-files) ${{ env.MORE }}", ["ruff", UNKNOWN, UNKNOWN]),
        ("ruff . # all", ["ruff", "."]),
        ("echo 'open", []),
    ],
)
def test_tokens(line, expected):
    assert tokens(line) == expected
