"""The receipt of a real run, read as a stranger would."""

import base64
import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest
from support.projects import needs

from pytest_verel import (
    GateReceipt,
    GraderKind,
    Report,
    RunReceipt,
    Verdict,
    attest_report,
    build_gate_receipt,
    verify_gate_receipt,
    verify_receipt,
)


@pytest.fixture
def artifacts(passed):
    return passed / ".verel"


def envelope(artifacts):
    return json.loads((artifacts / "receipt.json").read_text())


def statement(artifacts):
    return json.loads(base64.b64decode(envelope(artifacts)["payload"]))


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def test_the_statement_binds_the_files_the_report_and_the_policy(project):
    assert project.gate("--junit-prefix=x").status == 0
    artifacts = project / ".verel"
    said = statement(artifacts)
    predicate = said["predicate"]

    assert said["_type"] == "https://in-toto.io/Statement/v1"
    assert said["predicateType"] == "urn:pytest-verel:gate:v1"
    assert said["subject"] == [
        {"name": "inputs.sha256", "digest": {"sha256": sha256(artifacts / "inputs.sha256")}}
    ]
    assert predicate["report"]["digest"] == {"sha256": sha256(artifacts / "report.json")}
    assert predicate["base"] == {"gitCommit": project.git("rev-parse", "main")}
    assert (predicate["verdict"], predicate["isolation"]) == ("pass", "in-process")
    assert predicate["policy"]["skipped"] == ["ruff", "mypy", "bandit"]
    assert predicate["policy"]["configuration"] == [
        {"name": "pyproject.toml", "digest": {"sha256": sha256(project / "pyproject.toml")}}
    ]
    assert predicate["selection"]["executed"] == 1
    assert predicate["graders"][0]["toolVersion"] == pytest.__version__


def test_a_secret_on_the_command_line_is_not_recorded(project):
    project.write({"conftest.py": "def pytest_addoption(parser): parser.addoption('--api-token')"})
    project.gate("--api-token", "s3cret", "--api-token=s3cret")
    arguments = statement(project / ".verel")["predicate"]["selection"]["args"]
    assert arguments == ["--verel", "--api-token", "...", "--api-token=..."]


def test_sha256sum_reads_the_manifest(project):
    needs(program="sha256sum")
    project.write({"odd\\name\n.txt": "", "é.txt": ""}).gate()
    command = ["sha256sum", "--check", "--strict", ".verel/inputs.sha256"]
    checked = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True)
    assert checked.stdout.count(": OK") == 5


def test_openssl_verifies_the_signature_and_reads_the_private_key(artifacts, tmp_path):
    needs(program="openssl")
    sealed = envelope(artifacts)
    payload, kind = base64.b64decode(sealed["payload"]), sealed["payloadType"].encode()
    (tmp_path / "pae").write_bytes(b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload))
    (tmp_path / "sig").write_bytes(base64.b64decode(sealed["signatures"][0]["sig"]))
    key = Path(os.environ["XDG_CONFIG_HOME"], "verel", "signing_key.pem")

    def openssl(*arguments):
        return subprocess.run(["openssl", *arguments], cwd=tmp_path, capture_output=True).stdout

    check = ["pkeyutl", "-verify", "-pubin", "-rawin", "-in", "pae", "-sigfile", "sig", "-inkey"]
    assert b"Verified Successfully" in openssl(*check, artifacts / "signer.pub")
    assert openssl("pkey", "-pubout", "-in", key) == (artifacts / "signer.pub").read_bytes()
    assert key.stat().st_mode & 0o777 == 0o600


def test_securesystemslib_verifies_the_envelope(artifacts):
    needs(module="securesystemslib")
    from cryptography.hazmat.primitives.serialization import load_pem_public_key
    from securesystemslib.dsse import Envelope
    from securesystemslib.signer import SSlibKey

    sealed = envelope(artifacts)
    key_id = sealed["signatures"][0]["keyid"]
    key = SSlibKey.from_crypto(load_pem_public_key((artifacts / "signer.pub").read_bytes()), key_id)
    assert list(Envelope.from_dict(sealed).verify([key], 1)) == [key_id]


def test_the_key_is_made_once(project, artifacts):
    first = (artifacts / "signer.pub").read_text()
    assert "Made a signing key" not in project.gate().summary
    assert (artifacts / "signer.pub").read_text() == first


def test_a_bad_seed_is_a_usage_error_that_does_not_repeat_it(project):
    result = project.gate(env={"VEREL_RUNNER_ED25519_SEED": "not-quite-secret"})
    assert (result.status, "64 hexadecimal digits" in result.stderr) == (4, True)
    assert "not-quite-secret" not in result.output


def test_with_nowhere_to_keep_a_key_the_gate_still_runs_and_says_so(project):
    result = project.gate(env={"XDG_CONFIG_HOME": str(project / "app.py")})
    assert (result.status, "no machine trusts" in result.summary) == (0, True)


def test_both_levels_load_and_verify_through_the_library(artifacts):
    whole = verify_gate_receipt(GateReceipt.model_validate(envelope(artifacts)))
    assert (whole.valid, whole.verdict, whole.graders_checked) == (True, Verdict.PASS, 5)

    first = json.loads((artifacts / "report.json").read_text())["reports"][0]
    alone = verify_receipt(
        RunReceipt.model_validate(first["run_receipt"]), allowed_algs={"ed25519"}
    )
    assert (alone.valid, alone.public_verifiable) == (True, True)
    assert alone.runner_identity == whole.runner_identity


def test_a_receipt_built_by_the_library_needs_proof_from_each_precise_grader():
    report = Report(verdict=Verdict.PASS, grader=GraderKind.TEST)
    signed = build_gate_receipt(Verdict.PASS, [attest_report(report)], subject={"shot": "a.png"})
    assert verify_gate_receipt(signed).subject == {"shot": "a.png"}
    assert signed.verdict is Verdict.PASS

    hollow = verify_gate_receipt(build_gate_receipt(Verdict.PASS, [report]))
    assert (hollow.valid, hollow.reason) == (False, "the grader 'test' has no run receipt")
