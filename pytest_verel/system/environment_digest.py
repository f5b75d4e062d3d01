"""What a run depends on besides its inputs, as digests. Files count by their size and time."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pytest_verel import __version__
from pytest_verel.bus.digests import digest
from pytest_verel.system.git import SYMLINK, without_repository
from pytest_verel.system.ignored import ignored_paths
from pytest_verel.system.inputs import Checkout, file_state, is_environment
from pytest_verel.system.project_interpreter import (
    Interpreter,
    our_interpreter,
    project_interpreter,
)

#: What differs between a terminal, an editor and a hook, and is no test's business.
_INCIDENTAL = {
    *("_", "PATH", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "PS1", "LC_CTYPE", "UV"),
    *("TERM", "COLORTERM", "WINDOWID", "PYTEST_VERSION", "PYTEST_CURRENT_TEST"),
}
_INCIDENTAL_PREFIXES = (
    *("GIT_", "GITHEAD_", "PRE_COMMIT", "PREK_", "VIRTUAL_ENV", "UV_", "VEREL_"),
    *("TERM_", "SSH_", "TMUX", "VSCODE_", "XDG_SESSION_"),
)
#: By these, coverage.py follows a session into its children.
MEASURING = ("COV_CORE_", "COVERAGE_PROCESS_")
#: Each would redirect or colour a tool's output, measure it, or start another gate.
_NOT_FOR_TOOLS = (
    *("RUFF_OUTPUT_", "MYPY_FORCE_COLOR", "FORCE_COLOR", "CLICOLOR_FORCE", "PYTHONWARNINGS"),
    *MEASURING,
    "PYTEST_ADDOPTS",
)
_TEMPORARY_ENDINGS = ("~", ".swp", ".pyc")
#: Editors and tools change these all the time, and no test reads them.
_OF_TOOLS = re.compile(
    r"__pycache__|\.(git|hg|jj|verel|idea|vscode|zed|claude|cursor|codex|gemini|direnv|tox|nox"
    r"|hypothesis|benchmarks|(pytest|mypy|ruff|import_linter)_cache)"
)
_TOOLS_FILES = (".bandit", ".flake8", "pylintrc", "pyrightconfig.json")
_MAX_FILES = 20_000


def tool_environment(environ: Mapping[str, str], cwd: Path) -> dict[str, str]:
    """The session's environment, fit for a tool that runs in some other folder."""
    kept = {
        name: value
        for name, value in without_repository(environ).items()
        if not name.startswith(_NOT_FOR_TOOLS)
    }
    for name in {"PYTHONPATH", "MYPYPATH"} & kept.keys():
        entries = filter(None, kept[name].split(os.pathsep))
        kept[name] = os.pathsep.join(str(cwd / entry) for entry in entries)
    return kept | {"PYTHONIOENCODING": "utf-8:surrogateescape"}


def installed(interpreter: Interpreter | None = None) -> list[Path]:
    """The metadata folder of each package, by default the project's. Its name holds the version."""
    folders = map(Path, (interpreter or project_interpreter()).site_folders)
    return [found for folder in folders for found in sorted(folder.glob("*-info"))]


def is_incidental(variable: str) -> bool:
    return variable in _INCIDENTAL or variable.startswith(_INCIDENTAL_PREFIXES)


def surroundings(checkout: Checkout, environ: Mapping[str, str]) -> str | None:
    """The interpreters, their packages, the variables and the ignored files. None for too many."""
    theirs = project_interpreter(environ)
    variables = {name: value for name, value in environ.items() if not is_incidental(name)}
    entries = environ.get("PYTHONPATH", "").split(os.pathsep)
    on_path = ((checkout.folder / entry).resolve() for entry in entries)
    beside = [
        folder
        for folder in (*editable_folders(theirs), *on_path)
        if not folder.is_relative_to(checkout.root)
    ]
    code = _stamps(Path("/"), beside)
    unhashed = [*ignored_paths(checkout), *_links_to_folders(checkout)]
    ignored = _stamps(checkout.root, (checkout.root / path for path in unhashed))
    used = [theirs] if theirs.has("pytest_verel") else [theirs, our_interpreter()]
    pythons = [[each.prefix, each.build, [*map(_stamp, installed(each))]] for each in used]
    return code and ignored and digest([__version__, pythons, variables, code, ignored])


