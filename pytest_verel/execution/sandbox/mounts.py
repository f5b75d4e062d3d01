"""Which files can be seen in the sandbox: the system's programs, Python, and the project.

What git ignores in the project is hidden unless it is code, since that is where `.env` lives.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_verel.errors import GitError, SandboxError
from pytest_verel.system.environment_digest import editable_folders
from pytest_verel.system.files import config_home
from pytest_verel.system.git import Repository
from pytest_verel.system.ignored import ignored_paths
from pytest_verel.system.inputs import Checkout, is_environment
from pytest_verel.system.project_interpreter import (
    Interpreter,
    our_interpreter,
    project_interpreter,
)

HOME = "/tmp/.home"  # nosec B108
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"),
    *(f"/etc/{name}" for name in ("alternatives", "fonts", "ssl/certs", "ld.so.cache")),
    *(f"/etc/{name}" for name in ("passwd", "group", "hosts", "localtime", "nsswitch.conf")),
    *(f"/etc/{name}" for name in ("mime.types", "os-release", "protocols", "services")),
)
_SCRATCH = ("/tmp", "/dev/shm")  # nosec B108
_CODE = (".py", ".pyi", ".so", ".mo", ".egg-info", "node_modules")
#: Each is a mount, and bubblewrap takes only so many.
_MAX_HIDDEN = 1000
#: The settings of git that say how to read the repository. Others may hold a token.
_GIT_SETTINGS = re.compile(r"(core|extensions)\.\w+|remote\..+\.fetch")


@dataclass(frozen=True)
class VisibleFiles:
    cwd: Path
    shown: Collection[Path] = ()
    hidden: Collection[Path] = ()
    #: Files that read differently inside.
    replaced: Mapping[Path, bytes] = field(default_factory=dict)
    #: Files that can be changed inside, and only there. Each is alone in its folder.
    lent: Mapping[Path, bytes] = field(default_factory=dict)

    @classmethod
    def of(
        cls, checkout: Checkout, environ: Mapping[str, str], more: Sequence[str], *, gating: bool
    ) -> "VisibleFiles":
        """Choose what a project's code may see. `gating` adds git's history and every input."""
        asked = {(checkout.folder / path).resolve() for path in more}
        # The other projects that are installed in place, which may include pytest-verel.
        pythons = (our_interpreter(), project_interpreter(environ))
        installed = (
            folder for each in pythons for folder in editable_folders(each) if folder.is_dir()
        )
        others = {folder for folder in installed if not folder.is_relative_to(checkout.root)}
        shown = {checkout.root, *_python(*pythons), *others, *asked}
        home = Path(environ.get("HOME") or os.path.expanduser("~")).resolve()  # noqa: PTH111
        private = {home, config_home(environ).resolve()}
        if exposed := private & shown:
            raise SandboxError(f"the sandbox would have to show {min(exposed)}, which holds keys")
        secrets = {*_secrets_of(checkout, keep_inputs=gating)}
        for folder in others:
            secrets.update(_secrets_of(_checkout_at(folder, environ), keep_inputs=False))
        hidden = {path for path in secrets if not any(map(path.is_relative_to, asked))}
        if len(hidden) > _MAX_HIDDEN:
            raise SandboxError(
                f"the sandbox cannot hide {len(hidden):,} ignored files. Remove some, or name "
                "their folders as `readable` in [tool.verel.sandbox]"
            )
        replaced = {}
        if checkout.repository and gating:
            shown.add(common := checkout.repository.common_folder())
            files = [*common.glob("config*"), *common.glob("worktrees/*/config*")]
            files += [head.with_name("config") for head in common.glob("modules/**/HEAD")]
            replaced = {f: _git_settings(checkout.repository, f) for f in files if f.is_file()}
        return cls(checkout.folder, shown, (hidden | private) - shown, replaced)

    @classmethod
    def bare(cls) -> "VisibleFiles":
        """Show only Python, for code that needs no project."""
        return cls(Path(_SCRATCH[0]), {*_python(our_interpreter())})

    def showing(self, *paths: Path) -> "VisibleFiles":
        return replace(self, shown={*self.shown, *paths})

    def arguments(
        self, writable: Collection[Path], size: Sequence[str], hand_over: Callable[[bytes], str]
    ) -> list[str]:
        """For bubblewrap. `size` bounds a scratch folder, and `hand_over` gives a descriptor."""
        mounts = {Path(path): ["--ro-bind-try", path] for path in map(str, [*SYSTEM, *self.shown])}
        covers = [path for path in self.hidden if any(map(path.is_relative_to, mounts))]
        folders = [path for path in covers if path.is_dir()]
        mounts |= {path: ["--ro-bind", os.devnull] for path in covers if path.exists()}
        mounts |= {path: ["--tmpfs"] for path in folders}
        mounts |= {path: ["--ro-bind-data", hand_over(to)] for path, to in self.replaced.items()}
        mounts |= {Path(path): [*size, "--tmpfs"] for path in _SCRATCH}
        mounts |= {path.parent: [*size, "--tmpfs"] for path in self.lent}
        mounts |= {path: ["--file", hand_over(content)] for path, content in self.lent.items()}
        mounts |= {path: ["--bind", str(path)] for path in writable}
        words = ["--proc", "/proc", "--dev", "/dev"]
        for path in sorted(mounts):  # a folder comes before what is in it
            words += [*mounts[path], str(path)]
        words += ["--dir", HOME, "--chdir", str(self.cwd)]
        # Root could otherwise write to /proc/sys, and anyone could fill the rest.
        sealed = ["/", "/proc", "/dev", *(p for p in folders if mounts[p] == ["--tmpfs"])]
        return words + [word for path in sealed for word in ("--remount-ro", str(path))]


def _checkout_at(folder: Path, environ: Mapping[str, str]) -> Checkout:
    with suppress(GitError):  # it is another user's
        return Checkout.at(folder, environ)
    return Checkout(folder, folder, None)


def _python(*interpreters: Interpreter) -> Iterator[Path]:
    """The interpreters and their packages, by each name that leads there."""
    places = []
    for each in interpreters:
        places += [each.prefix, each.base_prefix, *each.site_folders]
        link = Path(each.executable)
        while link.is_symlink():
            link = Path(os.path.normpath(link.parent / link.readlink()))
            places.append(str(link))
    known = {Path(name) for place in places for name in (place, os.path.realpath(place))}
    known = {path for path in known if path.exists() and path != path.parent}
    # A link cannot be mounted on, and one inside a folder that is shown leads on by itself.
    folders = [*known, *map(Path, SYSTEM)]
    for path in known:
        if path == path.resolve() or not any(up in folders for up in path.parents):
            yield path


def _secrets_of(checkout: Checkout, *, keep_inputs: bool) -> Iterator[Path]:
    files = [checkout.root / path for path in ignored_paths(checkout)]
    files += [checkout.folder / name for name in (".tox", ".nox")]
    if not keep_inputs:
        inputs = (checkout.root / path for path in checkout.inputs())
        files += [checkout.root / ".git", *(f for f in inputs if f.name.startswith(".env"))]
    return (file for file in files if not (file.is_symlink() or _is_code(file)))


def _is_code(path: Path) -> bool:
    with suppress(OSError):
        names = {file.name for file in path.iterdir()} - {"__pycache__"} if path.is_dir() else set()
        is_package = "__init__.py" in names or (names and all(n.endswith(_CODE) for n in names))
        return bool(path.name.endswith(_CODE) or is_package or is_environment(path))
    return False


def _git_settings(repository: Repository, file: Path) -> bytes:
    lines = []
    for entry in (repository.ask("config", "-z", "--file", str(file), "--list") or "").split("\0"):
        key, _, value = entry.partition("\n")
        if _GIT_SETTINGS.fullmatch(key):
            section, _, name = key.rpartition(".")
            heading = re.sub(r"\.(.+)", r' "\1"', section)
            quoted = re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", " ")
            lines.append(f'[{heading}]\n{name} = "{quoted}"\n')
    return os.fsencode("".join(lines))
