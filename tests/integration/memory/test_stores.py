"""The conformance suite: every store keeps the same promises."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from support import servers
from support.projects import REPOSITORY, needs
from support.remembering import fail, fates, mem0_client, ok, steps, store_at, texts, verified

from pytest_verel.errors import StoreError
from pytest_verel.memory import index_keys, records
from pytest_verel.memory.encryption import unlocked
from pytest_verel.memory.stores.protocol import Commit
from pytest_verel.receipts.secret_variables import MEMORY_KEY, SEED
from verel_hooks import api

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")
_SEED = "5e" * 32
ENCRYPTABLE = ["local", "postgres", "redis", "lancedb"]
STORES = [*ENCRYPTABLE, "remote", "mem0"]
INJECTIONS = (
    *('" OR 1=1 --', "'; DROP TABLE records; --", "NEAR(a b) AND NOT", "15-min", "labels:*"),
    *("{a} [b] ^c ~d", "%", "\\", '"', "*", "(", "$1 %s %(scope)s", "-", "\x1b[2J", "🔑"),
)


@dataclass
class Place:
    where: tuple
    #: Every file that the store has written.
    folder: Path
    project: Path
    scope: str
    #: Makes the store write out what it has only in memory.
    flush: object = lambda: None

    def store(self):
        return unlocked(store_at(*self.where), os.environ)

    def memory(self, scope=""):
        return api.memory(self.project, scope=self.scope + scope, store=self.store())

    def holds(self, text):
        self.flush()
        files = (file for file in self.folder.rglob("*") if file.is_file())
        return any(text.encode() in file.read_bytes() for file in files)


@pytest.fixture(scope="module")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with servers.redis(folder := tmp_path_factory.mktemp("redis")) as url:
        yield url, folder


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    env = os.environ | {"XDG_CONFIG_HOME": str(folder), SEED: _SEED}
    new = [sys.executable, "-m", "verel_hooks", "token", "new", "all", "--scope=*", "--write"]
    token = subprocess.check_output(new, env=env, text=True).strip()
    with servers.verel_serve(folder, env=env) as url:
        yield url, token, folder


@pytest.fixture(params=[*STORES, "encrypted"])
def place(request, tmp_path, folder, monkeypatch):
    monkeypatch.setenv(SEED, _SEED)
    backend, files = request.param, tmp_path / "store"
    place = Place((backend, str(files)), files, folder.root, secrets.token_hex(4))
    if backend == "postgres":
        server = request.getfixturevalue(backend)
        place.where, place.folder = (backend, server.url("postgres")), server.folder / "base"
        place.flush = lambda: server.run("CHECKPOINT")
    elif backend in ("redis", "remote"):
        *address, place.folder = request.getfixturevalue(backend)
        place.where = (backend, *address)
    elif backend in ("local", "encrypted"):
        files.mkdir()
        place.where = ("local", str(files / "memory.db"))
        if backend == "encrypted":
            ok(place.memory().encrypt())
    else:
        needs(module=backend)
    yield place
    if backend == "mem0":
        mem0_client(str(files)).vector_store.client.close()


@pytest.fixture
def unshared(place, request, tmp_path):
    """A store that no other test uses, since encrypting one changes all its scopes."""
    if place.where[0] == "postgres":
        server = request.getfixturevalue("postgres")
        place.where = ("postgres", server.url(database := server.new_database()))
        ((number,),) = server.run(f"SELECT oid FROM pg_database WHERE datname = '{database}'")
        place.folder /= str(number)
    if place.where[0] == "redis":
        with servers.redis(folder := tmp_path) as url:
            yield replace(place, where=("redis", url), folder=folder)
    else:
        yield place


def test_a_slot_has_one_live_value_and_history_keeps_the_rest(place):
    memory = place.memory()
    outcomes = [
        memory.remember("frontend", "state library", "Redux"),
        memory.remember("Frontend", "state_library", "Zustand"),
        memory.remember("frontend", "state-library", "Zustand", source="review"),
        *(memory.remember("frontend", "released", text, event=True) for text in ("1.0", "1.1")),
    ]
    assert [ok(each)["outcome"] for each in outcomes] == [
        *("stored", "superseded", "corroborated", "stored", "stored")
    ]
    assert texts(memory.recall("which state libraries?")) == ["Zustand"]
    assert texts(memory.recall("Redux")) == []
    assert fates(memory.recall("Redux", history=True)) == [("Redux", "superseded")]

    assert ok(memory.forget("frontend", "state library"))["outcome"] == "retracted"
    assert sorted(texts(place.memory().recall("frontend"))) == ["1.0", "1.1"]
    assert fates(memory.history("FRONTEND")) == [
        *(("Redux", "superseded"), ("Zustand", "retracted"), ("1.0", "live"), ("1.1", "live"))
    ]
    audit = ok(memory.audit())
    assert (audit["problems"], audit["records"], audit["entries"]) == ([], 4, 6)


def test_a_verified_value_is_disputed_and_not_replaced(place, tmp_path):
    memory = place.memory()
    verified(memory, tmp_path, "auth", "uses", "JWT")
    assert memory.check_before_act("auth", "uses")["safe"]

    claim = ok(memory.remember("auth", "uses", "cookies", source="agent"))
    assert (claim["outcome"], texts(memory.recall("auth cookies"))) == ("flagged", ["JWT"])
    assert memory.check_before_act("auth", "uses")["reasons"][0].startswith("disputed")
    ok(memory.confirm(claim["record"]["id"], by="maintainer"))
    (now,) = memory.recall("auth")["records"]
    assert (now["text"], now["trust"]) == ("cookies", "candidate")
    assert memory.audit()["intact"]


def test_text_stays_text_and_scopes_stay_apart(place):
    ours, theirs = place.memory(), place.memory("' OR ''='*")
    hostile = " ".join(INJECTIONS) + "\n日本語 naïve"
    ok(ours.remember("x'); --", 'a"b', hostile))
    ok(theirs.remember("x'); --", 'a"b', "their 15-min secret"))

    for query in INJECTIONS:
        assert texts(ours.recall(query)) in ([], [hostile]), query
    assert [texts(ours.recall(q)) for q in ("15-min", "日本", "NAIVE")] == [[hostile]] * 3
    assert texts(ours.recall("their secret", history=True)) == []
    assert (ok(ours.erase("x'); --"))["erased"], texts(ours.export())) == (1, [])
    assert texts(theirs.history("x'); --")) == ["their 15-min secret"]
    assert {place.scope, f"{place.scope}' OR ''='*"} <= {*place.store().scopes()}


def test_the_rarest_words_count_most_and_recall_resets_reachability(place, monkeypatch):
    memory = place.memory()
    for number in range(4):
        ok(memory.remember(f"service {number}", "runs on", "port 80" if number else "kafka"))
    (best,) = ok(memory.recall("which service runs kafka", limit=1))["records"]
    assert (best["text"], best["reachability"]) == ("kafka", 1)

    (row,) = [row for row in place.store().find(place.scope, None) if row.id == best["id"]]
    monkeypatch.setattr("pytest_verel.memory.recalling._FRESH", -1)
    ok(memory.recall("kafka", limit=1))
    (again,) = [row for row in place.store().find(place.scope, None) if row.id == best["id"]]
    assert (row.recalled, again.recalled > 0, again.body) == (0, True, row.body)


def test_failures_become_a_rule(place):
    memory = place.memory()
    fail(memory, "clock.py", "due", "late")
    assert steps(memory.consolidate()) == [("derived", "TypeError")]
    assert steps(memory.consolidate()) == []


def test_concurrent_writers_leave_one_live_value_and_lose_none(place):
    memories = [place.memory() for _ in range(4)]

    def write(writer):
        memory = memories[writer]
        return [ok(memory.remember("db", "engine", f"{writer}.{n}"))["outcome"] for n in range(3)]

    with ThreadPoolExecutor(4) as pool:
        outcomes = [outcome for each in pool.map(write, range(4)) for outcome in each]
    history = place.memory().history("db")["records"]
    assert sorted(outcomes) == ["stored", *["superseded"] * 11]
    assert [record["status"] for record in history] == [*["superseded"] * 11, "live"]
    assert [r["replaces"] for r in history] == [None, *(r["id"] for r in history[:-1])]
    assert place.memory().audit()["problems"] == []


def test_a_commit_for_another_position_stores_nothing(place):
    store = place.store()
    ok(place.memory().remember("a", "b", "c"))
    ((_, entry),), (row,) = store.journal(place.scope, None), store.find(place.scope, None)
    for position in (1, 3):
        commit = Commit(position, entry, [replace(row, id="0" * 12)], [row.id])
        assert store.commit(place.scope, commit) is False
    assert (store.journal(place.scope, 1), store.find(place.scope, None)) == ([(1, entry)], [row])


def test_sigkill_loses_no_acknowledged_write(place, monkeypatch):
    code = f"""if True:
        from support.remembering import ok, store_at
        from verel_hooks import api
        memory = api.memory(scope={place.scope!r}, store=store_at(*{place.where!r}))
        for number in range(10**6):
            print(ok(memory.remember("counter", "is", str(number)))["record"]["text"], flush=True)
    """
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY / "tests"), prepend=os.pathsep)
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=place.project, stdout=subprocess.PIPE, text=True
    ) as writer:
        acknowledged = [writer.stdout.readline().strip() for _ in range(5)]
        writer.send_signal(signal.SIGKILL)
        acknowledged += writer.stdout.read().split()

    memory = place.memory()
    *old, (_, last) = history = fates(memory.history("counter"))
    assert [text for text, _ in history][: len(acknowledged)] == acknowledged
    assert ({status for _, status in old}, last) == ({"superseded"}, "live")
    assert memory.audit()["problems"] == []


@pytest.mark.parametrize("place", STORES, indirect=True)
def test_erase_leaves_the_text_in_no_file(place, tmp_path):
    memory, old, new = place.memory(), *(f"zq{secrets.token_hex(8)}" for _ in range(2))
    for text in (old, new):
        ok(memory.remember("alice", "phone", text))
    ok(memory.remember("bob", "phone", "unlisted"))
    assert place.holds(old)

    erased = ok(memory.erase("Alice"))
    assert (erased["erased"], place.holds(old), place.holds(new)) == (2, False, False)
    assert texts(memory.recall(f"{old} {new} phone", history=True)) == ["unlisted"]
    assert (memory.audit()["problems"], erased["receipt"] is not None) == ([], True)


def test_what_has_expired_is_not_recalled_and_can_be_purged(place, monkeypatch):
    memory = place.memory()
    ok(memory.remember("deploys", "are", "frozen", expires_in_days=1))
    assert texts(memory.recall("deploys")) == ["frozen"]
    later = records.time.time() + 2 * records.DAY
    monkeypatch.setattr(records, "time", type("Clock", (), {"time": lambda: later}))
    assert (texts(memory.recall("deploys")), fates(memory.history("deploys"))) == (
        [],
        [("frozen", "expired")],
    )
    assert [ok(memory.expire())["expired"] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("place", ["mem0"], indirect=True)
def test_mem0_searches_by_meaning_and_finishes_an_interrupted_commit(place, monkeypatch):
    memory, client = place.memory(), mem0_client(place.where[1])
    client.add("the user's own car", user_id="someone", infer=False)
    ok(memory.remember("fleet", "has", "a van"))
    with monkeypatch.context() as patch:
        patch.setattr(client, "delete", None)
        assert "cannot be used" in memory.remember("fleet", "has", "a car")["error"]
    assert (texts(memory.recall("automobile")), memory.audit()["problems"]) == (["a car"], [])


@pytest.mark.parametrize("backend", ["postgres", "redis", "remote"])
def test_an_unreachable_store_is_an_error_and_no_other_is_used(backend, folder, monkeypatch):
    needs(module={"postgres": "psycopg", "redis": "redis", "remote": "http"}[backend])
    scheme = {"postgres": "postgresql", "redis": "redis", "remote": "http"}[backend]
    with socket.socket() as held:  # ours, and not listening
        held.bind(("127.0.0.1", 0))
        where = f"127.0.0.1:{held.getsockname()[1]}"
        for name in ("VEREL_MEMORY_STORE", "VEREL_BRAIN_URL"):
            monkeypatch.setenv(name, f"{scheme}://user:hunter2@{where}/0")
        monkeypatch.setenv("VEREL_MEMORY_BACKEND", backend)
        monkeypatch.setenv("VEREL_BRAIN_TOKEN", "token")
        memory = api.memory(folder.root)
        errors = [each["error"] for each in (memory.remember("a", "b", "c"), memory.recall("a"))]
    assert [(where in error, "hunter2" in error) for error in errors] == [(True, False)] * 2
    assert list(folder.root.iterdir()) == []


def test_a_later_layout_is_refused(postgres, redis, folder):
    import redis as client

    database = postgres.new_database()
    urls = {"postgres": postgres.url(database), "redis": redis[0].replace("/0", "/1")}
    for each in urls.items():
        ok(api.memory(folder.root, store=store_at(*each)).remember("a", "b", "c"))
    postgres.run("UPDATE verel_layout SET version = 2", database)
    with client.Redis.from_url(urls["redis"]) as connection:
        connection.set("verel:layout", 2)
    for each in urls.items():
        assert (
            "a later pytest-verel"
            in api.memory(folder.root, store=store_at(*each)).recall("c")["error"]
        )


@pytest.mark.parametrize("place", ENCRYPTABLE, indirect=True)
def test_encrypting_keeps_every_record_and_leaves_its_text_in_no_file(unshared, monkeypatch):
    place, memory, other = unshared, unshared.memory(), unshared.memory("2")
    secret, later = (f"zq{secrets.token_hex(8)}" for _ in range(2))
    for each, text in ((memory, secret), (memory, f"new {secret}"), (other, secret)):
        ok(each.remember("alice", "phone", text))
    label = index_keys.label(place.scope, index_keys.of_subject("alice"))
    plain, head = place.store().find(place.scope, None), memory.audit()["head"]
    assert (place.holds(secret), place.holds(label)) == (True, True)

    first = ok(memory.encrypt())
    assert (first["records"], place.holds(secret), place.holds(label)) == (3, False, False)
    assert {*place.store().find(place.scope, None)} == {*plain}
    assert (texts(other.recall("alice")), memory.audit()["head"]) == ([secret], head)
    with pytest.raises(StoreError, match="is encrypted with the key"):
        store_at(*place.where).commit(place.scope, Commit(3, "entry", plain))
    with monkeypatch.context() as patch:
        patch.setenv(MEMORY_KEY, "0" * 64)
        assert "the wrong key" in place.memory().remember("a", "b", later)["error"]

    ok(other.remember("bob", "phone", later))
    assert (ok(memory.encrypt(new_key=True))["records"], place.holds(later)) == (4, False)
    Path(first["key_file"]).unlink()
    assert ok(place.memory("2").erase("alice"))["erased"] == 1
    assert (texts(other.recall("phone")), other.audit()["problems"]) == ([later], [])

    assert ok(memory.decrypt())["records"] == 3
    assert {*store_at(*place.where).find(place.scope, None)} == {*plain}
    ok(other.remember("bob", "phone", "unlisted"))
    assert [each.audit()["problems"] for each in (memory, other)] == [[], []]


@pytest.mark.parametrize("place", ENCRYPTABLE, indirect=True)
def test_what_is_written_during_a_migration_is_encrypted_too(unshared):
    """The writer starts when the rows have been read, and writes to an old and a new scope."""
    place, writers = unshared, [unshared.memory(), unshared.memory("new")]
    ok(writers[0].remember("a", "b", "before"))
    key_id = ok(place.memory().encrypt())["key_id"]
    ok(place.memory().decrypt())
    cipher, started = place.store().keys.find(key_id, ""), threading.Barrier(3)

    def write(memory):
        started.wait()
        return ok(memory.remember("c", "d", "zqduring"))["outcome"]

    def convert(scope, row):
        if not started.broken:
            started.wait()
            wait(writing, timeout=0.3)  # a store that lets them in now would lose their rows
            started.abort()
        return cipher.encrypt(scope, row)

    with ThreadPoolExecutor(2) as pool:
        writing = [pool.submit(write, memory) for memory in writers]
        store_at(*place.where).rewrite(cipher.key_id, convert)
    assert ([each.result() for each in writing], place.holds("zqduring")) == (["stored"] * 2, False)
    assert [texts(each.export()) for each in writers] == [["before", "zqduring"], ["zqduring"]]


@pytest.mark.parametrize("place", ENCRYPTABLE, indirect=True)
def test_a_migration_that_is_killed_changes_nothing_and_can_be_run_again(unshared):
    place, memory = unshared, unshared.memory()
    for text in "123":
        ok(memory.remember("a", "b", text))
    code = f"""if True:
        import os, signal
        from pytest_verel.memory.stores import open_store
        from pytest_verel.memory.stores.protocol import Row
        left = [1, 2]
        def convert(scope, row):
            left.pop() if left else os.kill(os.getpid(), signal.SIGKILL)
            return Row(row.id, ("00",), "x" * 3_000_000)  # more than SQLite keeps in memory
        open_store(*{place.where!r}).rewrite("v1-{"0" * 16}", convert)
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL

    assert (texts(memory.history("a")), memory.audit()["problems"]) == ([*"123"], [])
    assert ok(memory.encrypt())["records"] == 3
    assert ok(memory.remember("a", "b", "4"))["outcome"] == "superseded"


