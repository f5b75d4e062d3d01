"""Settings and waivers, damaged: each is read, or refused in words. Any name fits a manifest."""

import os
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st
from support.damage import garbled
from support.projects import REPOSITORY

from pytest_verel.engine.settings import parse_settings
from pytest_verel.errors import SettingsError
from pytest_verel.memory.waivers import parse_waivers
from pytest_verel.receipts import manifest
from pytest_verel.system import pytest_settings

WAIVERS = (REPOSITORY / "tests/memory/released/v1/verel-waivers.toml").read_text()
SETTINGS = """\
[tool.pytest.ini_options]
addopts = "-q"
[tool.verel]
stage = "pre-merge"
skip = ["mypy"]
timeout = 5
mutation = {cap = 3, exclude = ["a"]}
[tool.verel.stages.pre-merge]
strict = true
"""


@given(garbled(SETTINGS))
@example("a = " + "[" * 2000)
def test_settings_give_a_policy_or_name_their_file(text):
    pytest_settings.read("pyproject.toml", text)
    try:
        found = parse_settings(Path("pyproject.toml"), text.encode())
        assert found is None or found.policy(None).timeout > 0
    except SettingsError as refusal:
        assert str(refusal).startswith("pyproject.toml:")  # noqa: PT017


@given(garbled(WAIVERS))
def test_waivers_have_reasons_or_name_their_line(text):
    try:
        assert all(entry.reason for entry in parse_waivers(Path("w"), text.encode()))
    except SettingsError as refusal:
        assert str(refusal).split(":")[1].isdigit()  # noqa: PT017


@given(st.lists(st.binary(min_size=1).filter(lambda name: b"\0" not in name)))
def test_any_file_name_survives_the_manifest(names):
    digests = {os.fsdecode(name): "ab" * 32 for name in names}
    assert manifest.parse(manifest.render(digests)) == digests
