"""What a change does to the manifests of its base."""

import json

import pytest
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


def test_debt_follows_an_object_to_another_file_but_not_to_its_twin(folder):
    pod = "kind: Pod\nmetadata: {name: settings}\nspec: {hostPID: true}\n"
    folder.write({"k8s/a.yaml": f"{SETTINGS}---\n{pod}"}).start_branch()
    assert findings(graded(folder.write({"k8s/a.yaml": SETTINGS, "k8s/b.yaml": pod}))) == set()
    mended = folder.write({"k8s/a.yaml": f"{SETTINGS}---\n{pod.replace('true', 'false')}"})
    assert findings(graded(mended)) == {("Pod", "k8s-host-namespace")}


@pytest.mark.parametrize(
    ("entry", "rules"),
    [
        ("patches: [{path: ./disks/size.yaml}]", []),
        ("patchesStrategicMerge: [disks/size.yaml]", []),
        (f"patchesStrategicMerge: [disks/size.yaml]\npatches: [patch: {json.dumps(CLAIM)}]", []),
        ("resources: [disks/size.yaml]", ["data-loss"]),
    ],
)
def test_dropping_a_patch_of_a_claim_destroys_nothing(folder, entry, rules):
    file, start = "k8s/dev/kustomization.yaml", "kind: Kustomization\n"
    files = {"k8s/claim.yaml": CLAIM, "k8s/dev/disks/size.yaml": CLAIM, file: start + entry}
    folder.write(files).start_branch().git("rm", "k8s/dev/disks/size.yaml")
    assert [issue.rule for issue in graded(folder.write({file: start})).issues] == rules


def test_accepting_the_loss_of_a_claim_would_not_cover_its_twin(folder):
    files = {"k8s/dev.yaml": CLAIM, "k8s/prod.yaml": CLAIM}
    folder.write(files).start_branch()
    dev, prod = (graded(folder.write(files | {path: ""})).issues[0] for path in files)
    assert (dev.rule, prod.rule) == ("data-loss", "data-loss")
    assert dev.fingerprint != prod.fingerprint
