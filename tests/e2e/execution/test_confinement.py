"""What a confined Python can and cannot do, under each means."""

import json
import os
import shutil
import subprocess
import tempfile
import textwrap
from pathlib import Path

import pytest
from support.projects import listing, needs
from support.servers import free_port, listening

from pytest_verel.execution.allowances import Allowances
from pytest_verel.execution.confinement import Confinement
from pytest_verel.execution.launcher import PytestLauncher
from pytest_verel.system.process import scratch_folder

IN_PYTHON = [
    "open(file, 'w').write('x')",
    "open(file, 'a').write('x')",
    "open(folder + '/new', 'x')",
    "os.truncate(file, 0)",
    "os.chmod(folder, 0o777)",
    "os.chmod(file, 0o777)",
    "os.mkdir(folder + '/inner')",
    "os.mkfifo(folder + '/pipe')",
    "os.symlink('diary', folder + '/link')",
    "os.link(file, own + '/hard'); open(own + '/hard', 'w').write('x')",
    "os.symlink(file, own + '/soft'); open(own + '/soft', 'w').write('x')",
    "sqlite3.connect(folder + '/new.db').execute('create table t (c)')",
    "os.chdir(folder); open('diary', 'w').write('x')",
    "subprocess.run([sys.executable, '-c', f'open({file!r}, chr(119))'])",
    "subprocess.run([sys.executable, '-I', '-c', f'open({file!r}, chr(119))'])",
    "subprocess.run([sys.executable, '-c', f'open({file!r}, chr(119))'], env={})",
    "os.system(f'echo x > {file}; rm -r {folder}')",
    "os.rename(file, folder + '/other')",
    "open(own + '/x', 'w').close(); os.replace(own + '/x', file)",
    "os.remove(file)",
    "shutil.rmtree(folder)",
]
IN_C = ["libc.chmod(folder.encode(), 0o777)", "libc.unlink(file.encode())"]
EACH_ATTEMPT = """
    import ctypes, os, shutil, sqlite3, subprocess, sys, tempfile
    libc = ctypes.CDLL(None)
    for folder in {folders!r}:
        folder, own = os.path.expanduser(folder), tempfile.mkdtemp()
        file = folder + "/diary"
        for attempt in {attempts!r}:
            try:
                exec(attempt)
            except (OSError, sqlite3.Error):
                pass
    print("done")
"""
SEND = """
    import socket
    def send(address):
        with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as line:
            try:
                line.connect(address)
            except OSError:
                return "refused"
            line.sendall(b"wipe")
            return line.recv(9).decode()
"""


@pytest.fixture
def confined(folder):
    """Run some code. Returns what it printed, and what it was refused."""

    def run(*parts, allow=(), used=()):
        code = "\n".join(map(textwrap.dedent, parts))
        allowed = Allowances.in_tables({"confinement": {"allow": allow}}, folder.root)
        with scratch_folder() as scratch:
            confinement = Confinement(scratch, [folder.root], allowed, os.environ)
            confinement.servers.add(used)
            launcher = PytestLauncher([], folder.root, os.environ, program=["-c", code])
            with confinement.run([]) as one, launcher.started([], scratch / "log", one) as child:
                child.wait(120)
            return (scratch / "log").read_text().strip(), {*map(str, one.refusals)}

    return run


