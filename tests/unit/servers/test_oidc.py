"""Signing in through an OpenID Connect issuer."""

import time

import pytest
from support.issuer import DISCOVERY, running_issuer

from pytest_verel.errors import ForbiddenError, SettingsError
from verel_hooks.servers.http import oidc, oidc_settings, tokens
from verel_hooks.servers.http.authentication import authenticate
from verel_hooks.servers.http.errors import IssuerError, TokenError

SETTINGS = """\
version = 1
[[issuer]]
url = "https://id.example.com"
audience = "verel"
[[issuer.grant]]
claims = {sub = "u-1"}
role = "member"
scopes = ["team/*"]
"""


@pytest.fixture
def issuer():
    with running_issuer() as running:
        yield running


@pytest.fixture
def server(issuer, tmp_path):
    """Start the server's sign-in, and return a function from a token to its caller."""

    def start(settings=SETTINGS):
        (file := tmp_path / "oidc.toml").write_bytes(
            settings.replace("https://id.example.com", issuer.url).encode()
        )
        sign_in = oidc.SignIn(oidc_settings.read(file))
        return lambda token: authenticate(f"Bearer {token}", sign_in)

    return start


@pytest.mark.parametrize("algorithm", ["RS256", "ES256", "EdDSA"])
def test_a_signed_token_names_its_caller_and_the_keys_are_fetched_once(issuer, server, algorithm):
    issuer.rotate(algorithm)
    sign_in = server()
    callers = [sign_in(issuer.token(aud=audience)) for audience in ("verel", ["web", "verel"])]
    assert [(each.name, each.roles_in("team/a")) for each in callers] == [("u-1", {"member"})] * 2
    assert (callers[0].roles_in("other"), issuer.asked) == (set(), [DISCOVERY, "/keys"])


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"exp": 1_000_000}, "expired"),
        ({"exp": None}, '"exp"'),
        ({"nbf": 2**40}, "not yet valid"),
        ({"aud": "another-app"}, "Audience"),
        ({"aud": None}, '"aud"'),
        ({"iss": "somebody-else"}, "does not know the issuer"),
        ({"iss": None}, "does not know the issuer"),
        ({"sub": None}, '"sub"'),
        ({"sub": " "}, "is empty"),
        ({"signed_by": (None, "none")}, "not signed with a private key"),
        ({"signed_by": ("k" * 32, "HS256")}, "not signed with a private key"),
    ],
)
def test_a_token_that_does_not_hold_is_refused_with_the_reason(issuer, server, claims, reason):
    with pytest.raises(TokenError, match=reason):
        server()(issuer.token(**claims))


@pytest.mark.parametrize("token", ["", "a.b.c", "é", "e30.e30.", "e30.W10.", "verel_unknown"])
def test_what_is_no_token_never_reaches_the_issuer(issuer, server, token):
    with pytest.raises(TokenError):
        server()(token)
    assert issuer.asked == []


def test_an_opaque_access_token_is_told_what_is_needed(server):
    with pytest.raises(TokenError, match="neither an ID token nor"):
        server()("ya29.opaque")


def test_one_issuer_cannot_sign_for_another(issuer, server):
    with running_issuer() as other:
        second = SETTINGS.removeprefix("version = 1").replace("member", "viewer")
        sign_in = server(SETTINGS + second.replace("https://id.example.com", other.url))
        other.key_id = other.pages["/keys"]["keys"][0]["kid"] = issuer.key_id
        assert sign_in(other.token()).roles_in("team/a") == {"viewer"}
        with pytest.raises(TokenError, match="Signature verification failed"):
            sign_in(other.token(iss=issuer.url))


@pytest.mark.filterwarnings("ignore:The RSA key")
def test_a_short_key_is_refused(issuer, server):
    issuer.rotate("RS256", bits=1024)
    with pytest.raises(TokenError, match="1024 bits"):
        server()(issuer.token())


def test_a_new_key_is_fetched_and_a_withdrawn_one_stops_working(issuer, server, monkeypatch):
    monkeypatch.setattr(oidc, "_PAUSE_SECONDS", 0)
    sign_in = server()
    sign_in(old := issuer.token())
    issuer.rotate()
    assert sign_in(issuer.token()).name == "u-1"
    with pytest.raises(TokenError, match="Unable to find a signing key"):
        sign_in(old)


def test_unknown_keys_cannot_flood_the_issuer(issuer, server, monkeypatch):
    monkeypatch.setattr(oidc, "_PAUSE_SECONDS", 3600)
    sign_in = server()
    for issuer.key_id in "abcdef":
        with pytest.raises(TokenError):
            sign_in(issuer.token())
    assert issuer.asked.count("/keys") <= 2  # the first fetch, and one look for a new key


