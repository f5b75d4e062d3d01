"""Run a command that can reach nothing but a new PostgreSQL, on that server's usual port.

Real suites try to send mail and to call APIs. A network of its own, which needs Linux, keeps them
from that, and from the developer's database.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path


def offline(command: str, database: str | None) -> list[str]:
    """The command line that runs a shell command in this way."""
    user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    return ["unshare", "--net", *user, sys.executable, __file__, command, database or ""]


@contextmanager
def _postgresql(database: str) -> Iterator[None]:
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)

        def run(*command: str) -> None:
            subprocess.run(command, cwd=data, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", data)
        log = str(Path(data, "log"))
        run("pg_ctl", "start", "-D", data, "-l", log, "-o", f"-F -k {data}")
        try:
            run("createdb", "--host=localhost", "--username=postgres", database)
            yield
        finally:
            run("pg_ctl", "stop", "-D", data, "--mode=immediate")


def _main(command: str, database: str) -> int:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with _postgresql(database) if database else nullcontext():
        return subprocess.run(["sh", "-c", command]).returncode


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
