"""Confine this process by the strongest means that work here."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from .copy_on_write import replace_link
from .rules import (
    AUDIT_HOOK,
    HOME_VARIABLES,
    IN_FORCE,
    LANDLOCK,
    MEANS,
    OVERLAY,
    SANDBOX_EXEC,
    SECCOMP,
    VARIABLE,
    Rules,
    is_inside,
)

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def confine(rules: Rules) -> None:
    """Apply the rules to this single-threaded process. It may fork, and return in the child."""
    (_join_host if rules.is_guest else _apply_means)(rules)


def _apply_means(rules: Rules) -> None:
    rules = replace(rules, first_pid=os.getpid())
    overlaid = _fork_into_overlay(rules) if sys.platform == "linux" and rules.is_private else []
    means = [OVERLAY] if overlaid else [name for name in rules.means if name == SANDBOX_EXEC]
    rules = replace(rules, overlaid=overlaid)
    _set_folders(rules)
    if not overlaid and LANDLOCK in rules.means:  # an overlay does more, and allows a later mount
        from . import landlock

        with suppress(OSError):
            landlock.restrict(rules)
            means.append(LANDLOCK)
    replace(rules, means=[*means, SECCOMP]).save()  # the supervisor reads it at the first call
    if rules.supervisor:
        from . import seccomp

        with suppress(OSError):
            seccomp.install(*rules.supervisor)
            means.append(SECCOMP)
    if SECCOMP not in means:
        means.append(AUDIT_HOOK)
        replace(rules, means=means).save()
    rules = replace(rules, means=means)
    rules.note(MEANS, "+".join(means))
    IN_FORCE.append(rules)
    os.environ[VARIABLE] = rules.file
    if AUDIT_HOOK in means or (rules.is_private and not overlaid):
        from .audit_hook import STARTUP, AuditHook

        python_path = [STARTUP, os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, python_path))
        AuditHook(rules).install()


def _join_host(rules: Rules) -> None:
    """It has inherited its host's means. The supervisor holds it to its own, narrower rules."""
    from . import seccomp

    assert rules.supervisor
    _set_folders(rules)
    seccomp.join(rules.supervisor[0])
    IN_FORCE.append(rules)
    os.environ[VARIABLE] = rules.file


def preload() -> None:
    """Import what `confine` needs on Linux, in a process that will fork many confined ones."""
    from . import audit_hook, landlock, overlay, seccomp  # noqa: F401

    if seccomp.is_supported():
        seccomp.program()


def prepare_for_guests() -> None:
    """In a process under the seccomp filter, whose forks will each be confined further."""
    from . import libc, seccomp

    rules = IN_FORCE[-1]

    def in_guest() -> None:
        assert rules.supervisor
        seccomp.let_read_memory(rules.supervisor[1])
        # Once the gate has died, the filter lets nobody here send a signal.
        libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    if not rules.is_guest:  # which has inherited this
        os.register_at_fork(after_in_child=in_guest)


def _fork_into_overlay(rules: Rules) -> list[str]:
    """Returns in a child, with the folders that have an overlay there.

    A process that fails halfway to an overlay cannot go back, so another child takes its place.
    The parent adopts daemons, since Yama lets the supervisor look only at its descendants.
    """
    from . import libc, overlay

    with suppress(OSError):
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    if OVERLAY in rules.means:
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            try:
                overlaid = overlay.mount(rules)
            except OSError:
                os._exit(1)
            os.write(writing, b".")
            os.close(reading)
            os.close(writing)
            return overlaid
        os.close(writing)
        if os.read(reading, 1):
            _exit_with(child)
        os.close(reading)
        os.waitpid(child, 0)
    if rules.supervisor and (child := os.fork()):
        _exit_with(child)
    return []


def _exit_with(child: int) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the child gets its own
    pid = status = 0
    while pid != child:
        pid, status = os.wait()
    if os.WIFSIGNALED(status):
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def _set_folders(rules: Rules) -> None:
    """Lead the usual variables to private folders, where no overlay has made the real ones so."""
    temporary = tempfile.tempdir = rules.temporary_folder
    os.environ.update(dict.fromkeys({"TEMP", "TMP"} & os.environ.keys() | {"TMPDIR"}, temporary))
    for name in HOME_VARIABLES if rules.is_private else ():
        real = os.environ.get(name, "")
        if os.path.isabs(real) and not is_inside(os.path.realpath(real), rules.overlaid):
            os.environ[name] = _private_version(real, os.path.join(rules.folder, name.lower()))


def _private_version(real: str, private: str) -> str:
    # Code that resolves a link before it writes would be refused, so the usual folders are real.
    with suppress(OSError):  # Windows withholds the privilege, and so gets an empty folder
        os.symlink(real, private, target_is_directory=True)
        for folder in filter(os.path.isdir, (private, os.path.join(private, ".cache"))):
            replace_link(folder)
    if not os.path.lexists(private):
        os.mkdir(private)
    return private
