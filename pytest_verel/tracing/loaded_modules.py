"""Which files this process has imported."""

import sys
from contextlib import suppress


def module_files() -> dict[str, str]:
    """Return the file of each module by its name. `getattr` would make a lazy module load."""
    files = {}
    for name, module in [*sys.modules.items()]:
        with suppress(Exception):
            files[name] = object.__getattribute__(module, "__dict__")["__file__"]
    return {name: file for name, file in files.items() if file and isinstance(file, str)}
