import json
import os
from pathlib import Path

import pytest

from pytest_verel import Report, Verdict, attest_report, gate, verify_receipt
from pytest_verel.receipts.keys import PrivateKey
from verel_hooks import api

HMAC = {"VEREL_RUNNER_SECRET": "a secret of the whole team"}


def home():
    return Path(os.environ["XDG_CONFIG_HOME"], "verel")


def keys(folder):
    listed = json.loads(folder.verel("key", "list", "--json").stdout)["keys"]
    return {key["key_id"]: key["status"] for key in listed}


def flaw(project, **options):
    return api.verify(repo=project.root, **options)["flaw"]


def test_show_prints_the_key_that_signs_and_nothing_else(project):
    shown = project.verel("key", "show").stdout
    project.gate()
    assert shown == (project / ".verel/signer.pub").read_text()


def test_a_key_is_trusted_on_our_say_until_it_is_revoked(project, tmp_path):
    project.gate(env={"XDG_CONFIG_HOME": str(tmp_path / "colleague")})
    project.write({".verel/trusted_keys/a.pub": (project / ".verel/signer.pub").read_text()})
    assert flaw(project) == "unknown-key"

    project.verel("key", "trust", ".verel/signer.pub")
    ((key_id, status),) = keys(project).items()
    assert (status, flaw(project)) == ("trusted", None)

    assert project.verel("key", "revoke", key_id[:15]).status == 0
    assert keys(project) == {key_id: "revoked"}
    assert flaw(project) == flaw(project, keys=[project / ".verel/signer.pub"]) == "revoked-key"
    assert project.verel("key", "trust", ".verel/signer.pub").status == 2


def test_a_relative_config_folder_does_not_let_the_checkout_supply_keys(project, tmp_path):
    project.write({".gitignore": "keys/"}).gate(env={"XDG_CONFIG_HOME": str(project / "keys")})
    result = project.verel("verify", env={"XDG_CONFIG_HOME": "keys", "HOME": str(tmp_path)})
    assert (result.status, "unknown key" in result.stdout) == (1, True)


def test_rotation_keeps_old_receipts_good_and_revoking_our_own_key_replaces_it(passed):
    (old,) = keys(passed)
    new = json.loads(passed.verel("key", "new", "--json").stdout)["key_id"]
    assert (keys(passed), flaw(passed)) == ({new: "own", old: "trusted"}, None)
    assert (home() / "signing_key.pem").stat().st_mode & 0o777 == 0o600

    passed.gate()
    assert "now signs with" in passed.verel("key", "revoke", new).stdout
    assert flaw(passed) == "revoked-key"
    passed.gate()
    assert flaw(passed) is None


def test_a_key_file_that_others_could_read_is_locked_and_reported(passed):
    (home() / "signing_key.pem").chmod(0o644)
    assert "Other users could read" in passed.gate().summary
    assert (home() / "signing_key.pem").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PrivateKey(b"k" * 32).pem, "it holds a private key"),
        (PrivateKey(b"k" * 32).public.pem * 2, "several keys"),
        (b"-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQ==\n-----END PUBLIC KEY-----", "Ed25519"),
        (b"ssh-ed25519 AAAA", "Ed25519"),
        (b"-" * 5_000_000, "Ed25519"),
    ],
    ids=["private", "two", "ecdsa", "openssh", "huge"],
)
def test_the_wrong_kind_of_key_is_refused_in_one_line(folder, content, cause):
    result = folder.write({"key": content}).verel("key", "trust", "key")
    assert (result.status, cause in result.stderr, result.stderr.count("\n")) == (2, True, 1)
    assert keys(folder) == {}


def test_revoking_needs_an_id_that_means_one_key(passed):
    assert [passed.verel("key", "revoke", name).status for name in ("", "SHA256:", "nobody")] == [
        2
    ] * 3


def test_a_ci_runners_key_is_called_throwaway_and_the_recipe_ends_that(project, tmp_path):
    runner = {"CI": "true", "XDG_CONFIG_HOME": str(tmp_path / "runner")}
    for _ in range(2):
        assert "throwaway key" in project.gate(env=runner).summary

    seed = project.verel("key", "new", "--for-ci", tmp_path / "ci.pub").stdout.strip()
    assert "throwaway" not in project.gate(env=runner | {"VEREL_RUNNER_ED25519_SEED": seed}).summary
    project.verel("key", "trust", tmp_path / "ci.pub")
    assert flaw(project) is None
    assert project.verel("key", "new", "--for-ci", tmp_path / "ci.pub").status == 2


def test_a_shared_secret_signs_on_request_and_is_never_public(passed):
    passed.gate(env=HMAC)

    assert passed.verel("verify", env=HMAC).status == 0
    assert passed.verel("verify", env={"VEREL_RUNNER_SECRET": "another"}).status == 1
    refused = passed.verel("verify", "--require-public", "--json", env=HMAC)
    assert json.loads(refused.stdout)["flaw"] == flaw(passed, require_public=True)
    assert flaw(passed, require_public=True) == "algorithm-refused"
    assert not (passed / ".verel/signer.pub").exists()
    written = "".join(file.read_text() for file in (passed / ".verel").iterdir())
    assert HMAC["VEREL_RUNNER_SECRET"] not in written


def test_allowed_algs_refuses_a_shared_secret_in_the_library(monkeypatch):
    monkeypatch.setenv(*next(iter(HMAC.items())))
    signed = attest_report(Report(verdict=Verdict.PASS, grader="test"))
    checked = verify_receipt(signed.run_receipt)
    assert (checked.valid, checked.public_verifiable) == (True, False)
    assert gate([signed], {"test"}).verdict is Verdict.PASS
    assert gate([signed], {"test"}, allowed_algs={"ed25519"}).verdict is Verdict.FAIL
