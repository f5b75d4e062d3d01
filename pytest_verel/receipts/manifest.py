"""`inputs.sha256`: the files that were graded, listed as `sha256sum` would, in byte order."""

import os
import re
from collections.abc import Mapping

_ESCAPES = {b"\\": b"\\\\", b"\n": b"\\n", b"\r": b"\\r"}
_UNESCAPES = {escaped: plain for plain, escaped in _ESCAPES.items()}


def render(digests: Mapping[str, str]) -> bytes:
    lines = []
    for name, sha256 in sorted((os.fsencode(path), sha256) for path, sha256 in digests.items()):
        escaped = re.sub(rb"[\\\n\r]", lambda match: _ESCAPES[match[0]], name)
        flag = b"" if escaped == name else b"\\"
        lines.append(b"%b%b  %b\n" % (flag, sha256.encode(), escaped))
    return b"".join(lines)


def parse(manifest: bytes) -> dict[str, str]:
    return {
        os.fsdecode(re.sub(rb"\\[\\nr]", lambda match: _UNESCAPES[match[0]], name)): sha256.decode()
        for sha256, name in re.findall(rb"^\\?([0-9a-f]{64})  (.*)$", manifest, re.MULTILINE)
    }


def differences(graded: Mapping[str, str], present: Mapping[str, str]) -> dict[str, list[str]]:
    """The paths that were `changed`, `added` and `removed` since they were graded."""
    return {
        "changed": sorted(p for p in graded.keys() & present.keys() if graded[p] != present[p]),
        "added": sorted(present.keys() - graded.keys()),
        "removed": sorted(graded.keys() - present.keys()),
    }
