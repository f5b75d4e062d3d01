"""Kubernetes' baseline Pod Security Standard, as of 1.37.

https://kubernetes.io/docs/concepts/security/pod-security-standards/#baseline
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_verel.graders.iac.paths import Found, as_text, find, plain_name
from pytest_verel.graders.iac.resources import Unknown, Violation

#: The last two are also where most custom resources, such as Argo's and KEDA's, hold a pod.
_TEMPLATES = ("spec.jobTemplate.spec.template", "spec.template", "spec.jobTargetRef.template")
_CONTAINERS = ("containers", "initContainers", "ephemeralContainers")
_OFF = "[Ff]alse"
_PROFILES = "RuntimeDefault|Localhost|runtime/default|localhost/.*"
_HANDLERS = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle.*")


@dataclass(frozen=True)
class Control:
    id: str
    message: str
    #: A regular expression for the values that its fields may have. Any may be left out.
    allowed: str = ""
    of_pod: Sequence[str] = ()
    of_container: Sequence[str] = ()
    #: One for the names of the annotations that older clusters read in place of the fields.
    annotations: str = ""


def _of_both(*fields: str) -> dict[str, Any]:
    paths = [f"securityContext.{field}" for field in fields]
    return {"of_pod": paths, "of_container": paths}


_PROC_MOUNT = Control(
    "k8s-proc-mount", "unmasks /proc", "Default", of_container=["securityContext.procMount"]
)
CONTROLS = [
    Control(
        "k8s-privileged",
        "runs a privileged container",
        _OFF,
        of_container=["securityContext.privileged"],
    ),
    Control(
        "k8s-host-process",
        "runs as a process of its Windows host",
        _OFF,
        **_of_both("windowsOptions.hostProcess"),
    ),
    Control(
        "k8s-host-namespace",
        "shares its host's network, processes or memory",
        _OFF,
        of_pod=["hostNetwork", "hostPID", "hostIPC"],
    ),
    Control("k8s-host-path", "mounts a path of its host", of_pod=["volumes.hostPath.path"]),
    Control("k8s-host-port", "takes a port of its host", "0", of_container=["ports.hostPort"]),
    Control(
        "k8s-host-probe",
        "points a probe or a lifecycle hook at another host",
        of_container=[f"{h}.{how}.host" for h in _HANDLERS for how in ("httpGet", "tcpSocket")],
    ),
    Control(
        "k8s-capability",
        "adds a capability beyond the default ones",
        "AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|NET_BIND_SERVICE"
        "|SET(FCAP|GID|PCAP|UID)|SYS_CHROOT",
        of_container=["securityContext.capabilities.add"],
    ),
    Control(
        "k8s-apparmor",
        "turns AppArmor off",
        _PROFILES,
        annotations=r"container\.apparmor\.security\.beta\.kubernetes\.io/.*",
        **_of_both("appArmorProfile.type"),
    ),
    Control(
        "k8s-seccomp",
        "turns seccomp off",
        f"{_PROFILES}|docker/default",
        annotations=r"(container\.)?seccomp\.security\.alpha\.kubernetes\.io/.*",
        **_of_both("seccompProfile.type"),
    ),
    Control(
        "k8s-selinux",
        "sets an SELinux type that is no container's",
        "container_((init|kvm|engine)_)?t",
        **_of_both("seLinuxOptions.type"),
    ),
    Control(
        "k8s-selinux",
        "sets an SELinux user or role",
        **_of_both("seLinuxOptions.user", "seLinuxOptions.role"),
    ),
    _PROC_MOUNT,
    Control(
        "k8s-sysctl",
        "sets a sysctl that can affect other pods",
        r"kernel\.shm_rmid_forced|net\.ipv4\.(ping_group_range|ip_unprivileged_port_start"
        r"|ip_local_(port_range|reserved_ports)|tcp_(syncookies|fin_timeout|[rw]mem|notsent_lowat"
        r"|keepalive_(time|intvl|probes)|slow_start_after_idle))",
        of_pod=["securityContext.sysctls.name"],
    ),
]


def violations(kind: str, values: Any) -> Iterator[Violation]:
    is_terraforms = kind.startswith("kubernetes_")
    for pod in _pods(kind, Found(values)) if is_terraforms or kind[:1].isupper() else ():
        has_own_users = [each.value for each in _at(pod, "spec.hostUsers")] == [False]
        for control in (c for c in CONTROLS if not (c is _PROC_MOUNT and has_own_users)):
            for owner, field, (value, trail) in _fields(control, pod):
                is_known = value is not Unknown.VALUE
                if is_known and re.fullmatch(control.allowed, as_text(value)):
                    continue
                # A block that is unknown as a whole is one that Terraform's provider fills in.
                is_whole = plain_name(field).endswith(plain_name(trail[-1] if trail else ""))
                if is_known or is_whole or not is_terraforms:
                    gist = str([owner, field, as_text(value)])
                    yield Violation(control.id, control.message, gist, trail, is_known)


def _pods(kind: str, whole: Found) -> list[Found]:
    if re.fullmatch("Pod|kubernetes_pod(_v1)?", kind):
        return [whole]
    paths = ["template"] if kind == "PodTemplate" else _TEMPLATES
    return [pod for path in paths for pod in _at(whole, path)]


def _fields(control: Control, pod: Found) -> Iterator[tuple[list[str], str, Found]]:
    """Yield each value that the control restricts, after its container's name and its field."""
    for field in control.of_pod:
        yield from (([], field, found) for found in _at(pod, f"spec.{field}"))
    for container in (each for name in _CONTAINERS for each in _at(pod, f"spec.{name}")):
        name = [as_text(each.value) for each in _at(container, "name")]
        for field in control.of_container:
            yield from ((name, field, found) for found in _at(container, field))
    for found in _at(pod, "metadata.annotations.*") if control.annotations else ():
        if found.trail and re.fullmatch(control.annotations, key := str(found.trail[-1])):
            yield [], key, found


def _at(start: Found, path: str) -> list[Found]:
    return find(start, path, in_pod=True)
