"""The graders' tables in `[tool.verel]`."""

from pathlib import Path

import pytest

from pytest_verel.engine.settings import parse_settings
from pytest_verel.errors import SettingsError


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("commands.a.run = 'true'", "needs `format`"),
        ("perf.budgets.a = {most = 1}", "max, min, ratio"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        parse_settings(Path("pyproject.toml"), f"[tool.verel]\n{settings}".encode())
