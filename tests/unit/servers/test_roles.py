"""The server allows a change by the caller's role and by what the change does."""

import random
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.remembering import fail, fates, ok, receipt_for, steps, texts, verified

from pytest_verel.errors import ForbiddenError, VerelError
from pytest_verel.memory.library import Memory
from pytest_verel.memory.records import Kind, Record, Status
from pytest_verel.memory.scope_writer import MemoryChange
from pytest_verel.memory.slots import Slots
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.secret_variables import SEED
from verel_hooks.project.open_memory import memory_environment
from verel_hooks.servers.http.roles import Caller, Grant
from verel_hooks.servers.http.scoped_store import ScopedStore

SCOPE = "team"


@pytest.fixture
def server(folder):
    """Its clients share its key, so that only their roles can stop them."""
    slots = Slots([{"subject": "site", "predicate": "region", "confirm": True}])
    home = replace(memory_environment(folder.root, SCOPE), slots=slots)

    def environment(role, name="ada", *, trusted=True):
        store = ScopedStore(Caller(name, [Grant([SCOPE], role)]), home)
        keyring = home.writer.keyring
        if not trusted:
            keyring = Keyring({**keyring.environ, SEED: "7a" * 32})
        return replace(home, writer=replace(home.writer, store=store, keyring=keyring))

    def memory(*who, **how):
        return Memory(lambda: environment(*who, **how))

    def commit(role, *records, erased=(), **how):
        """Send a change that skips the client's rules, and calls itself a claim."""
        environment(role, **how).writer.change(lambda: MemoryChange("stored", records, erased))

    def stored(text):
        records = home.writer.parsed(home.writer.store.find(SCOPE, None))
        return next(record for record in records if record.text == text)

    return SimpleNamespace(memory=memory, commit=commit, stored=stored)


def fact(text="new", source="ada (agent)", subject="other", **fields):
    names = {"scope": SCOPE, "subject": subject, "predicate": "is", "source": source}
    return Record(text=text, **{"supporters": (source,), **names, **fields})


def policy(mode, source):
    details = {"mode": mode, "ranking": []}
    return Record.logged(Kind.POLICY, SCOPE, mode, source).but(details=details)


@pytest.fixture
def disputed(server, tmp_path):
    """A verified value with a flag, a value that needs confirming, a plain one and history."""
    memory = server.memory("admin", "boss")
    verified(memory, tmp_path, "auth", "is", "proven")
    for claim in ("auth is flag", "site region eu", "db is old", "db is plain"):
        ok(memory.remember(*claim.split()))
    ok(memory.remember("deploy", "was", "event", event=True))
    ok(memory.record_decision("decided", query="db"))
    ok(memory.set_policy("recency", by="boss"))


@pytest.mark.parametrize("role", ["viewer", "auditor", "agent", "member", "admin"])
def test_each_role_can_do_what_is_its_own_and_no_more(server, disputed, tmp_path, role):
    memory, flag = server.memory(role), server.stored("flag")
    receipt = receipt_for(tmp_path / "r.json", {"digest": server.stored("eu").digest})
    results = {
        "recall": memory.recall("db"),
        "audit": memory.audit(),
        "remember": memory.remember("db", "is", "newer"),
        "verify": memory.verify(receipt),
        "confirm": memory.confirm(flag.id, by="boss"),
        "erase": memory.erase("db"),
        "set_policy": memory.set_policy("review", by="boss"),
    }
    allowed = {
        "viewer": "recall",
        "auditor": "recall audit",
        "agent": "recall remember",
        "member": "recall audit remember verify confirm",
        "admin": " ".join(results),
    }
    assert [name for name in results if not results[name]["error"]] == allowed[role].split()
    assert all(f"the role {role}" in each["error"] for each in results.values() if each["error"])