def test_an_issuer_that_is_down_lets_nobody_in_once_its_keys_are_old(issuer, server, monkeypatch):
    sign_in, own, clock = server(), tokens.issue("ci", ["a"]), [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    sign_in(token := issuer.token())
    issuer.is_down, issuer.asked = True, []
    clock[0] += 301
    for _ in range(3):
        with pytest.raises(IssuerError, match=f"nobody can sign in through {issuer.url}.*502"):
            sign_in(token)
    assert (issuer.asked, sign_in(own).name) == ([DISCOVERY], "ci")

    issuer.is_down = False
    clock[0] += 6
    assert sign_in(token).name == "u-1"


@pytest.mark.parametrize(
    ("path", "page", "reason"),
    [
        (DISCOVERY, None, "404"),
        (DISCOVERY, b"<html>", "Expecting value"),
        (DISCOVERY, {"issuer": "other"}, "calls itself 'other'"),
        ("/keys", {"keys": []}, "did not contain any keys"),
        ("/keys", [], "JSON object"),
    ],
)
def test_a_broken_issuer_is_not_blamed_on_the_token(issuer, server, path, page, reason):
    issuer.pages[path] = page
    with pytest.raises(IssuerError, match=reason):
        server()(issuer.token())


def test_keys_are_fetched_only_over_https(issuer, server):
    issuer.pages[DISCOVERY]["jwks_uri"] = "keys.json"
    with pytest.raises(IssuerError, match="must start with https"):
        server()(issuer.token())


@pytest.mark.parametrize(
    ("wanted", "matching", "other"),
    [
        ('groups = "dev"', {"groups": ["ops", "dev"]}, {"groups": ["devil"]}),
        ('groups = "dev"', {"groups": "dev"}, {}),
        ('hd = ["a.com", "b.com"]', {"hd": "b.com"}, {"hd": "c.com"}),
        ('repo = "acme/*"', {"repo": "acme/shop"}, {"repo": "acme-x/shop"}),
        ('repo = "a", ref = "main"', {"repo": "a", "ref": "main"}, {"repo": "a", "ref": "pr"}),
        ('realm.roles = "dev"', {"realm": {"roles": ["dev"]}}, {"realm": "dev"}),
        ("staff = true", {"staff": True}, {"staff": 1}),
        ('email = "a@b.c"', {"email": "a@b.c", "email_verified": True}, {"email": "a@b.c"}),
    ],
)
def test_only_matching_claims_give_a_role(issuer, server, wanted, matching, other):
    sign_in = server(SETTINGS.replace('sub = "u-1"', wanted))
    assert sign_in(issuer.token(**matching)).roles_in("team/a") == {"member"}
    with pytest.raises(ForbiddenError, match="gives it no role"):
        sign_in(issuer.token(**other))


def test_a_role_holds_only_in_the_scopes_of_its_own_grant(issuer, server):
    grant = '[[issuer.grant]]\nclaims = {sub = "u-*"}\nrole = "admin"\nscopes = ["team/own"]'
    caller = server(SETTINGS + grant)(issuer.token())
    assert [*map(caller.highest_role_in, ["team/own", "team/a"])] == ["admin", "member"]


def test_an_email_names_a_person_only_if_it_is_verified(issuer, server):
    sign_in = server(SETTINGS.replace("audience", 'name-claim = "email"\naudience'))
    assert sign_in(issuer.token(email="a@b.c", email_verified=True)).name == "a@b.c"
    with pytest.raises(TokenError, match="no verified `email`"):
        sign_in(issuer.token(email="a@b.c", email_verified=False))


@pytest.mark.parametrize("person", ["u-1", "Ada@example.com"])
def test_a_blocked_person_is_refused_at_once(issuer, server, person):
    sign_in, token = server(), issuer.token(email="ada@example.com")
    sign_in(token)
    tokens.block(person)
    with pytest.raises(ForbiddenError, match="is blocked"):
        sign_in(token)
    tokens.unblock(person.upper())
    assert sign_in(token).name == "u-1"


def test_settings_saved_on_windows_are_read(issuer, server):
    assert server("\ufeff" + SETTINGS.replace("\n", "\r\n"))(issuer.token()).name == "u-1"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("https:", "http:", "must start with https://"),
        ('audience = "verel"', "", "audience: Field required"),
        ('sub = "u-1"', "", "claims: .* at least 1 item"),
        ("member", "membr", "Did you mean 'member'"),
        ("member", "writer", "unknown role"),
        ("scopes", "scope", "scope: Extra inputs"),
        ("version = 1", "version = 2", "version: "),
        ("version = 1", SETTINGS, "the same url"),
        ("[[issuer]]", "[[issuer", "oidc.toml:2"),
    ],
)
def test_bad_settings_name_the_cause(tmp_path, old, new, reason):
    (file := tmp_path / "oidc.toml").write_text(SETTINGS.replace(old, new))
    with pytest.raises(SettingsError, match=reason):
        oidc_settings.read(file)
