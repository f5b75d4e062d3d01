"""After `pip install .` and an edit, the tests pass on the installed copy, which is out of date."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_verel.tracing.loaded_modules import module_files


def imported_instead(modules: Mapping[str, str]) -> Iterator[str]:
    """The names under which this process holds an installed file with other content."""
    loaded = module_files()
    for name, own in modules.items():
        with suppress(LookupError, OSError):
            file = Path(loaded[name])
            is_installed = file.suffix == ".py" and "site-packages" in file.parts
            if is_installed and file.read_bytes() != Path(own).read_bytes():
                yield name
