"""The baseline Pod Security Standard, in every place that can hold a pod."""

import json

import pytest
from support.iac import findings, graded, plan_of
from support.projects import REPOSITORY

from pytest_verel.graders.iac import pod_security

APPARMOR = "container.apparmor.security.beta.kubernetes.io/web"
SECCOMP = "seccomp.security.alpha.kubernetes.io/pod"
#: A rule, a field, a value that breaks it and one that does not. `C` is a container.
FIELDS = [
    ("privileged", "C securityContext privileged", True, False),
    ("host-process", "spec securityContext windowsOptions hostProcess", True, False),
    ("host-process", "C securityContext windowsOptions hostProcess", True, None),
    *(("host-namespace", f"spec host{it}", True, False) for it in ("Network", "PID", "IPC")),
    ("host-path", "spec volumes", [{"hostPath": {"path": "/"}}], [{"emptyDir": {}}]),
    ("host-port", "C ports", [{"hostPort": 80}], [{"containerPort": 80, "hostPort": 0}]),
    ("host-probe", "C startupProbe tcpSocket host", "example.invalid", ""),
    ("host-probe", "C lifecycle preStop httpGet host", "example.invalid", None),
    ("capability", "C securityContext capabilities add", ["CHOWN", "NET_RAW"], ["SETUID", "KILL"]),
    ("apparmor", "C securityContext appArmorProfile type", "Unconfined", "Localhost"),
    ("apparmor", f"metadata annotations {APPARMOR}", "unconfined", "localhost/mine"),
    ("seccomp", "spec securityContext seccompProfile type", "Unconfined", "RuntimeDefault"),
    ("seccomp", f"metadata annotations {SECCOMP}", "unconfined", "docker/default"),
    ("selinux", "spec securityContext seLinuxOptions type", "spc_t", "container_engine_t"),
    ("selinux", "C securityContext seLinuxOptions", {"role": "sysadm_r"}, {"level": "s0"}),
    ("proc-mount", "C securityContext procMount", "Unmasked", "Default"),
    (
        "sysctl",
        "spec securityContext sysctls",
        [{"name": "net.core.somaxconn"}],
        [{"name": "net.ipv4.tcp_keepalive_time"}],
    ),
]
POD = "/spec/template/spec"
ROOT = {"name": "web", "securityContext": {"privileged": True}}


def nested(path, value):
    for key in reversed(path.split()):
        value = {key: [value] if key.lower().endswith("containers") else value}
    return value


def broken(kind, values):
    return [found.rule for found in pod_security.violations(kind, values)]


@pytest.mark.parametrize(("rule", "field", "bad", "good"), FIELDS)
def test_each_field_in_each_kind_of_container(rule, field, bad, good):
    for containers in ("containers", "initContainers", "ephemeralContainers"):
        path = field.replace("C ", f"spec {containers} ", field.startswith("C "))
        assert broken("Pod", nested(path, bad)) == [f"k8s-{rule}"]
        assert broken("Pod", nested(path, good)) == []


def test_each_control_is_tested_and_in_the_manual():
    manual = (REPOSITORY / "docs/more-graders/infrastructure.md").read_text()
    names = {control.id for control in pod_security.CONTROLS}
    assert {f"k8s-{rule}" for rule, *_ in FIELDS} == names
    assert [name for name in names if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("kinds", "path"),
    [
        ("Deployment StatefulSet DaemonSet ReplicaSet ReplicationController Job", "spec template"),
        ("Rollout DeploymentConfig", "spec template"),
        ("CronJob", "spec jobTemplate spec template"),
        ("PodTemplate", "template"),
    ],
)
def test_each_kind_of_workload(kinds, path):
    for kind in kinds.split():
        assert broken(kind, nested(f"{path} spec containers", ROOT)) == ["k8s-privileged"]


def test_an_object_inside_an_openshift_template(folder):
    text = "kind: Template\nobjects:\n- kind: Pod\n  spec: {hostPID: true}\n"
    (issue,) = graded(folder, text, "manifests").issues
    assert (issue.rule, issue.line) == ("k8s-host-namespace", 4)


@pytest.mark.parametrize(
    ("patch", "rules"),
    [
        (nested("spec template spec containers", ROOT), ["k8s-privileged"]),
        ([{"op": "add", "path": POD + "/containers/-", "value": ROOT}], ["k8s-privileged"]),
        ([{"op": "add", "path": POD + "/hostPID", "value": True}], ["k8s-host-namespace"]),
        ([{"op": "test", "path": POD + "/hostPID", "value": True}], []),
        ([{"op": "replace", "path": POD + "/containers/0/image", "value": "web:2"}], []),
    ],
)
def test_a_patch_inside_a_kustomization(folder, patch, rules):
    text = f"""
        kind: Kustomization
        patches:
          - target: {{kind: Deployment, name: web}}
            patch: '{json.dumps(patch)}'
    """
    issues = graded(folder, text, "manifests").issues
    assert [(issue.rule, issue.line) for issue in issues] == [(rule, 4) for rule in rules]
    assert all(issue.message.startswith("Deployment web ") for issue in issues)


def test_a_patch_is_not_blamed_for_what_it_leaves_out(folder):
    start = "kind: Kustomization\npatches:\n- patch: |\n    kind: Service\n"
    assert graded(folder, f"{start}    spec: {{type: LoadBalancer}}", "manifests").verdict == "pass"
    assert "file:5 is not valid YAML" in graded(folder, f"{start}    spec: ]", "manifests").summary


def test_a_user_namespace_may_unmask_proc():
    pod = nested("spec containers securityContext procMount", "Unmasked")
    pod["spec"]["hostUsers"] = False
    assert broken("Pod", pod) == []


def test_a_template_of_text_is_no_pod():
    assert broken("Report", {"spec": {"template": "Hello {{ name }}"}}) == []


def test_terraform_s_own_spelling(folder):
    def plan(pod, unknown):
        def whole(spec):
            return {"spec": [{"job_template": [{"spec": [{"template": [{"spec": [spec]}]}]}]}]}

        text = plan_of("kubernetes_cron_job_v1", whole(pod), unknown=whole(unknown))
        return {rule for _, rule in findings(graded(folder, text))}

    container = {"security_context": [{"privileged": True}], "port": [{"host_port": 80}]}
    assert plan({"host_pid": True, "init_container": [container]}, {}) == {
        "k8s-host-namespace",
        "k8s-host-port",
        "k8s-privileged",
    }
    assert plan({}, {"volume": True}) == set()
    assert plan({}, {"host_network": True}) == {"known-after-apply"}


def test_debt_is_one_container_s_one_value(folder):
    def is_new(*containers):
        def pod(each):
            return {"manifest": {"kind": "Pod", "spec": {"containers": each}}}

        old = [ROOT, adding("NET_ADMIN", "SYS_TIME")]
        plan = plan_of("kubernetes_manifest", pod(containers), pod(old))
        return bool(findings(graded(folder, plan)))

    def adding(*capabilities):
        return {"name": "vpn", **nested("securityContext capabilities add", [*capabilities])}

    assert not is_new(adding("NET_ADMIN"), ROOT | {"image": "web:2"})
    assert is_new(adding("SYS_ADMIN"))
    assert is_new(ROOT, ROOT | {"name": "sidecar"})


def test_aliases_cannot_make_the_search_endless(folder):
    def many(name):
        return json.dumps([f"*{name}"] * 99).replace('"', "")

    text = f"a: &a {{}}\nb: &b {many('a')}\nc: &c {many('b')}\nkind: Pod\nspec: {many('c')}"
    assert "over 100,000 values" in graded(folder, text, "manifests").summary
