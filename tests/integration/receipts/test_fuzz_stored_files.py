"""Receipts and their neighbours, damaged: each is read, or refused in words."""

import argparse
import base64
import json
import os
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.damage import garbled, reshaped
from support.projects import REPOSITORY, Project

from pytest_verel.bus.digests import canonical
from pytest_verel.errors import VerelError
from pytest_verel.receipts.envelope import seal
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.keys import PrivateKey
from verel_hooks import api
from verel_hooks.ci.read_artifacts import read_run
from verel_hooks.commands import verify

KEPT = REPOSITORY / "tests/receipts/released/v1"
STATEMENT = json.loads(
    base64.b64decode(json.loads((KEPT / "artifacts/receipt.json").read_bytes())["payload"])
)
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
