"""Input for the `iac` grader. The plans in `terraform/` are Terraform's own."""

import json

from pytest_verel.graders.registry import BUILT_IN
from support.projects import REPOSITORY

CLOUDS = (REPOSITORY / "tests/support/terraform/clouds.json").read_text()
ROLE = "kind: Role\nmetadata: {name: a}\nrules: [{verbs: ['*'], resources: [pods]}]\n"


def plan_of(kind, after, before=None, unknown=None, written=None):
    change = {"actions": ["update"], "before": before, "after": after, "after_unknown": unknown}
    blocks = [{"address": "it", "expressions": written}] if written else []
    changes = [{"address": "it", "type": kind, "change": change}]
    root = {"root_module": {"resources": blocks}}
    return json.dumps({"resource_changes": changes, "configuration": root})


def graded(project, content, key="plans"):
    return project.write({"file": content}).grade(BUILT_IN["iac"], terms={key: ["file"]})


def findings(report):
    return {(i.message.split(" ")[0], i.rule) for i in report.issues if i.new}