@pytest.mark.parametrize("place", ["postgres"], indirect=True)
def test_postgres_itself_refuses_a_plain_row_from_a_release_that_knows_no_key(unshared, postgres):
    ok(unshared.memory().encrypt())
    database = unshared.where[1].rpartition("/")[2]
    assert postgres.run("SELECT version FROM verel_layout", database) == [(2,)]
    with pytest.raises(Exception, match="verel_encrypted"):
        postgres.run("INSERT INTO verel_records VALUES ('s', 'id', '{}', '{}', 0)", database)


@pytest.mark.parametrize("place", ["remote", "mem0"], indirect=True)
def test_a_store_that_cannot_be_encrypted_from_here_says_so(place):
    assert "cannot be encrypted or decrypted from here" in place.memory().encrypt()["error"]


def test_policies_decisions_and_attestations_are_kept_and_erased(place):
    memory, secret = place.memory(), secrets.token_hex(8)
    memory.remember("customer", "phone", secret)
    decision = ok(memory.record_decision(f"Call {secret}", query="phone"))["record"]["id"]
    assert ok(memory.verify_attestation(ok(memory.attest("customer", "phone"))["receipt"]))["valid"]
    assert texts(memory.recall("call", history=True)) == []
    if place.where[0] != "remote":  # there it takes an admin
        ok(memory.set_policy("review"))
        assert place.memory().forget("customer", "phone")["outcome"] == "flagged"

    ok(memory.erase("customer"))
    explained = ok(place.memory().explain_decision(decision))
    assert (explained["record"]["text"], explained["intact"]) == ("Call [erased]", True)
    assert ("attestation" in memory.stats()["kinds"], memory.audit()["intact"]) == (False, True)
