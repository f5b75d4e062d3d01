"""Input for the `iac` grader. The plans in `terraform/` are Terraform's own."""

from pytest_verel.graders.registry import BUILT_IN
from support.projects import REPOSITORY

CLOUDS = (REPOSITORY / "tests/support/terraform/clouds.json").read_text()
ROLE = "kind: Role\nmetadata: {name: a}\nrules: [{verbs: ['*'], resources: [pods]}]\n"


def graded(project, content, key="plans"):
    return project.write({"file": content}).grade(BUILT_IN["iac"], terms={key: ["file"]})


def findings(report):
    return {(i.message.split(" ")[0], i.rule) for i in report.issues if i.new}
