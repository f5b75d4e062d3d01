"""Load the hooks of another version of a file. They run here, where the project's packages are."""

import ast
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from pytest_verel.tracing.ignore_warnings import ignore_warnings


def load(text: str, statements: Collection[int], file: Path, label: str) -> ModuleType:
    """Run only the statements at these positions, as if they were in `file`."""
    with ignore_warnings():
        tree = ast.parse(text if statements else "")
    tree.body = [node for position, node in enumerate(tree.body) if position in statements]
    module = ModuleType(f"verel-{label}")
    module.__file__ = str(file)
    for loaded in [*sys.modules.values()]:
        with suppress(TypeError):
            if vars(loaded).get("__file__") == str(file):
                module.__package__ = loaded.__package__
    sys.modules[module.__name__] = module  # where `dataclass` looks for it
    exec(compile(tree, label, "exec"), vars(module))  # nosec B102
    return module
