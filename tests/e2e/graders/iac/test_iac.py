"""`verel iac`. The example's plan is Terraform's own."""

import json
import shutil

from support.iac import CLOUDS, ROLE, findings, graded
from support.manual import example
from support.projects import FAIL, PASS, REPOSITORY, WARN, needs

from verel_hooks import api


def test_the_example_is_gated_signed_and_waived_with_no_tests(folder):
    shutil.copytree(REPOSITORY / "examples/infrastructure", folder.root, dirs_exist_ok=True)
    red = folder.start_branch().verel("iac")

    assert red.outcome == FAIL  # though nothing changed: the plan is yet to be applied
    assert [message.split(" ")[0] for (message,) in red.issues("iac", "message")] == [
        "aws_iam_policy.uploads",
        'module.network.aws_security_group.door["ssh"]',
    ]
    assert "1 old finding (iac 1)" in red.stdout
    for (fingerprint,) in red.issues("iac", "fingerprint"):
        api.accept(fingerprint, reason="known", repo=folder.root)
    assert folder.verel("iac").outcome == WARN
    assert folder.start_branch().verel("iac").outcome == PASS
    assert api.verify(repo=folder.root)["valid"]

    plan = (folder / "plan.json").read_text()
    widened = folder.write({"plan.json": plan.replace("s3:*", "iam:*")}).verel("iac")
    assert widened.outcome == FAIL


def test_no_secret_reaches_an_artifact_and_tests_are_not_vouched_for(project):
    result = project.write({"plan.json": CLOUDS}).verel("iac", "--plan", "plan.json")

    files = [file for file in (project / ".verel").iterdir() if file.is_file()]
    assert "dummy" in CLOUDS
    assert "dummy" not in "".join([result.output, *(file.read_text() for file in files)])
    assert result.outcome == ("fail", False, 1)


def test_a_manifest_s_old_grant_is_debt_until_it_grows(folder):
    folder.write({"file": ROLE}).start_branch()
    assert findings(graded(folder, f"# moved\n{ROLE}", "manifests")) == set()
    assert findings(graded(folder, ROLE.replace("pods", "pods, nodes"), "manifests"))


def test_destroying_a_database_needs_a_waiver_and_in_ci_its_approval(folder):
    change = {"actions": ["delete"], "before": {"id": "db-1"}}
    plan = {"resource_changes": [{"address": "a", "type": "aws_db_instance", "change": change}]}
    folder.write({"pyproject.toml": example("infrastructure", "toml"), "k8s/a.yaml": ROLE})
    folder.start_branch()
    red = folder.write({"plan.json": json.dumps(plan)}).verel("iac")
    assert red.outcome == FAIL

    api.accept(red.issues("iac", "fingerprint")[0][0], reason="migrated", repo=folder.root)
    folder.commit()
    in_ci = {"CI": "true", "GITHUB_BASE_REF": "main"}
    assert folder.verel("iac", env=in_ci).outcome == FAIL
    assert folder.verel("iac", "--approve", env=in_ci).outcome == WARN


def test_the_project_s_scanner_runs_and_an_edit_of_its_settings_is_a_request(folder):
    needs(program="trivy")
    folder.write({"trivy.yaml": "exit-code: 1"}).start_branch()
    files = {"main.tf": 'resource "aws_ebs_volume" "a" {}', ".trivyignore": "AWS-0026"}
    result = folder.write(files).verel("iac")

    assert result.issues("trivy", "rule", "severity") == [("AWS-0027", "error")]
    assert result.issues("waivers", "message") == [
        ("this change edits .trivyignore, which can loosen the policy",)
    ]
    assert result.outcome == FAIL