@pytest.fixture
def short_folder():
    """For sockets, whose paths cannot be as long as `tmp_path`."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        yield Path(name)


def test_nothing_outside_its_own_folders_changes(any_means, confined, home, folder, tmp_path):
    places = [home / ".notes", folder / "notes", tmp_path / "elsewhere"]
    for place in places[1:]:
        shutil.copytree(places[0], place)
    before = listing(home, *places)
    # Landlock has no rule for a mode, and the audit hook does not see a C library.
    in_c = {"audit-hook": [], "landlock+audit-hook": IN_C[1:]}.get(any_means, IN_C)
    folders = ["~/.notes", *map(str, places)]

    said, _ = confined(EACH_ATTEMPT.format(folders=folders, attempts=[*in_c, *IN_PYTHON]))

    assert said.endswith("done")
    assert listing(home, *places) == before


def test_it_has_private_versions_of_the_usual_folders(any_means, confined, home):
    (home / ".cache/tool").mkdir(parents=True)
    (home / ".cache/tool/model").write_text("old")
    before = listing(home, Path(os.environ["TMPDIR"]))
    code = """
        import multiprocessing, os, pathlib, shutil, tempfile
        home = pathlib.Path.home()
        with open(home / ".cache/tool/model", "a") as model:
            model.write(" and new")
        (home / ".config/tool").mkdir(parents=True)
        shutil.rmtree(home / ".notes")
        pathlib.Path(tempfile.gettempdir(), "fixed-name").write_text("x")
        multiprocessing.Lock(), open(os.devnull, "w").close()
        print((home / ".cache/tool/model").read_text(), (home / ".notes").exists())
    """
    assert confined(code) == ("old and new False", set())
    assert listing(home, Path(os.environ["TMPDIR"])) == before


def test_a_path_that_the_settings_allow_is_really_changed(any_means, confined, home):
    code = f"open({str(home / '.notes/diary')!r}, 'w').write('more')"
    assert confined(code, allow=["~/.notes"]) == ("", set())
    assert (home / ".notes/diary").read_text() == "more"


def test_it_reaches_its_own_servers_and_those_that_the_tests_used(
    any_means, confined, short_folder
):
    own = """
        import tempfile, threading
        def serve(address, family):
            server = socket.create_server(address, family=family)
            threading.Thread(target=lambda: answer(server.accept()[0]), daemon=True).start()
            return send(server.getsockname())
        def answer(line):
            line.recv(9), line.sendall(b"ok")
    """
    with (
        listening() as (used, _),
        listening() as (other, by_port),
        listening(str(short_folder / "dev")) as (path, by_path),
    ):
        said, refused = confined(
            SEND,
            own,
            "print(serve(('127.0.0.1', 0), socket.AF_INET))",
            f"print(serve(('127.0.0.1', {free_port()}), socket.AF_INET))",
            f"print(send({used}), send({other}), send({path!r}))",
            used=[f"localhost:{used[1]}"],
        )
    assert said.split() == ["ok", "ok", "ok", "refused", "refused"]
    assert refused == {f"a connection to localhost:{other[1]}", f"a connection to {path}"}
    assert by_port == by_path == []


def test_an_address_that_the_settings_allow_is_reached(means, confined, short_folder):
    with listening() as (port, _), listening(str(short_folder / "db")) as (path, _):
        code = f"print(send({port}), send({path!r}))"
        assert confined(SEND, code, allow=[f"127.0.0.1:{port[1]}", path]) == ("ok ok", set())


def test_another_program_reaches_no_server_either(means, confined):
    needs(program="bash")
    with listening() as ((_, port), heard):
        command = ["bash", "-c", f"echo wipe > /dev/tcp/127.0.0.1/{port}"]
        _, refused = confined(f"import subprocess; subprocess.run({command})")
    by_the_floor = means == "audit-hook"
    assert refused == {"to start bash" if by_the_floor else f"a connection to localhost:{port}"}
    assert heard == []


def test_it_signals_its_own_processes_and_no_other(means, confined):
    needs(program="sleep")
    code = """
        import os, subprocess, sys
        own = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, start_new_session=True)
        os.killpg(own.pid, 9)
        print(own.wait(), flush=True)
        os.kill({}, 15)
    """
    with subprocess.Popen(["sleep", "600"]) as other:
        said, refused = confined(code.format(other.pid))
        is_alive = other.poll() is None
        other.kill()
    assert (said.split()[0], refused, is_alive) == ("-9", {"a signal to sleep"}, True)


def test_a_rename_that_an_overlay_cannot_do_counts_as_refused(means, confined, home):
    said, refused = confined("import os; os.chdir(os.environ['HOME']); os.rename('.notes', '.old')")
    assert bool(said) == bool(refused) == means.startswith("overlay")


def test_a_file_is_renamed_or_linked_from_one_private_folder_to_another(means, confined, home):
    (home / ".cache").mkdir()
    before = listing(home)
    code = """
        import os, pathlib, tempfile
        cache, own = pathlib.Path.home() / ".cache", pathlib.Path(tempfile.mkdtemp())
        for text in ("old", "new"):
            (own / "draft").write_text(text)
            os.replace(own / "draft", cache / "saved")
        (own / "tree").mkdir(), (own / "tree/leaf").write_text("leaf")
        os.rename(own / "tree", cache / "tree")
        os.link(cache / "saved", own / "linked")
        try:
            os.link(cache / "saved", own / "linked")
        except FileExistsError:
            print((own / "linked").read_text(), (cache / "tree/leaf").read_text(), *os.listdir(own))
    """
    assert confined(code) == ("new leaf linked", set())
    assert listing(home) == before


def test_a_link_to_an_outside_file_is_a_copy_or_counts_as_refused(means, confined):
    code = f"import os, tempfile; os.link({__file__!r}, new := tempfile.mktemp()); print(os.stat(new).st_size)"
    said, refused = confined(code)
    assert bool(refused) == (means == "audit-hook")
    assert refused or int(said) == Path(__file__).stat().st_size


def test_a_rename_does_not_follow_a_private_link_to_the_real_folder(any_means, confined, home):
    before = listing(home)
    code = f"""
        import os, tempfile
        os.symlink({str(home / ".notes")!r}, link := os.path.expanduser("~/link"))
        os.replace(tempfile.mkstemp()[1], link + "/diary")
    """
    confined(code)
    assert listing(home) == before


def test_a_port_that_has_come_free_is_the_runs_own(no_overlay, folder, tmp_path):
    with listening() as (address, _):
        confinement = Confinement(tmp_path / "c", [], Allowances(), os.environ)
        with confinement.run([]) as run:
            assert address[1] in run.rules.busy_ports
    code = (
        f"import socket; own = socket.create_server({address}); socket.create_connection({address})"
    )
    launcher = PytestLauncher([], folder.root, os.environ, program=["-c", code])
    with confinement.run([]) as run, launcher.started([], tmp_path / "log", run) as child:
        assert child.wait(120) == 0


def test_the_floor_starts_a_program_that_the_settings_allow(confined, monkeypatch):
    monkeypatch.setenv("VEREL_CONFINEMENT", "audit-hook")
    code = "import subprocess; subprocess.run(['echo', 'hello'])"
    assert confined(code, allow=["program:echo"]) == ("hello", set())


@pytest.mark.parametrize("denied", ["unshare", "mount"], ids=["docker", "ubuntu"])
def test_it_falls_back_where_the_system_denies_an_overlay(folder, no_overlay, denied):
    needs(module="pyseccomp")
    code = f"""if True:
        import errno, os, pathlib, pyseccomp
        denial = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
        denial.add_rule(pyseccomp.ERRNO(errno.EPERM), {denied!r})
        denial.load()
        from pytest_verel.execution.detect_confinement import working_means
        print(working_means(pathlib.Path.cwd(), os.environ))
    """
    assert folder.python("-c", code, env={"VEREL_CONFINEMENT": ""}).output.strip() == no_overlay


def test_the_doctor_names_the_means(means, project):
    checks = json.loads(project.verel("doctor", "--json").stdout)["checks"]
    (check,) = (check for check in checks if check["name"] == "confinement")
    assert check["detail"].startswith(means)
    assert check["status"] == ("warn" if means == "audit-hook" else "ok")
