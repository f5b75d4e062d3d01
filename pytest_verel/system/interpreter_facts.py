"""Describe the Python that runs this. Another Python runs it as a script, and may be an old one."""

import json
import platform
import site
import sys


def facts() -> "dict[str, object]":
    return {
        "executable": sys.executable,
        "prefix": sys.prefix,
        "base_prefix": sys.base_prefix,
        "build": sys.version,
        "version": platform.python_version(),
        "version_info": list(sys.version_info),
        "path": [entry for entry in sys.path if entry],
        "site_folders": [*site.getsitepackages(), site.getusersitepackages()],
    }


if __name__ == "__main__":
    print("\n" + json.dumps(facts()))
