"""`verel serve`, and memory over MCP."""

import asyncio
import http.client
import json
import os
import subprocess
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from support import servers
from support.issuer import running_issuer
from support.manual import example
from support.projects import Project, needs
from support.remembering import fail, ok, receipt_for, steps, texts, verified

from pytest_verel import open_store
from pytest_verel.errors import StoreError
from pytest_verel.memory.records import Record
from pytest_verel.memory.scope_writer import MemoryChange
from pytest_verel.receipts.secret_variables import SEED
from pytest_verel.system.http_client import Server
from verel_hooks import api
from verel_hooks.project.open_memory import memory_environment
from verel_hooks.servers.http import tokens

_SEED = "5e" * 32
_READING_TOOLS = {
    *("verify", "recall", "safe_recall", "answer", "get", "list", "history", "pending_changes"),
    *("stats", "policy", "check_before_act", "decisions", "explain_decision", "verify_attestation"),
}
_SETTINGS = """memory.scope = "team/shop"
memory.slots = [{subject = "site", predicate = "region", aliases = [["a", "b"]], confirm = true}]"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = Project(tmp_path_factory.mktemp("server"))
    project = Project(home / "shop").populate().configure(verel=_SETTINGS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(home.root))
        patch.setenv("VEREL_MEMORY_EMBEDDINGS", "off")
        patch.setenv(SEED, _SEED)
        made = {
            "writer": tokens.issue("writer", ["team/*"], write=True),
            "reader": tokens.issue("reader", ["team/*"], write=False),
            "guest": tokens.issue("guest", ["guest"], write=True),
        }
        env = dict(os.environ)
    with servers.verel_serve(project.root, "--max-body=200000", "--root=.", env=env) as url:
        yield SimpleNamespace(url=url, home=home, project=project, **made)


def through(server, folder, token, scope):
    return api.memory(folder.root, scope=scope, store=open_store("remote", server.url, token=token))


def post(server, path, body, token=None):
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as connection:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("POST", path, body, headers | {"Content-Type": "application/json"})
        return connection.getresponse().status


def test_it_listens_on_loopback_and_answers_nothing_without_a_token(server):
    assert urlsplit(server.url).hostname == "127.0.0.1"
    paths = ("/mcp", "/v1/memory/scopes", "/unknown")
    assert {post(server, p, "{}", t) for p in paths for t in (None, "verel_wrong", "é")} == {401}
    assert server.writer not in (server.home / "verel/tokens.json").read_text()


def test_bad_requests_are_refused_by_their_size_or_their_shape(server):
    def status(body, path="/v1/memory/find"):
        return post(server, path, body, server.writer)

    large = json.dumps({"scope": "team/a", "padding": "x" * 200_000})
    chunked = iter([large.encode()])
    assert [status(large), status(chunked), status(large, "/mcp")] == [413] * 3
    bad = ["{", "[]", b"\xff", "[" * 5000, '{"scope": "team/a", "labels": ["\\" OR x"]}']
    assert [*map(status, bad), status("{}", "/v1/memory/drop")] == [400] * 6


def test_a_client_that_is_newer_than_the_server_says_what_to_upgrade(server):
    client = Server(server.url, server.writer)
    with pytest.raises(StoreError, match=r"no action 'later'.*upgrade `verel serve`"):
        client.call("memory/later", {})


def test_a_token_is_held_to_its_scopes_and_to_reading(server, folder):
    writer, reader, guest = (
        through(server, folder, getattr(server, name), "team/a")
        for name in ("writer", "reader", "guest")
    )
    fail(writer, "clock.py", "due", "late")
    assert steps(writer.consolidate()) == [("derived", "TypeError")]
    assert "not for the scope 'global'" in writer.consolidate(across_scopes=True)["error"]
    assert len(texts(reader.recall("TypeError"))) == 3
    assert {
        "can only read" in e["error"] for e in (reader.remember(*"abc"), reader.erase("a"))
    } == {True}
    attempts = (guest.recall("TypeError"), guest.export(), guest.remember(*"abc"))
    assert {"not for the scope 'team/a'" in each["error"] for each in attempts} == {True}
    assert "team/a" not in open_store("remote", server.url, token=server.guest).scopes()


def test_a_revoked_token_stops_at_once(server, folder, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(server.home.root))
    token = folder.verel("token", "new", "brief", "--scope=brief").stdout.strip()
    memory = through(server, folder, token, "brief")
    ok(memory.recall("a"))
    assert "brief" not in folder.verel("token", "revoke", "brief").stdout
    assert "answered 401" in memory.recall("a")["error"]


def test_a_client_that_skips_the_rules_is_stopped_by_the_server(
    server, folder, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setenv(SEED, _SEED)
        verified(through(server, folder, server.writer, "team/b"), tmp_path, "auth", "uses", "JWT")
    memory = through(server, folder, server.writer, "team/b")
    claim = memory.remember("auth", "uses", "nothing")
    attempts = [
        memory.confirm(claim["record"]["id"], by="myself"),
        memory.verify(receipt_for(tmp_path / "own.json", claim["record"])),
        memory.erase("auth"),
        memory.reject(claim["record"]["id"]),
    ]
    assert {"the server must trust your key" in each["error"] for each in attempts} == {True}

    store = open_store("remote", server.url, token=server.writer)
    writer = memory_environment(folder.root, "team/b", store).writer
    second = Record(scope="team/b", subject="auth", predicate="uses", text="x", source="x")
    with pytest.raises(StoreError, match="two live values"):
        writer.change(lambda: MemoryChange("stored", [second]))
    with pytest.raises(StoreError, match="malformed"):
        replace(writer, scope="team/c").change(lambda: MemoryChange("stored", [second]))
    assert texts(memory.recall("auth")) == ["JWT"]


def test_the_servers_slots_hold_for_a_client_that_does_not_declare_them(server, folder):
    memory = through(server, folder, server.writer, "team/shop")
    ok(memory.remember("site", "region", "eu"))
    assert "two live values" in memory.remember("a", "b", "mars")["error"]
    assert "must trust your key" in memory.remember("site", "region", "mars")["error"]


async def _calls(target, calls):
    from mcp import Client

    async with Client(target) as client:
        results = [await client.call_tool(f"verel_{name}", given) for name, given in calls]
    return [each.content[0].text if each.is_error else each.structured_content for each in results]


def over_http(server, token, *calls):
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    async def work():
        headers = {"Authorization": f"Bearer {token}"}
        async with httpx2.AsyncClient(headers=headers, timeout=200) as http:
            return await _calls(
                streamable_http_client(f"{server.url}/mcp", http_client=http), calls
            )

    return asyncio.run(work())


def test_mcp_over_http_shares_the_memory_and_obeys_the_token(server, folder):
    claim = "remember", {"subject": "db", "predicate": "is", "text": "Postgres"}
    recall, gate = ("recall", {"query": "db"}), ("gate", {})
    stored, verdict = over_http(server, server.writer, claim, gate)
    assert (stored["outcomes"], verdict["passed"]) == (["stored"], True)
    (record,) = through(server, folder, server.reader, "team/shop").recall("db")["records"]
    assert record["source"] == "writer"

    found, *refused = over_http(server, server.reader, recall, claim, gate)
    assert ("Postgres" in found["text"], {"only read" in each for each in refused}) == (
        True,
        {True},
    )
    theirs = "recall", {"query": "db", "scope": "team/shop"}
    own, *refused = over_http(server, server.guest, recall, theirs, gate)
    assert (own["count"], {"not for the scope" in each for each in refused}) == (0, {True})


async def _tools(folder):
    from verel_hooks.servers.mcp.server import server_for

    return await server_for([folder.root]).list_tools()


def test_each_mcp_tool_asks_for_its_right_before_it_does_anything(server, folder, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(server.home.root))
    viewer = tokens.issue("viewer", ["team/*"], role="viewer")
    names = [tool.name.removeprefix("verel_") for tool in asyncio.run(_tools(folder))]
    answers = over_http(server, viewer, *((name, {}) for name in names))
    pairs = zip(names, map(str, answers), strict=True)
    assert {name for name, answer in pairs if "can only read" not in answer} == _READING_TOOLS

    elsewhere = over_http(server, server.guest, *((n, {"scope": "team/shop"}) for n in names))
    assert {"not for the scope 'team/shop'" in str(answer) for answer in elsewhere} == {True}
    lent = over_http(server, server.guest, ("gate", {"scope": "guest"}))
    assert "not for the scope 'team/shop'" in lent[0]


def test_people_and_jobs_sign_in_to_an_encrypted_store_under_a_policy(folder, tmp_path):
    ok(api.memory(folder.root, scope="repo:a").remember("ci", "is", "Jenkins"))
    assert folder.verel("memory", "encrypt").status == 0
    with running_issuer() as company, running_issuer() as github:
        settings = example("sign-in", "toml").replace("https://id.example.com", company.url)
        settings = settings.replace("https://token.actions.githubusercontent.com", github.url)
        broken = f"{github.url}/gone"
        settings += settings[settings.rindex("[[issuer]]") :].replace(github.url, broken)
        (file := tmp_path / "oidc.toml").write_text(settings)
        person = {"email": "ada@example.com", "email_verified": True}
        ada = company.token(**person, groups=["developers"])
        job = github.token(sub="job", repository="acme/shop", ref="refs/heads/main")
        with servers.verel_serve(folder.root, f"--oidc={file}") as url:
            served = SimpleNamespace(url=url)

            def status(token):
                return post(served, "/v1/memory/scopes", "{}", token)

            admin = tokens.issue("boss", ["*"], role="admin")
            ok(through(served, folder, admin, "repo:a").set_policy("authority", by="boss"))
            member, agent = (through(served, folder, token, "repo:a") for token in (ada, job))
            stated = ok(member.remember("db", "is", "zqPostgres"))["record"]
            claim = {"subject": "db", "predicate": "is", "text": "zqRedis", "scope": "repo:a"}
            assert over_http(served, job, ("remember", claim))[0]["outcomes"] == ["flagged"]
            (flag,) = ok(member.pending())["records"]
            assert (stated["source"], flag["source"]) == ("ada@example.com (member)", "job (agent)")
            assert "answered 403" in agent.confirm(flag["id"], by="ada")["error"]
            assert ok(member.confirm(flag["id"], by="ada"))["outcome"] == "superseded"
            assert {*texts(agent.recall("db ci"))} == {"zqRedis", "Jenkins"}

            tokens.block("ada@example.com")
            refused = [ada, company.token(sub="u-2", email="b@example.com", email_verified=True)]
            assert [*map(status, [*refused, company.token(exp=1)])] == [403, 403, 401]
            assert [*map(status, [github.token(iss=broken), job])] == [503, 200]
    stored = [file.read_bytes() for file in folder.root.glob(".verel/memory.sqlite3*")]
    assert {b"zqRedis" in content for content in stored} == {False}


def test_the_tools_over_standard_input(folder):
    needs(module="mcp")
    from verel_hooks.servers.mcp.server import server_for

    slot = {"subject": "db", "predicate": "is"}
    calls = [
        *(("remember", slot | {"text": text}) for text in ("MySQL", "Postgres")),
        ("recall", {"query": "db"}),
        ("forget", slot),
        ("history", {"subject": "db"}),
        ("recall", {"query": "db", "scope": "global"}),
        ("remember", {"text": "a note"}),
    ]
    _, second, found, forgot, history, other, note = asyncio.run(
        _calls(server_for([folder.root]), calls)
    )
    assert (second["outcomes"], forgot["outcomes"]) == (["superseded"], ["retracted"])
    assert (found["count"], "MySQL" in found["text"], history["count"]) == (1, False, 2)
    assert ("only over HTTP" in other, "no model is configured" in note) == (True, True)


def test_it_speaks_tls_and_runs_no_code_unless_told(folder, tmp_path, monkeypatch):
    needs(program="openssl")
    needs(module="uvicorn")
    assert "make a token first" in folder.verel("serve").stderr
    token, pem = tokens.issue("all", ["*"], write=True), tmp_path / "server.pem"
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    pem.write_bytes(
        subprocess.check_output([*make.split(), "-keyout", "-"], stderr=subprocess.PIPE)
    )
    with servers.verel_serve(folder.root, f"--certificate={pem}") as url:
        served = SimpleNamespace(url=url)
        assert (
            "certificate verify failed" in through(served, folder, token, "a").recall("a")["error"]
        )
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        ok(through(served, folder, token, "a").remember(*"abc"))
        assert "Unknown tool" in over_http(served, token, ("gate", {}))[0]
