"""What the names in a module stand for, by its imports."""

import ast
from collections.abc import Mapping

from pytest_verel.system.source import all_statements


def imported_names(module: ast.Module) -> dict[str, str]:
    """Map each imported name to its full one. A relative import loses its leading dots."""
    names = {}
    for node in all_statements(module):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                names[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                names[alias.asname or alias.name] = f"{node.module or ''}.{alias.name}".lstrip(".")
    return names


def full_name(node: ast.expr, names: Mapping[str, str]) -> str:
    """Return a dotted name with its start looked up. That of `f().strip` is `.strip`."""
    if isinstance(node, ast.Attribute):
        return f"{full_name(node.value, names)}.{node.attr}"
    return names.get(node.id, node.id) if isinstance(node, ast.Name) else ""
