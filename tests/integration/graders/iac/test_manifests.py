"""What a change does to the manifests of its base."""

from support.iac import findings

from pytest_verel.graders.registry import BUILT_IN

CLAIM = "kind: PersistentVolumeClaim\nmetadata: {name: orders}\n"
SETTINGS = "kind: ConfigMap\nmetadata: {name: settings}\n"


def graded(folder):
    return folder.grade(BUILT_IN["iac"], terms={"manifests": ["k8s"]})


def test_an_edit_of_the_same_line_leaves_debt_as_debt(folder):
    pod = "kind: Pod\nspec: {hostPID: true, containers: [{name: a, image: 'web:1'}]}\n"
    folder.write({"k8s/a.yaml": pod}).start_branch()
    (issue,) = graded(folder.write({"k8s/a.yaml": f"# Newer\n{pod.replace('1', '2')}"})).issues
    assert (issue.rule, issue.line, issue.new) == ("k8s-host-namespace", 3, False)


def test_a_claim_may_move_but_not_go(folder):
    files = {"k8s/prod.yaml": f"{CLAIM}---\n{SETTINGS}", "k8s/dev.yaml": CLAIM, "old.yaml": CLAIM}
    folder.write(files).start_branch().git("rm", "k8s/prod.yaml", "old.yaml")
    report = graded(folder.write({"k8s/dev.yaml": f"# Edited\n{CLAIM}"}))
    assert [(i.path, i.rule, i.severity) for i in report.issues] == [
        ("k8s/prod.yaml", "data-loss", "error"),
        ("k8s/prod.yaml", "destroyed", "info"),
    ]
    moved = graded(folder.write({"k8s/storage.yaml": CLAIM}))
    assert findings(moved) == {("ConfigMap", "destroyed")}
