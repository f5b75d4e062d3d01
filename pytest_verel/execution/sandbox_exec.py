"""macOS's `sandbox-exec`: the kernel refuses writes by path, and connections by port or path."""

import json
import subprocess
import sys
from functools import cache

from pytest_verel.execution.child import addresses
from pytest_verel.execution.child.rules import Rules

_PROGRAM = "/usr/bin/sandbox-exec"


@cache
def is_available() -> bool:
    """It fails inside another such sandbox, as under some coding agents."""
    if sys.platform != "darwin":
        return False
    command = [_PROGRAM, "-p", "(version 1)(allow default)", "/usr/bin/true"]
    try:
        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def command(rules: Rules) -> list[str]:
    return [_PROGRAM, "-p", profile(rules)]


def profile(rules: Rules) -> str:
    """The last rule that matches decides. A remote host cannot be named, only its port."""
    writable = [f"(subpath {_quoted(path)})" for path in (*rules.scratch, *rules.allowed, "/dev")]
    lines = ["(version 1)", "(allow default)", "(deny file-write*)"]
    lines.append(f"(allow file-write* {' '.join(writable)})")
    if not rules.is_learning:
        sockets = [*rules.scratch, "/private/var/run/mDNSResponder", "/private/var/run/syslog"]
        lines += ["(deny network-outbound)", '(allow network-outbound (remote ip "localhost:*"))']
        lines += [f'(deny network-outbound (remote ip "localhost:{p}"))' for p in rules.busy_ports]
        for host, port in map(addresses.split, rules.servers):
            if port is None:
                sockets.append(host)
            else:
                where = host if host == addresses.LOCALHOST else "*"
                lines.append(f'(allow network-outbound (remote ip "{where}:{port}"))')
        lines += [f"(allow network-outbound (subpath {_quoted(path)}))" for path in sockets]
    return "\n".join(lines)


def _quoted(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)
