"""Real servers on loopback, each started by the tests and stopped with them."""

import os
import re
import shutil
import signal
import socket
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from pytest_verel.system.interpreters import safe_python
from support.projects import eventually, needs


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(command, ready, stop=signal.SIGTERM, **options):
    """Yields the match of `ready` in the server's output."""
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen([*map(str, command)], stdout=log, stderr=log, **options) as server,
    ):

        def is_ready():
            said = Path(log.name).read_text()
            assert server.poll() is None, said
            return re.search(ready, said)

        try:
            yield eventually(is_ready)
        finally:
            server.send_signal(stop)


@contextmanager
def listening(address=("127.0.0.1", 0)):
    """A server that says `ok`. Yields its address, and the list of what it was sent."""
    heard = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            heard.append(self.request.recv(100).decode())
            self.request.sendall(b"ok")

    kind = socketserver.TCPServer if isinstance(address, tuple) else socketserver.UnixStreamServer
    with kind(address, Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address, heard
        finally:
            server.shutdown()


class Postgres:
    def __init__(self, port, folder):
        self.port, self.folder, self._made = port, folder, 0

    def url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def run(self, statement, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        self._made += 1
        self.run(f"CREATE DATABASE test_{self._made}")
        return f"test_{self._made}"


@contextmanager
def postgres():
    """Debian keeps its programs off the PATH. It refuses root, so its folder is not pytest's."""
    needs(module="psycopg")
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    needs(program=(initdb := str(debians[-1]) if debians else "initdb"))
    programs, port = Path(shutil.which(initdb)).resolve().parent, free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "user": None if os.geteuid() else "nobody"}
        if options["user"]:
            shutil.chown(folder, "nobody")
        create = [initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*create, "--no-locale"], check=True, capture_output=True, **options)
        command = [
            programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-k",
            folder,
            "-F",
        ]
        with _running(command, "ready to accept", signal.SIGQUIT, **options):
            yield Postgres(port, Path(folder, "data"))


@contextmanager
def redis(folder):
    needs(module="redis")
    needs(program="redis-server")
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder]
    command += ["--appendonly", "yes", "--rdbcompression", "no"]
    with _running(command, "Ready to accept", signal.SIGKILL):
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def verel_serve(folder, *flags, env=None):
    """Yields its URL."""
    needs(module="uvicorn")
    command = [*safe_python(), "-m", "verel_hooks", "serve", "--port=0", *flags]
    with _running(command, r"at (http\S+)\n", cwd=folder, env=env) as started:
        yield started[1]
