"""The server's own tokens, and `verel token`."""

import json
import time

import pytest

from pytest_verel.bus.digests import sha256
from pytest_verel.errors import StoreError
from verel_hooks.cli import main
from verel_hooks.servers.http import tokens
from verel_hooks.servers.http.authentication import authenticate
from verel_hooks.servers.http.errors import TokenError
from verel_hooks.servers.http.roles import Right


@pytest.fixture
def verel_token(capsys):
    def run(arguments):
        main(["token", *arguments.split()])
        return "".join(capsys.readouterr()).strip()

    return run


def caller(token):
    return authenticate(f"Bearer {token}", None)


def test_the_list_shows_roles_expiry_and_who_is_blocked(verel_token, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 0)
    for arguments in ("a --role agent --expires 2", "b", "c --write"):
        verel_token(f"new {arguments} --scope x")
    assert verel_token("block ada@example.com").splitlines() == [
        "a  agent  x  until 1970-01-03T00:00:00Z",
        "b  auditor  x",
        "c  writer  x",
        "ada@example.com  blocked",
    ]
    assert [t["write"] for t in json.loads(verel_token("list --json"))["tokens"]] == [1, 0, 1]
    assert "ada" not in verel_token("unblock ada@example.com")


def test_a_token_ends_when_it_expires_or_is_revoked(verel_token, monkeypatch):
    brief, lasting = (verel_token(f"new {each} --scope x") for each in ("a --expires 1", "b"))
    assert caller(brief).name == "a"
    later = time.time() + 86_401
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(TokenError, match="'a' expired at"):
        caller(brief)
    assert caller(lasting).name == "b"
    verel_token("revoke b")
    with pytest.raises(TokenError, match="revoked"):
        caller(lasting)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("new a --scope x", "already"),
        ("new b --scope x --role admn", "Did you mean 'admin'"),
        ("new b --scope x --role=", "unknown role"),
        ("new b --scope x --expires 0", "more than 0 days"),
        ("new b --scope x --expires nan", "more than 0 days"),
        ("revoke ada", "verel token block"),
        ("block a", "verel token revoke"),
        ("unblock ada", "is not blocked"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(verel_token, arguments, reason):
    verel_token("new a --scope x")
    before = tokens.token_file().read_bytes()
    assert reason in verel_token(arguments)
    assert tokens.token_file().read_bytes() == before


def test_tokens_of_version_1_keep_their_rights_when_the_file_is_upgraded(verel_token):
    listed = [
        {"name": name, "scopes": ["x"], "write": name == "w", "sha256": sha256(name.encode())}
        for name in "rw"
    ]
    tokens.token_file().parent.mkdir(parents=True, exist_ok=True)
    tokens.token_file().write_text(json.dumps({"version": 1, "tokens": listed}))
    expected = [{Right.READ, Right.EXPORT}, {*Right} - {Right.SET_POLICY}]
    assert [caller(name).rights_in("x") for name in "rw"] == expected
    verel_token("new other --scope y")
    assert [caller(name).rights_in("x") for name in "rw"] == expected


@pytest.mark.parametrize(
    ("old", "new"), [('"agent"', '"root"'), ('"version": 2', '"version": 3'), ("null", '"never"')]
)
def test_a_damaged_file_lets_nobody_in(old, new):
    token = tokens.issue("a", ["x"], role="agent")
    tokens.token_file().write_text(tokens.token_file().read_text().replace(old, new))
    with pytest.raises(StoreError, match="cannot read its tokens"):
        caller(token)
