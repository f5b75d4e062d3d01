"""Load tree-sitter's grammar for bash."""

from importlib.machinery import ExtensionFileLoader, PathFinder

_PACKAGE = "tree_sitter_bash"


def grammar() -> object:
    """Its package imports `importlib.resources`, which takes as long as Python takes to start.

    So the extension module is loaded by itself, wherever the package has the usual layout.
    """
    package = PathFinder.find_spec(_PACKAGE)
    folders = (package and package.submodule_search_locations) or []
    spec = PathFinder.find_spec(f"{_PACKAGE}._binding", folders)
    if spec and isinstance(spec.loader, ExtensionFileLoader):
        spec.loader.exec_module(binding := spec.loader.create_module(spec))
        if hasattr(binding, "language"):
            return binding.language()
    import tree_sitter_bash

    return tree_sitter_bash.language()
