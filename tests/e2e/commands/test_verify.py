import base64
import json
import shutil

import pytest

from verel_hooks import api


def flaw(project, **options):
    return api.verify(repo=project.root, **options)["flaw"]


def test_a_pass_verifies_from_any_subfolder(passed):
    result = passed.verel("verify", "--require-public", cwd="tests")
    assert result.status == 0
    assert result.stdout.startswith(
        "verified: pass at inner-loop on these files, signed by SHA256:"
    )


def test_a_stranger_verifies_a_fresh_clone_with_the_key_and_not_without(passed, tmp_path):
    clone = passed.clone(tmp_path / "clone")
    shutil.copytree(passed / ".verel", clone / ".verel")
    env = {"XDG_CONFIG_HOME": str(tmp_path / "stranger")}

    unknown = clone.verel("verify", env=env)
    assert (unknown.status, "unknown key" in unknown.stdout) == (1, True)
    assert clone.verel("verify", "--key", passed / ".verel/signer.pub", env=env).status == 0
    assert (
        clone.verel("verify", env=env | {"VEREL_TRUSTED_KEYS": str(passed / ".verel")}).status == 0
    )


def test_a_receipt_downloaded_into_the_checkout_is_no_added_file(passed, tmp_path):
    clone = passed.clone(tmp_path / "clone")
    shutil.copytree(passed / ".verel", clone / "got", ignore=shutil.ignore_patterns(".*"))
    shutil.copy(passed / ".verel/receipt.json", clone.root.parent)
    assert clone.verel("verify", "got/receipt.json").status == 0

    clone.write({"got/extra.py": ""})
    assert "added got/extra.py" in clone.verel("verify", "got").stdout
    assert "inputs.sha256 beside" in clone.verel("verify", "../receipt.json").stdout


def test_files_that_differ_are_named(passed):
    (passed.write({"app.py": "edited", "new.txt": ""}) / "tests/test_app.py").unlink()

    result = passed.verel("verify", "--json")

    assert result.status == 1
    assert json.loads(result.stdout)["differences"] == {
        "changed": ["app.py"],
        "added": ["new.txt"],
        "removed": ["tests/test_app.py"],
    }
    assert passed.verel("verify", "--signature-only").status == 0


def test_a_failing_verdict_does_not_verify_and_cannot_be_edited_into_a_pass(project):
    project.write({"tests/test_x.py": "def test(): assert 0"}).gate()
    assert flaw(project) == "failing-verdict"

    file = project / ".verel/receipt.json"
    sealed = json.loads(file.read_text())
    payload = base64.b64decode(sealed["payload"]).replace(b'"fail"', b'"pass"')
    file.write_text(json.dumps(sealed | {"payload": base64.b64encode(payload).decode()}))
    assert flaw(project) == flaw(project, signature_only=True) == "bad-signature"


def test_an_edited_report_is_noticed(passed):
    passed.write({".verel/report.json": "{}"})
    assert flaw(passed) == "report-edited"


def test_a_stage_covers_the_ones_before_it(project):
    project.pytest("--verel-stage=pre-commit")
    stages = ["inner-loop", "pre-commit", "pre_merge", "post-merge"]
    assert [flaw(project, stage=s) for s in stages] == [None, None, "weaker-stage", "weaker-stage"]


@pytest.mark.parametrize(
    "content",
    ["", "[]", "{", '{"payloadType": 1}', "[" * 100_000, b"\xff\xfe\x00", b" " * 2**25],
    ids=range(7),
)
def test_junk_is_an_input_error(folder, content):
    result = folder.write({"receipt.json": content}).verel("verify", "receipt.json")
    assert (result.status, result.stderr.startswith("verel: error: ")) == (2, True)
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"keys": ["absent.pub"]}, "cannot read the key"),
        ({"keys": [__file__]}, "not an Ed25519 public key"),
        ({"stage": "later"}, "unknown stage"),
        ({"repo": "absent"}, "not a folder"),
        ({}, "there is no receipt"),
    ],
)
def test_bad_input_is_a_value_and_nothing_is_printed(folder, capfd, options, cause):
    answer = api.verify(**{"repo": folder.root} | options)
    assert (answer["valid"], cause in answer["error"]) == (False, True)
    assert capfd.readouterr() == ("", "")


def test_an_output_is_no_licence_to_commit_something_there(project):
    project.write({"tests/test_x.py": "def test_x(): open('settings.json', 'w')"})
    project.gate("--junitxml=junit.xml", "--basetemp=build")
    assert "outputs: build, junit.xml, settings.json, which" in project.verel("verify").stdout
    project.write({"build/x.py": ""}).git("add", "build/x.py", "settings.json", "junit.xml")
    added = api.verify(repo=project.root)["differences"]["added"]
    assert added == ["build/x.py", "settings.json"]


def test_a_stage_is_held_to_even_when_only_the_signature_is_asked_about(passed):
    assert flaw(passed, signature_only=True, stage="pre-merge") == "weaker-stage"


def test_a_path_that_cannot_exist_is_an_input_error(project):
    result = project.verel("verify", "x" * 5000)
    assert (result.status, "Traceback" in result.stderr) == (2, False)
