"""The present state of each thing outside the code that a test can depend on."""

import os
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from pytest_verel.bus.digests import sha256
from pytest_verel.errors import VerelError
from pytest_verel.messages import selection as keys
from pytest_verel.system.environment_digest import is_incidental
from pytest_verel.system.inputs import file_state

#: It equals no later fingerprint.
CHANGED_DURING_RUN = "changed"
OF_PATHS = (keys.FILE, keys.KIND, keys.FOLDER, keys.STAMP, keys.MODULE)
OF_SURROUNDINGS = (*OF_PATHS, keys.VARIABLE)
_CACHES = re.compile(r"__pycache__|\.(verel|hypothesis|coverage.*|DS_Store|\w+_cache)")
_IMPORTABLE = (".py", ".pyc", ".so", ".pyd")
#: A file's times can lag this far behind the clock.
_CLOCK_TICK_NS = 20_000_000


class Fingerprints:
    """Paths are from the root where they lie in it, so a copy of the project has the same ones."""

    def __init__(
        self,
        root: Path,
        hashes: Mapping[str, str],
        environ: Mapping[str, str],
        salt: str,
        started_ns: int,
    ) -> None:
        """`hashes` are those of the inputs, and `environ` is as the run found it."""
        self.root, self.hashes, self._started_ns = root, hashes, started_ns
        self._prefix = os.path.join(root, "")  # noqa: PTH118
        self._environ = {name: value.replace(str(root), "") for name, value in environ.items()}
        self._salt = salt
        self.of, self.local, self._listing = cache(self._of), cache(self._local), cache(_listing)

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._prefix, path))  # noqa: PTH118

    def content(self, path: str) -> str:
        if known := self.hashes.get(path):
            return known
        with suppress(VerelError):
            if state := file_state(self.root / path):
                return CHANGED_DURING_RUN if self._is_recent(state.changed_ns) else state.sha256
        return _kind(self.absolute(path))

    def was_written(self, path: str) -> bool:
        """Whether it has changed since the run began."""
        with suppress(OSError):
            return self._is_recent((self.root / path).stat().st_ctime_ns)
        return False

    def _is_recent(self, changed_ns: int) -> bool:
        return changed_ns > self._started_ns - _CLOCK_TICK_NS

    def _local(self, file: str) -> str:
        for spelling in (file, None):
            spelling = spelling or os.path.realpath(file)
            if f"{spelling}{os.sep}".startswith(self._prefix):
                return spelling[len(self._prefix) :].replace(os.sep, "/") or "."
        return file

    def _of(self, key: str) -> str:
        how, _, subject = key.partition(":")
        match f"{how}:":
            case keys.VARIABLE:
                return self._variable(subject)
            case keys.FILE:
                return self.content(subject)[:24]
            case keys.FOLDER:
                return _short("/".join(sorted(self._listing(self.absolute(subject))[0])))
            case keys.MODULE:
                folder, name = os.path.split(self.absolute(subject))
                found = self._listing(folder)[1].get(name, ())
                is_package = name in found and Path(folder, name, "__init__.py").exists()
                return "/".join(sorted(found)) + "/" * is_package
            case keys.STAMP:
                with suppress(OSError):
                    status = os.stat(self.absolute(subject))  # noqa: PTH116
                    return f"{status.st_size}-{status.st_mtime_ns}"
        return _kind(self.absolute(subject))

    def _variable(self, name: str) -> str:
        if name == "*":
            every = sorted(item for item in self._environ.items() if not is_incidental(item[0]))
            return _short(f"{self._salt}{every}")
        value = self._environ.get(name.upper() if os.name == "nt" else name)
        return "" if value is None else _short(f"{self._salt}{name}={value}")


def _short(text: str) -> str:
    return sha256(os.fsencode(text))[:16]


def _kind(file: str) -> str:
    with suppress(OSError, ValueError):
        mode = os.stat(file).st_mode  # noqa: PTH116
        return "folder" if stat.S_ISDIR(mode) else "program" if mode & stat.S_IXUSR else "file"
    return ""


def _listing(folder: str) -> tuple[list[str], dict[str, list[str]]]:
    """Return its entries, and by their name as modules those that could be imported."""
    names: list[str] = []
    with suppress(OSError, ValueError):
        names = [name for name in os.listdir(folder) if not _CACHES.fullmatch(name)]  # noqa: PTH208
    modules: dict[str, list[str]] = {}
    for name in names:
        if "." not in name or name.endswith(_IMPORTABLE):
            modules.setdefault(name.partition(".")[0], []).append(name)
    return names, modules
