"""Running a command in the sandbox."""

import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import IO

from pytest_verel.errors import SandboxError
from pytest_verel.execution.sandbox import seccomp
from pytest_verel.execution.sandbox.limits import Finished, LimitEnforcer
from pytest_verel.execution.sandbox.mounts import HOME, SYSTEM, VisibleFiles
from pytest_verel.execution.sandbox.settings import CAPABILITY, DENYLIST, MEGABYTE, SandboxSettings
from pytest_verel.messages.text import last_lines
from pytest_verel.system import source
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.interpreters import ENGINE_PYTHON, PROJECT_PYTHON, project_python
from pytest_verel.system.orphan_processes import no_orphans
from pytest_verel.system.process import Child, scratch_folder

_INSIDE = "VEREL_INSIDE_SANDBOX"
_ISOLATION_FLAGS = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
_OPT_OUT = ' To do without, set `isolation = "subprocess"` in [tool.verel.sandbox].'
# It runs inside: outside, the limit on processes would count all that the user has.
_LAUNCHER = """\
import os, resource, sys
for limit in sys.argv[1].split():
    name, value = limit.split("=")
    hard = resource.getrlimit(kind := getattr(resource, name))[1]
    try: resource.setrlimit(kind, (int(value) if hard < 0 else min(int(value), hard),) * 2)
    except ValueError: pass  # macOS has no limit on data
try: os.execvp(sys.argv[2], sys.argv[2:])
except OSError as error: sys.exit(f"cannot start {sys.argv[2]}: {error.strerror}")
"""


