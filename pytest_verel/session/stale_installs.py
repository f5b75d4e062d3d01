"""After `pip install .` and an edit, the tests pass on the installed copy, which is out of date."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in


def importable(checkout: Checkout, paths: Iterable[str]) -> dict[str, str]:
    """Each file by the name that it would be installed under, in a flat or `src` layout."""
    modules = (path for path in paths if path.endswith(".py") and lies_in(path, checkout.prefix))
    return {
        _name(path.removeprefix(f"{checkout.prefix}/")): str(checkout.root / path)
        for path in modules
    }


def imported_instead(modules: Mapping[str, str]) -> Iterator[str]:
    """The names under which this process holds an installed file with other content."""
    for name, own in modules.items():
        # A lazy module would load if it were asked in the usual way.
        with suppress(LookupError, AttributeError, TypeError, OSError):
            file = Path(object.__getattribute__(sys.modules[name], "__dict__")["__file__"])
            is_installed = file.suffix == ".py" and "site-packages" in file.parts
            if is_installed and file.read_bytes() != Path(own).read_bytes():
                yield name


def _name(path: str) -> str:
    return path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
