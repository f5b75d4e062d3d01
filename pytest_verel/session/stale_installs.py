"""After `pip install .` and an edit, the tests pass on the installed copy, which is out of date."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path


def imported_instead(modules: Mapping[str, str]) -> Iterator[str]:
    """The names under which this process holds an installed file with other content."""
    for name, own in modules.items():
        # A lazy module would load if it were asked in the usual way.
        with suppress(LookupError, AttributeError, TypeError, OSError):
            file = Path(object.__getattribute__(sys.modules[name], "__dict__")["__file__"])
            is_installed = file.suffix == ".py" and "site-packages" in file.parts
            if is_installed and file.read_bytes() != Path(own).read_bytes():
                yield name
