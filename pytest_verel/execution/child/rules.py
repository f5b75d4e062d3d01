"""What a confined run may change and reach, and the log of what it tried.

These rules keep honest code from accidents. They are no barrier to code that sets out to escape.
"""

from __future__ import annotations

import json
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from .unmocked import open_file, os, path

#: Inside a confined run, this variable names the file that holds its rules.
VARIABLE = "VEREL_CONFINED"
OVERLAY, LANDLOCK, SECCOMP = "overlay", "landlock", "seccomp"
SANDBOX_EXEC, AUDIT_HOOK = "sandbox-exec", "audit-hook"

#: The kinds of entry in the log. `SHARED` is something that a parallel run could be using too.
MEANS, SHARED, CREATED = "means", "shared", "created"
REFUSED_PATH, REFUSED_SERVER, REFUSED_PROGRAM = "path", "server", "program"
REFUSED_SIGNAL = "signal"
REFUSALS = (REFUSED_PATH, REFUSED_SERVER, REFUSED_PROGRAM, REFUSED_SIGNAL)
#: A server that a run was seen to connect to, while we learn which ones the tests use.
CONNECTED = "connected"
#: No refusal after this entry can have changed a test's outcome.
TESTS_ENDED = "tests ended"

#: Each names a folder that ordinary programs keep their files in.
HOME_VARIABLES = (
    *("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
)
SHARED_MEMORY = "/dev/shm"  # nosec B108
#: Python and the C library draw these names at random, so no two runs share one.
_UNNAMED = re.compile(r"sem\.(mp-|loky-|\w{6}$)|psm_[0-9a-f]{8}|pym-")
_STREAMS = re.compile(r"/proc/|/dev/(fd/|pts/|std(in|out|err)$)")


@dataclass(frozen=True)
class Rules:
    #: Holds these rules, the log, and the private versions of other folders.
    folder: str
    #: The run's own folders. A link that leads out of one is replaced by a copy when written to.
    scratch: Sequence[str]
    #: The real paths that the settings let it change, and the programs that it may start or signal.
    allowed: Sequence[str]
    programs: Sequence[str]
    #: The folders that should get an overlay, or in a run that has begun, those that have one.
    overlaid: Sequence[str]
    #: The means to try, or in a run that has begun, those in force.
    means: Sequence[str]
    #: The servers that it may reach, and the port and token of the relay to each PostgreSQL.
    servers: Sequence[str]
    relays: dict[str, tuple[int, str]]
    #: How often the list of servers had grown when it began.
    generation: int
    #: The local ports that other programs had open before it began.
    busy_ports: Sequence[int]
    #: Other programs' entries in `SHARED_MEMORY`.
    shared_memory: Sequence[str]
    #: Whether it gets private versions of the home folder and the like, or may only read them.
    is_private: bool = True
    #: Whether it is the user's own suite, which may reach any server.
    is_learning: bool = False
    newest_landlock: int = 99
    #: In a run that has begun, the process from which all its others descend.
    first_pid: int = 0
    #: The abstract socket and the process of the seccomp supervisor.
    supervisor: tuple[str, int] | None = None
    #: Whether it is forked from another run's process, whose supervisor then serves it too.
    is_guest: bool = False
    #: The log of each confined run around this one, and its size when this one began.
    outer_logs: Sequence[tuple[str, int]] = ()
    outer_means: Sequence[str] = ()

    @classmethod
    def load(cls, file: str) -> Rules:
        with open_file(file, "rb") as stored:
            return cls(**json.load(stored))

    @property
    def file(self) -> str:
        return path.join(self.folder, "rules.json")

    @property
    def log(self) -> str:
        return path.join(self.folder, "log.jsonl")

    @property
    def temporary_folder(self) -> str:
        return path.join(self.folder, "t")

    @property
    def covers_programs(self) -> bool:
        """Whether the kernel applies the rules to programs other than Python."""
        return not {SECCOMP, SANDBOX_EXEC}.isdisjoint([*self.means, *self.outer_means])

    def save(self) -> None:
        # ext4 writes a file to the disk at once if it was emptied first.
        with open_file(os.open(self.file, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as stored:
            stored.truncate(stored.write(json.dumps(vars(self)).encode()))

    def is_private_path(self, real: str) -> bool:
        """Whether a change to this path goes away with the run."""
        return is_inside(real, self.scratch) or (
            is_inside(real, self.overlaid) and not is_inside(real, self.allowed)
        )

    def may_write(self, real: str) -> bool:
        if self.is_private_path(real) or is_stream(real):
            return True
        if is_inside(real, self.allowed):
            self.note(SHARED, real)
            return True
        if real.startswith(SHARED_MEMORY + "/"):  # every multiprocessing lock needs it
            name = real.split("/")[3]
            if is_named_shared_memory(real):
                self.note(SHARED, real)
            if name not in self.shared_memory:
                self.note(CREATED, f"{SHARED_MEMORY}/{name}")
                return True
        return False

    def note(self, kind: str, subject: str) -> None:
        # The folder is gone if a stray process outlives its run.
        with suppress(OSError), open_file(self.log, "ab", buffering=0) as log:
            log.write(json.dumps([kind, subject]).encode() + b"\n")

    def note_refused_path(self, real: str) -> None:
        if "__pycache__" not in real:  # Python does without, and so no test fails for it
            self.note(REFUSED_PATH, real)

    def entries(self, *kinds: str) -> list[tuple[str, str]]:
        """The log's entries of these kinds, and what outer runs have refused or seen shared."""
        found, wanted = [], set(kinds)
        for entry in _read_log(self.log, 0):
            wanted -= set(REFUSALS) if entry[0] == TESTS_ENDED else set()
            found += [entry] if entry[0] in wanted else []
        inherited = set(kinds) & {*REFUSALS, SHARED}
        for log, start in self.outer_logs if inherited else ():
            found += [entry for entry in _read_log(log, start) if entry[0] in inherited]
        return found


#: The rules that `confine` has applied to this process.
IN_FORCE: list[Rules] = []


def base_temporary_folder() -> str | None:
    """For pytest's `basetemp`. It is short, since a test may put a socket in its `tmp_path`."""
    return path.join(IN_FORCE[-1].folder, "p") if IN_FORCE else None


def note_that_tests_ended() -> None:
    """pytest and its plugins go on to write caches and reports, wherever those are set to go."""
    for rules in IN_FORCE[-1:]:
        rules.note(TESTS_ENDED, "")


def was_refused() -> bool:
    """Whether this process is confined, and has been refused something."""
    if not IN_FORCE and (file := os.environ.get(VARIABLE)):  # as in an xdist worker
        IN_FORCE.append(Rules.load(file))
    return bool(IN_FORCE and IN_FORCE[-1].entries(*REFUSALS))


def is_inside(real: str, folders: Sequence[str]) -> bool:
    return any(real == folder or real.startswith(folder + os.sep) for folder in folders)


def is_named_shared_memory(real: str) -> bool:
    name = real.removeprefix(SHARED_MEMORY + "/")
    return name != real and not _UNNAMED.match(name)


def is_stream(file: str) -> bool:
    """Whether it is a device such as `/dev/null`, or a name for an open descriptor."""
    if file == os.devnull or _STREAMS.match(file):
        return True
    with suppress(OSError):
        return file.startswith("/dev/") and stat.S_ISCHR(os.stat(file).st_mode)
    return False


def _read_log(file: str, start: int) -> list[tuple[str, str]]:
    with suppress(FileNotFoundError), open_file(file, "rb") as log:
        log.seek(start)
        return [tuple(json.loads(line)) for line in log.read().split(b"\n")[:-1]]
    return []
