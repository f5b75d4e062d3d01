"""The seccomp profiles: which system calls code in the sandbox may make. The rest get EPERM."""

import errno
import json
import re
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pytest_verel.errors import SandboxError
from pytest_verel.execution.sandbox.settings import ALLOWLIST, DENYLIST
from pytest_verel.system.files import write_atomically

_SCHEMA = "verel-syscalls/1"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: No profile allows these, whatever it has learned.
_DANGEROUS = _names("""
    ptrace process_vm_readv process_vm_writev pidfd_getfd kcmp
    mount umount umount2 pivot_root chroot unshare setns mount_setattr move_mount open_tree
    fsopen fsconfig fsmount fspick open_by_handle_at name_to_handle_at
    bpf perf_event_open userfaultfd io_uring_setup io_uring_enter io_uring_register
    add_key keyctl request_key init_module finit_module delete_module kexec_load kexec_file_load
    reboot swapon swapoff acct quotactl syslog iopl ioperm fanotify_init
    settimeofday clock_settime clock_adjtime adjtimex sethostname setdomainname
""")
_TRACING = _names("ptrace process_vm_readv")
#: bubblewrap's first process needs these, to start the command and to wait for it.
_BUBBLEWRAP = _names("execve wait4 write close exit_group")
#: Enough for Python and pytest to compute and to use files: no socket, process or thread.
_COMPUTING = _names("""
    read readv pread64 writev pwrite64 lseek open openat close_range dup dup2 dup3 fcntl ioctl
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents64
    readlink readlinkat getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat
    renameat2 symlink symlinkat chmod fchmod fchmodat utimensat ftruncate fsync fdatasync flock
    mmap munmap mremap mprotect madvise brk futex arch_prctl set_tid_address set_robust_list rseq
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit prlimit64 getrlimit
    getpid gettid getppid getuid geteuid getgid getegid uname sysinfo getrandom getrusage times
    clock_gettime clock_getres gettimeofday time nanosleep clock_nanosleep
    sched_getaffinity sched_yield poll ppoll select pselect6 epoll_create1 umask
""")
_CLONE_NEWUSER = 0x10000000
_AF_VSOCK = 40


def compiled(profile: str, learned: Collection[str] = (), *, tracing: bool = False) -> bytes | None:
    """Compile a profile for bubblewrap. Without the library, the denylist gives None."""
    try:
        import pyseccomp
    except (ImportError, RuntimeError, OSError):  # the last two, without libseccomp
        if profile == DENYLIST:
            return None
        raise SandboxError(
            f"the {profile} profile needs libseccomp, and an extra: install pytest-verel[sandbox]"
        ) from None
    rules = _denying(pyseccomp, tracing) if profile == DENYLIST else None
    rules = rules or _allowing(pyseccomp, _COMPUTING if profile == ALLOWLIST else learned)
    # Its flags are out of a filter's sight. Told that it is absent, the C library uses `clone`.
    rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "clone3")
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


def _denying(library: Any, tracing: bool) -> Any:
    rules, refusal = library.SyscallFilter(library.ALLOW), library.ERRNO(errno.EPERM)
    for name in _known(library, _DANGEROUS - _TRACING if tracing else _DANGEROUS):
        rules.add_rule(refusal, name)
    rules.add_rule(refusal, "clone", library.Arg(0, library.MASKED_EQ, *[_CLONE_NEWUSER] * 2))
    # It leads from a virtual machine to its host, whatever the network namespace.
    rules.add_rule(refusal, "socket", library.Arg(0, library.MASKED_EQ, 2**32 - 1, _AF_VSOCK))
    return rules


def _allowing(library: Any, calls: Collection[str]) -> Any:
    rules = library.SyscallFilter(library.ERRNO(errno.EPERM))
    for name in _known(library, (_BUBBLEWRAP | {*calls}) - _DANGEROUS - {"clone3"}):
        conditions = {
            "clone": [library.Arg(0, library.MASKED_EQ, _CLONE_NEWUSER, 0)],
            "socket": [library.Arg(0, library.LT, _AF_VSOCK)],
        }
        rules.add_rule(library.ALLOW, name, *conditions.get(name, ()))
    return rules


def _known(library: Any, names: Collection[str]) -> list[str]:
    """Return the system calls among these that this architecture has."""
    return sorted(name for name in names if library.resolve_syscall(library.Arch.NATIVE, name) >= 0)


def calls_in(log: Path) -> set[str]:
    """Read the calls from the log of `strace -f`. Its summary would omit `exit_group`."""
    if not log.is_file() or log.is_symlink():
        return set()
    with log.open("rb") as lines:
        found = (re.match(rb"\d+ +(\w+)\(", line) for line in lines)
        return {call[1].decode() for call in found if call} - _DANGEROUS


def write_profile(file: Path, calls: Collection[str]) -> None:
    text = json.dumps({"schema": _SCHEMA, "syscalls": sorted(calls)}, indent=2)
    write_atomically(file, f"{text}\n".encode())


def read_profile(file: Path) -> list[str]:
    advice = "`verel sandbox --learn -- COMMAND` writes it"
    try:
        document = json.loads(file.read_bytes())
        calls = document["syscalls"]
        if document["schema"] == _SCHEMA and all(re.fullmatch(r"\w+", c, re.A) for c in calls):
            return [*calls]
    except OSError as error:
        raise SandboxError(f"cannot read {file}: {error.strerror}. {advice}") from error
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise SandboxError(f"{file} is no {_SCHEMA} profile. {advice}")
