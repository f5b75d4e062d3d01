"""Settings, waivers, receipts and their neighbours, damaged: each is read, or refused in words."""

import argparse
import base64
import json
import os
import shutil
from pathlib import Path

import pytest
from damage import garbled, reshaped
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from support import REPOSITORY, Project

from pytest_verel.bus.digests import canonical
from pytest_verel.engine.settings import parse_settings
from pytest_verel.errors import SettingsError, VerelError
from pytest_verel.memory.waivers import parse_waivers
from pytest_verel.receipts import manifest
from pytest_verel.receipts.envelope import seal
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.keys import PrivateKey
from pytest_verel.system import pytest_settings
from verel_hooks import api
from verel_hooks.ci.read_artifacts import read_run
from verel_hooks.commands import verify

KEPT = REPOSITORY / "tests/receipts/released/v1"
WAIVERS = (REPOSITORY / "tests/memory/released/v1/verel-waivers.toml").read_text()
STATEMENT = json.loads(
    base64.b64decode(json.loads((KEPT / "artifacts/receipt.json").read_bytes())["payload"])
)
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
INSIDER = PrivateKey(b"i" * 32)
# Each example puts back the file that it damaged.
reusing_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def graded(folder, monkeypatch):
    """The released receipt, in its project."""
    monkeypatch.setenv("VEREL_TRUSTED_KEYS", str(KEPT / "keys/trusted_keys"))
    folder.write(
        {k: v.encode() for k, v in json.loads((KEPT / "project.json").read_bytes()).items()}
    )
    shutil.copytree(KEPT / "artifacts", folder / ".verel")
    assert api.verify(repo=folder.root)["valid"]
    return folder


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


@reusing_a_folder
@given(st.data(), st.sampled_from(["receipt.json", "report.json", "inputs.sha256", "signer.pub"]))
def test_no_damage_to_an_artifact_makes_other_files_verify(graded, data, name):
    sound = (KEPT / "artifacts" / name).read_bytes()
    graded.write({"extra.py": "", f".verel/{name}": data.draw(garbled(sound.decode())).encode()})
    answer = api.verify(repo=graded.root)
    read_or_refused(graded)
    graded.write({f".verel/{name}": sound})
    assert answer["flaw"]


@reusing_a_folder
@given(st.data())
def test_a_damaged_log_is_listed(graded, data):
    sound = (KEPT / "artifacts/log/receipts.jsonl").read_text()
    text = data.draw(garbled(sound))
    answer = api.log(graded.write({".verel/log/receipts.jsonl": text.encode()}).root)
    kept = text.splitlines()[1:] == sound.splitlines()[1:]
    assert kept or not answer["intact"]


@reusing_a_folder
@given(reshaped(STATEMENT))
def test_whatever_a_trusted_key_signs_gets_an_answer(graded, tmp_path, statement):
    key = Project(tmp_path).write({"key.pub": INSIDER.public.pem}) / "key.pub"
    graded.write({".verel/receipt.json": canonical(seal(canonical(statement), INSIDER))})
    parser = argparse.ArgumentParser()
    verify.add_arguments(parser)
    assert verify.run(parser.parse_args([f"--repo={graded.root}", f"--key={key}"])).text
    read_or_refused(graded.write({".verel/signer.pub": INSIDER.public.pem}))


def read_or_refused(project):
    try:
        assert read_run(project / ".verel", Keyring(os.environ)).reports
    except VerelError as refusal:
        assert str(refusal)  # noqa: PT017