@pytest.mark.parametrize(
    ("text", "changes", "refusal"),
    [
        ("proven", {"status": Status.RETRACTED}, "may not confirm"),
        ("proven", {"proof": None}, "may not confirm"),
        ("proven", {"expires": 1.0}, "may not confirm"),
        ("proven", {"doubters": (), "rivals": ()}, "may not confirm"),
        ("eu", {"status": Status.EXPIRED}, "may not confirm"),
        ("flag", {"status": Status.REJECTED}, "may not confirm"),
        ("flag", {"replaces": None}, "may not confirm"),
        ("plain", {"status": Status.REJECTED}, "may not confirm"),
        ("plain", {"refuted": 9e10}, "may not confirm"),
        ("event", {"status": Status.RETRACTED}, "may not confirm"),
        ("old", {"doubters": ("ada (agent)",)}, "may not confirm"),
        ("old", {"text": "-"}, "may not erase"),
        ("plain", {"source": "ada (agent)"}, "may not erase"),
        ("plain", {"supporters": ()}, "may not erase"),
        ("decided", {"details": {}}, "may not erase"),
        ("recency", {"details": {"mode": "review", "ranking": []}}, "may not set the conflict"),
        ("plain", {"supporters": ("boss (admin)", "bob")}, "writes as 'ada .agent.'"),
        ("plain", {"doubters": ("bob",)}, "writes as"),
    ],
)
def test_an_agent_cannot_pass_an_edit_off_as_a_claim(server, disputed, text, changes, refusal):
    before = server.stored(text)
    with pytest.raises(ForbiddenError, match=refusal):
        server.commit("agent", before.but(**changes))
    assert server.stored(text) == before


@pytest.mark.parametrize(
    ("record", "refusal"),
    [
        (fact(source="ada (admin)"), "writes as"),
        (fact(source="cli"), "upgrade the client"),
        (fact(supporters=("ada (agent)", "bob")), "writes as"),
        (fact(proof={"by": "me"}), "may not confirm"),
        (fact(status=Status.REJECTED), "may not confirm"),
        (fact(source="consolidation", kind=Kind.RULE), "may not confirm"),
        (fact(source="gate", kind=Kind.FAILURE), "may not confirm"),
        (fact(subject="site", predicate="region", expires=1.0), "may not confirm"),
        (fact(position=10**6), "malformed"),
        (policy("recency", "ada (agent)"), "may not set the conflict policy"),
    ],
)
def test_an_agent_can_add_only_its_own_claim(server, record, refusal):
    with pytest.raises(VerelError, match=refusal):
        server.commit("agent", record)
    server.commit("agent", fact())
    assert server.stored("new").source == "ada (agent)"


def test_a_flag_in_an_empty_slot_goes_only_when_the_slot_is_filled(server):
    server.commit("agent", fact("unsure", status=Status.FLAGGED))
    rejected = server.stored("unsure").retire(Status.REJECTED)
    with pytest.raises(ForbiddenError, match="may not confirm"):
        server.commit("agent", rejected, fact(subject="elsewhere"))
    agent = server.memory("agent")
    ok(agent.remember("other", "is", "sure"))
    assert fates(agent.history("other")) == [("unsure", "rejected"), ("sure", "live")]


def test_a_member_consolidates_and_an_agent_speaks_only_for_itself_about_a_rule(server):
    fail(agent := server.memory("agent"), "clock.py", "due", "late")
    assert "may not confirm" in agent.consolidate()["error"]
    derived = server.memory("member").consolidate()
    assert steps(derived) == [("derived", "TypeError")]
    with pytest.raises(ForbiddenError, match="writes as"):
        server.commit(
            "agent", server.stored(derived["steps"][0]["record"]["text"]).corroborated("x")
        )


def test_a_role_needs_no_trusted_key_except_to_give_a_proof(server, disputed, tmp_path):
    admin = server.memory("admin", trusted=False)
    ok(admin.confirm(server.stored("flag").id, by="ada"))
    assert ok(admin.erase("db"))["erased"] >= 2
    with pytest.raises(ForbiddenError, match="must trust your key"):
        server.commit("admin", server.stored("eu").but(proof={"by": "me"}), trusted=False)


def test_authority_is_the_role_and_not_the_name_that_is_given(server):
    admin, member, agent = map(server.memory, ["admin", "member", "agent"], ["boss", "meg", "bot"])
    ok(admin.set_policy("authority", by="boss"))
    ok(agent.remember("db", "is", "SQLite"))
    assert ok(member.remember("db", "is", "MySQL"))["outcome"] == "superseded"
    assert ok(admin.remember("db", "is", "Postgres"))["outcome"] == "superseded"
    claim = ok(agent.remember("db", "is", "Redis", source="boss (admin)"))
    assert (claim["outcome"], claim["record"]["source"]) == ("flagged", "bot (agent)")
    assert ok(agent.forget("db", "is"))["outcome"] == "flagged"

    live, flag = server.stored("Postgres"), claim["record"]["id"]
    for result in (member.confirm(flag, by="boss (admin)"), member.reject(live.id)):
        assert "too little authority" in result["error"]
    for changes in ({"expires": 1.0}, {"status": Status.RETRACTED, "refuted": 1.0}):
        with pytest.raises(ForbiddenError, match="too little authority"):
            server.commit("member", live.but(**changes))
    assert ok(admin.confirm(flag, by="boss"))["outcome"] == "superseded"