@dataclass(frozen=True)
class Sandbox:
    terms: SandboxSettings
    view: VisibleFiles
    #: None where the user has opted out.
    bwrap: str | None
    #: The compiled seccomp filter.
    rules: bytes | None
    #: What is set inside, before the settings and the command add theirs.
    variables: Mapping[str, str]

    @classmethod
    def around(
        cls,
        checkout: Checkout,
        terms: SandboxSettings,
        environ: Mapping[str, str],
        *,
        gating: bool = False,
    ) -> "Sandbox":
        if sys.platform == "win32":
            raise SandboxError("there is no sandbox on Windows")
        if not terms.is_isolated or _is_inside(environ):
            return cls(terms, VisibleFiles(checkout.folder), None, None, _variables(environ))
        bwrap = shutil.which("bwrap", path=environ.get("PATH"))
        if trouble := trouble_with(bwrap):
            raise SandboxError(f"there is no sandbox: {trouble}{'' if gating else _OPT_OUT}")
        learned = checkout.folder / terms.syscalls
        calls = seccomp.read_profile(learned) if terms.seccomp == CAPABILITY else ()
        view = VisibleFiles.of(checkout, environ, terms.readable, gating=gating)
        return cls(terms, view, bwrap, seccomp.compiled(terms.seccomp, calls), _variables(environ))

    @classmethod
    def bare(cls, terms: SandboxSettings, calls: Collection[str] | None = None) -> "Sandbox":
        """Make a sandbox with no project and no opt-out. It allows only `calls`, if given."""
        bwrap = shutil.which("bwrap") if sys.platform == "linux" else None
        if trouble := trouble_with(bwrap):
            raise SandboxError(f"there is no sandbox: {trouble}")
        rules = seccomp.compiled(DENYLIST if calls is None else CAPABILITY, calls or ())
        if rules is None:
            raise SandboxError("this needs libseccomp, and an extra: install pytest-verel[sandbox]")
        return cls(terms, VisibleFiles.bare(), bwrap, rules, _variables({}))

    def __str__(self) -> str:
        if not self.bwrap:
            where = "within the sandbox" if self.terms.is_isolated else "with no isolation"
            return f"a plain subprocess, {where}"
        if not self.rules:
            return "bubblewrap, with no seccomp filter (pytest-verel[sandbox] adds one)"
        return f"bubblewrap, with the {self.terms.seccomp} seccomp profile"

    def run(
        self,
        command: Sequence[str],
        *,
        given: bytes = b"",
        writable: Collection[Path] = (),
        env: Mapping[str, str] = {},
        echo: IO[bytes] | None = None,
        watch: Callable[[], None] | None = None,
    ) -> Finished:
        """Run in the project folder, to the end or to a limit. `watch` can end it by raising."""
        with ExitStack() as stack:
            stdin, stdout, stderr = (stack.enter_context(tempfile.TemporaryFile()) for _ in "ioe")
            stdin.write(given)
            stdin.seek(0)
            env = {**self.variables, **self.terms.env, **env}
            if self.bwrap:
                prefix, handed = self._bwrap_command(self.bwrap, writable, stack)
                env |= {"HOME": HOME, _INSIDE: "1"}
            else:
                prefix, handed, home = [], [], str(stack.enter_context(scratch_folder()))
                env |= {"HOME": home, "TMPDIR": home, **stack.enter_context(no_orphans(home))}
            child = Child(
                [*prefix, *self._launcher(), *command],
                cwd=self.view.cwd,
                env=env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                descriptors=handed,
            )
            return LimitEnforcer(child, self.terms, stdout, stderr, echo).wait(watch)

    def learn(
        self, command: Sequence[str], *, given: bytes = b"", echo: IO[bytes] | None = None
    ) -> tuple[Finished, set[str]]:
        """Run under the denylist, and note which system calls the command makes."""
        program = self.tracer()
        view = self.view.showing(program, program.parent.parent / "lib")
        lenient = replace(self, view=view, rules=seccomp.compiled(DENYLIST, tracing=True))
        with scratch_folder() as scratch:
            log = scratch / "calls"
            tracer = [str(program), "-f", "-qq", "-e", "raw=all", "-o", str(log)]
            launcher = self._launcher()  # which will run under the profile too
            traced = [*tracer, *launcher, *command]
            finished = lenient.run(traced, given=given, writable=[scratch], echo=echo)
            return finished, seccomp.calls_in(log)

    def tracer(self) -> Path:
        if not self.bwrap:
            raise SandboxError("system calls can be learned only in bubblewrap")
        if not (strace := shutil.which("strace")):
            raise SandboxError("learning system calls needs strace: install it")
        return Path(strace).resolve()

    def _bwrap_command(
        self, bwrap: str, writable: Collection[Path], stack: ExitStack
    ) -> tuple[list[str], list[int]]:
        handed: list[int] = []

        def hand_over(content: bytes) -> str:
            file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            file.write(content)
            file.seek(0)
            handed.append(file.fileno())
            return str(file.fileno())

        size = ["--size", str(self.terms.memory * MEGABYTE)] if "--size" in _help(bwrap) else []
        mounts = self.view.arguments(writable, size, hand_over)
        rules = ["--seccomp", hand_over(self.rules)] if self.rules else []
        return [bwrap, *_ISOLATION_FLAGS, *mounts, *rules, "--"], handed

    def _launcher(self) -> list[str]:
        """Return a wrapper that sets rlimits, for what `LimitEnforcer` would notice too late."""
        memory = self.terms.memory * MEGABYTE
        limits = {"CORE": 0, "DATA": memory, "FSIZE": memory}
        limits |= {"NPROC": 2 * self.terms.processes} if self.bwrap else {}
        spelt = " ".join(f"RLIMIT_{name}={value}" for name, value in limits.items())
        return [sys.executable, "-IS", "-c", _LAUNCHER, spelt]


def _is_inside(environ: Mapping[str, str]) -> bool:
    """Whether we are in the sandbox already, where no second one can be made or is needed."""
    return _INSIDE in environ and source.read_text(Path("/proc/1/comm")).strip() == "bwrap"


def _variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Nothing is inherited but the names of the two interpreters."""
    return {
        **{name: environ[name] for name in (PROJECT_PYTHON, ENGINE_PYTHON) if name in environ},
        "PATH": os.pathsep.join(
            [str(Path(project_python(environ)).parent), "/usr/local/bin", os.defpath]
        ),
        "LANG": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        **({"PYTHONUSERBASE": site.getuserbase()} if site.ENABLE_USER_SITE else {}),
    }


@cache
def _help(bwrap: str) -> str:
    return subprocess.run([bwrap, "--help"], capture_output=True, text=True).stdout


@cache
def trouble_with(bwrap: str | None) -> str | None:
    """Return why bubblewrap cannot run, or None. Containers often forbid its namespaces."""
    if bwrap is None:
        return "install bubblewrap, which needs Linux."
    system = [word for folder in SYSTEM for word in ("--ro-bind-try", folder, folder)]
    command = [bwrap, *_ISOLATION_FLAGS, *system, "--proc", "/proc", "/bin/sh", "-c", ":"]
    finished = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if finished.returncode:
        said = last_lines(finished.stderr, 1)
        return f"bubblewrap needs user namespaces, and cannot start here ({said})."
    return None
