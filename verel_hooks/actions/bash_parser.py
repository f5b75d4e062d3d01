"""Load tree-sitter's parser for bash, without the slow imports of its two packages."""

from __future__ import annotations

from importlib import import_module
from importlib.machinery import ExtensionFileLoader, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from tree_sitter import Node


def syntax_tree(line: bytes) -> Node:
    root: Node = _TREE_SITTER.Parser(_BASH).parse(line).root_node
    return root


def _binding(package: str, *names: str) -> ModuleType:
    """Return the package's extension module, if it has the usual layout and these names.

    The packages import `typing` and `importlib.resources`, which take longer than Python to start.
    """
    found = PathFinder.find_spec(package)
    folders = (found and found.submodule_search_locations) or []
    spec = PathFinder.find_spec(f"{package}._binding", folders)
    if spec and isinstance(spec.loader, ExtensionFileLoader):
        spec.loader.exec_module(binding := spec.loader.create_module(spec))
        if all(hasattr(binding, name) for name in names):
            return binding
    return import_module(package)


_TREE_SITTER = _binding("tree_sitter", "Language", "Parser")
_BASH = _TREE_SITTER.Language(_binding("tree_sitter_bash", "language").language())