def test_a_proof_outranks_authority(server, tmp_path):
    ok((admin := server.memory("admin", "boss")).set_policy("authority", by="boss"))
    ok(admin.remember("db", "is", "MySQL"))
    verified(server.memory("member"), tmp_path, "db", "is", "Postgres")
    assert texts(admin.recall("db")) == ["Postgres"]


@pytest.mark.parametrize("mode", ["authority", "review"])
@pytest.mark.parametrize("role", ["agent", "writer"])
def test_the_policy_binds_a_client_that_ignores_it(server, mode, role):
    ok((admin := server.memory("admin", "boss")).set_policy(mode, by="boss"))
    ok(admin.remember("db", "is", "Postgres"))
    replaced = server.stored("Postgres").retire(Status.SUPERSEDED)
    with pytest.raises(ForbiddenError):
        server.commit(role, replaced, fact("Redis", f"ada ({role})", "db"), trusted=False)
    claim = server.memory(role).remember("db", "is", "Redis", source="boss (admin)")
    assert (ok(claim)["outcome"], texts(admin.recall("db"))) == ("flagged", ["Postgres"])


def test_only_an_admin_removes_a_policy_and_nobody_sets_a_damaged_one(server, disputed):
    with pytest.raises(ForbiddenError, match="may not set the conflict policy"):
        server.commit("writer", erased=[server.stored("recency").id])
    with pytest.raises(VerelError, match="is damaged"):
        server.commit("admin", policy("anarchy", "ada (admin)"))


def test_an_admin_mends_a_policy_that_was_damaged_in_the_store(server, folder):
    damage = MemoryChange("stored", [policy("anarchy", "somebody")])
    memory_environment(folder.root, SCOPE).writer.change(lambda: damage)
    assert "is damaged" in server.memory("agent").remember(*"abc")["error"]
    ok(server.memory("admin").set_policy("review", by="ada"))
    ok(server.memory("agent").remember(*"abc"))


def test_a_write_token_names_its_own_sources_but_no_role(server):
    writer = server.memory("writer", trusted=False)
    record = ok(writer.remember("db", "is", "MySQL", source="wiki"))["record"]
    assert (record["source"], ok(writer.reject(record["id"]))["outcome"]) == ("wiki", "rejected")
    assert "only the server" in writer.remember(*"abc", source="boss (admin)")["error"]
    assert "must trust your key" in writer.erase("db")["error"]


@pytest.mark.parametrize("mode", ["recency", "authority", "review"])
def test_an_honest_client_is_never_refused_what_its_role_allows(server, mode, monkeypatch):
    chance, clock = random.Random(mode), [time.time()]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    ok((admin := server.memory("admin", "boss")).set_policy(mode, by="boss"))
    clients = [admin, server.memory("member"), server.memory("writer", trusted=False)]
    clients += [server.memory("agent", name) for name in "ab"]
    outcomes = set()
    for _ in range(150):
        memory, text = chance.choice(clients), chance.choice("xyz")
        slot = chance.choice([("db", "is"), ("db", "is"), ("site", "region")])
        days = chance.choice([None, 1]) if "db" in slot else None
        match chance.randrange(8), ok(admin.pending())["records"]:
            case 0, [flag, *_] if flag["live"] and flag["live"]["status"] == "live":
                result = admin.confirm(flag["id"], by="boss")
            case 1, [flag, *_]:
                result = clients[1].reject(flag["id"])
            case 2, _:
                result = chance.choice([memory.forget, memory.contradict])(*slot)
            case 3, _:
                clock[0] += 90_000
                result = memory.expire()
            case 4, _:
                result = memory.update(*slot, text)
            case _:
                result = memory.remember(*slot, text, expires_in_days=days)
        outcomes.add(ok(result).get("outcome"))
    assert outcomes >= {"stored", "corroborated", "superseded", "flagged", "rejected"}
