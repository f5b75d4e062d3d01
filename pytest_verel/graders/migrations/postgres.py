"""The PostgreSQL servers on which a scratch database may be made."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path

from pytest_verel.errors import ToolError
from pytest_verel.execution.child import addresses
from pytest_verel.graders.migrations.child.messages import Server
from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.interpreters import safe_python
from pytest_verel.system.process import Child, last_words

#: Debian and Red Hat keep the server's programs off the PATH.
_ELSEWHERE = ("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin")
#: PostgreSQL refuses to run as root.
_NOBODY = 65534
_AS_NOBODY = f"""
import os, sys
os.setgroups([]), os.setgid({_NOBODY}), os.setuid({_NOBODY})
os.execv(sys.argv[1], sys.argv[1:])
"""
_PORT = 5432


def socket_of(server: Server) -> str:
    return f"{server.host}/.s.PGSQL.{server.port}"


@contextmanager
def private(workspace: Workspace) -> Iterator[Server]:
    """Start a server that only this user can reach. Raise `ToolError` if there is none to start."""
    folders = [each for pattern in _ELSEWHERE for each in sorted(glob(pattern), reverse=True)]  # noqa: PTH207
    path = os.pathsep.join([workspace.environ.get("PATH", ""), *folders])
    if sys.platform == "win32" or not (initdb := shutil.which("initdb", path=path)):
        raise ToolError("PostgreSQL is not installed")
    programs, is_root = Path(initdb).resolve().parent, os.geteuid() == 0
    start = [*safe_python(), "-c", _AS_NOBODY] if is_root else []
    # A socket needs a short path, and `nobody` must get there.
    with tempfile.TemporaryDirectory(prefix="verel-", dir="/tmp") as name:  # nosec B108
        folder, log = Path(name).resolve(), workspace.scratch / "postgres.log"
        if is_root:
            os.chown(folder, _NOBODY, _NOBODY)
        create = [initdb, "-Ddata", "-Upostgres", "-Atrust", "-EUTF8", "--no-locale", "--no-sync"]
        if (created := workspace.run([*start, *create], cwd=folder)).returncode:
            raise ToolError(f"initdb failed: {created.stderr.strip()}")
        serve = [str(programs / "postgres"), "-Ddata", "-F", "-h", "", f"-k{folder}", f"-p{_PORT}"]
        with (
            log.open("wb") as output,
            Child([*start, *serve], cwd=folder, env={}, stdout=output, stderr=output) as child,
        ):
            while "ready to accept" not in last_words(log):
                if child.wait(0.02) is not None or workspace.seconds_left < 0:
                    raise ToolError(f"PostgreSQL did not start: {last_words(log, 1)}")
            try:
                yield Server(str(folder), _PORT, "postgres", user="postgres")
            finally:
                child.interrupt()  # or its shared memory would stay
                child.wait(10)


def of_the_tests(connections: Collection[str]) -> Server | None:
    """Return the server that the user's tests were seen to use, if there was one."""
    parts = (connection.partition(addresses.DATABASE_SEPARATOR) for connection in connections)
    # Their own database may be gone by now.
    used = sorted((name != "postgres", name, address) for address, _, name in parts if name)
    for _, database, address in used:
        host, port = addresses.split(address)
        if unix := re.fullmatch(r"(.*)/\.s\.PGSQL\.(\d+)", host):
            return Server(unix[1], int(unix[2]), database)
        if port:
            return Server(host, port, database)
    return None
