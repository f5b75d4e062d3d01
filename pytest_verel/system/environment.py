"""What a run depends on besides its inputs, as digests. Files count by their size and time."""

import json
import os
import site
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pytest_verel import __version__
from pytest_verel.bus.digests import digest
from pytest_verel.system.copies import ignored_paths
from pytest_verel.system.inputs import Checkout, is_environment

#: What differs between a terminal, an editor and a hook, and is no test's business.
_INCIDENTAL = {"_", "PATH", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "PS1", "LC_CTYPE"}
_INCIDENTAL_PREFIXES = (
    *("GIT_", "GITHEAD_", "PRE_COMMIT", "PREK", "VIRTUAL_ENV", "UV", "VEREL_"),
    *("PYTEST_VERSION", "PYTEST_CURRENT_TEST"),
    *("TERM", "COLORTERM", "SSH_", "TMUX", "VSCODE_", "WINDOWID", "XDG_SESSION"),
)
_SCRIBBLES = ("~", ".swp", ".log", ".pyc")
_MOST_FILES = 20_000


def installed() -> list[Path]:
    """The metadata folder of each installed package. Its name holds the version."""
    folders = map(Path, [*site.getsitepackages(), site.getusersitepackages()])
    return [found for folder in folders for found in sorted(folder.glob("*-info"))]


def surroundings(checkout: Checkout, environ: Mapping[str, str]) -> str | None:
    """The interpreter, its packages and the variables. None if there is too much to look at."""
    variables = {
        name: value
        for name, value in environ.items()
        if name not in _INCIDENTAL and not name.startswith(_INCIDENTAL_PREFIXES)
    }
    entries = environ.get("PYTHONPATH", "").split(os.pathsep)
    on_path = ((checkout.folder / entry).resolve() for entry in entries)
    beside = [
        folder
        for folder in (*editable_folders(), *on_path)
        if not folder.is_relative_to(checkout.root)
    ]
    code = _stamps(Path("/"), beside)
    stamps = [_stamp(folder) for folder in installed()]
    return code and digest([__version__, sys.prefix, sys.version, variables, stamps, code])


def ignored_files(checkout: Checkout) -> str | None:
    """Generated code, local settings and data. None if there are too many to look at."""
    return _stamps(checkout.root, (checkout.root / path for path in ignored_paths(checkout)))


def editable_folders() -> Iterator[Path]:
    for folder in installed():
        with suppress(OSError, ValueError, LookupError, TypeError):
            origin = json.loads((folder / "direct_url.json").read_bytes())
            if origin["dir_info"]["editable"]:
                yield Path(unquote(urlsplit(origin["url"]).path)).resolve()


def _stamps(root: Path, starts: Iterable[Path]) -> str | None:
    files = list(islice((file for start in starts for file in _walk(start)), _MOST_FILES + 1))
    if len(files) > _MOST_FILES:
        return None
    return digest(sorted([str(file).removeprefix(str(root)), *_stamp(file)[1:]] for file in files))


def _walk(path: Path) -> Iterator[Path]:
    """Hidden folders are editors' and tools', and change all the time."""
    with suppress(OSError):
        if not path.is_dir():
            yield from [] if path.name.endswith(_SCRIBBLES) else [path]
        elif path.name == "node_modules":
            yield path
        elif not (path.name.startswith(".") or path.name == "__pycache__" or is_environment(path)):
            for child in path.iterdir():
                yield from [child] if child.is_symlink() else _walk(child)


def _stamp(path: Path) -> list[str]:
    with suppress(OSError):
        status = path.stat()
        return [path.name, str(status.st_size), str(status.st_mtime_ns)]
    return []
