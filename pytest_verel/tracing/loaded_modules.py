"""What this process has imported."""

import sys
from contextlib import suppress
from typing import Any, TypeVar

_Value = TypeVar("_Value")


def module_namespaces() -> dict[str, dict[str, Any]]:
    """Return the globals of each module by its name. `vars` would make a lazy module load."""
    namespaces = {}
    for name, module in [*sys.modules.items()]:
        with suppress(Exception):
            namespaces[name] = object.__getattribute__(module, "__dict__")
    return {name: names for name, names in namespaces.items() if isinstance(names, dict)}


def module_files() -> dict[str, str]:
    """Return the file of each module by its name."""
    files = {name: names.get("__file__") for name, names in module_namespaces().items()}
    return {name: file for name, file in files.items() if file and isinstance(file, str)}


def take_loaded(pending: dict[tuple[str, str], _Value]) -> list[tuple[type, _Value]]:
    """Take out the classes that are now loaded. Each key names a module and a class in it."""
    loaded = [(module, name) for module, name in pending if hasattr(sys.modules.get(module), name)]
    return [(getattr(sys.modules[key[0]], key[1]), pending.pop(key)) for key in loaded]