def _links_to_folders(checkout: Checkout) -> list[str]:
    """Return the tracked links to outside folders. The inputs hold only such a link's text."""
    rows = checkout.repository.listing("ls-files", "--stage") if checkout.repository else []
    links = (row.partition("\t")[2] for row in rows if row.startswith(SYMLINK))
    targets = ((path, Path(os.path.realpath(checkout.root / path))) for path in links)
    return [p for p, real in targets if real.is_dir() and not real.is_relative_to(checkout.root)]


def ignored_code(checkout: Checkout) -> dict[str, str]:
    """The hash of each module or settings file that git ignores, such as a generated version."""
    ignored = ignored_paths(checkout)
    return {
        path: state.sha256
        for path in dict.fromkeys([*ignored, *_modules_in(checkout.root, ignored)])
        if path.endswith((".py", ".pyi", ".toml", ".ini", ".cfg", ".yaml", ".yml", *_TOOLS_FILES))
        if (state := file_state(checkout.root / path))
    }


def ignored_modules(checkout: Checkout) -> Iterator[str]:
    """Yield the modules that git ignores, also in a folder that it ignores whole."""
    return _modules_in(checkout.root, ignored_paths(checkout))


def _modules_in(root: Path, paths: Iterable[str]) -> Iterator[str]:
    importable = (path for path in paths if Path(path).stem.isidentifier())
    files = (file for path in importable for file in _walk(root / path))
    for file in islice(files, _MAX_FILES):
        if file.suffix in (".py", ".pyi"):
            yield file.relative_to(root).as_posix()


def other_paths(checkout: Checkout) -> list[str]:
    """Return non-inputs that a test may need: tracked files named like caches, empty folders."""
    arguments = ("-t", "--cached", "--others", "--exclude-standard", "--directory")
    rows = checkout.repository.listing("ls-files", *arguments) if checkout.repository else []
    tracked = (row[2:] for row in rows if row[0] != "?" and "__pycache__/" not in row)
    folders = (row[2:] for row in rows if row[0] == "?" and row.endswith("/"))
    return [
        *(path for path in tracked if not checkout.counts(path)),
        *(p for p in folders if checkout.counts(p) and _is_empty(checkout.root / p)),
    ]


def _is_empty(folder: Path) -> bool:
    return not any(names for _, _, names in os.walk(folder))


def editable_folders(interpreter: Interpreter) -> Iterator[Path]:
    for folder in installed(interpreter):
        with suppress(OSError, ValueError, LookupError, TypeError):
            origin = json.loads((folder / "direct_url.json").read_bytes())
            if origin["dir_info"]["editable"]:
                yield Path(unquote(urlsplit(origin["url"]).path)).resolve()


def _stamps(root: Path, starts: Iterable[Path]) -> str | None:
    files = list(islice((file for start in starts for file in _walk(start)), _MAX_FILES + 1))
    if len(files) > _MAX_FILES:
        return None
    return digest(sorted([str(file).removeprefix(str(root)), *_stamp(file)[1:]] for file in files))


def _walk(path: Path, around: Collection[Path] = ()) -> Iterator[Path]:
    """Yield the files below a path. Links are followed, except back to a folder in `around`."""
    with suppress(OSError):
        if not path.is_dir():
            yield from [] if path.name.endswith(_TEMPORARY_ENDINGS) else [path]
        elif path.name == "node_modules":
            yield from path.iterdir()
        elif not (_OF_TOOLS.fullmatch(path.name) or is_environment(path)):
            real = path.resolve()
            for child in [] if real in around else path.iterdir():
                yield from _walk(child, {*around, real})


def _stamp(path: Path) -> list[str]:
    with suppress(OSError):
        status = path.stat()
        return [path.name, str(status.st_size), str(status.st_mtime_ns)]
    return []
