"""Sign-in with a JWT from an OpenID Connect issuer. Only the settings choose what is fetched."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import jwt

from pytest_verel.errors import ForbiddenError, VerelError
from pytest_verel.memory.records import checked
from verel_hooks.servers.http.errors import IssuerError, TokenError
from verel_hooks.servers.http.oidc_settings import IssuerSettings, secure
from verel_hooks.servers.http.roles import Caller, Grant

#: No HMAC: its key would be public.
_ALGORITHMS = [
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
]
_CLOCK_SKEW_SECONDS, _TIMEOUT_SECONDS, _KEYS_KEPT_SECONDS = 30, 5, 300
#: The least time between two fetches, so that strangers cannot flood the issuer through us.
_PAUSE_SECONDS = 5
_LONGEST_NAME = 280  # a source adds the role to it


class SignIn:
    def __init__(self, issuers: Sequence[IssuerSettings]) -> None:
        self._issuers = {each.url: (each, _IssuerKeys(each.url)) for each in issuers}

    def caller_for(self, token: str, blocked: Collection[str]) -> Caller:
        try:
            issuer, claims = self._verified(token)
        except jwt.PyJWTError as error:
            raise TokenError(f"the sign-in token is refused: {error}") from None
        known_as = (claims.get(each) for each in ("sub", "email", issuer.name_claim))
        if {str(each).casefold() for each in known_as if each} & {*map(str.casefold, blocked)}:
            raise ForbiddenError(f"{claims['sub']!r:.300} is blocked on this server")
        if claims.get("email_verified") not in (True, "true"):  # anyone can type an address
            claims.pop("email", None)
        name = _name_in(claims, issuer.name_claim)
        if not (grants := [Grant(g.scopes, g.role) for g in issuer.grant if g.applies_to(claims)]):
            raise ForbiddenError(f"{name!r} is signed in, but the server gives it no role")
        return Caller(name, grants)

    def _verified(self, token: str) -> tuple[IssuerSettings, dict[str, Any]]:
        if token.count(".") != 2:  # many issuers' access tokens are no JWT
            raise jwt.DecodeError("it is neither an ID token nor one from `verel token new`")
        unverified = jwt.decode_complete(token, options={"verify_signature": False})
        header, url = unverified["header"], str(unverified["payload"].get("iss"))
        if url not in self._issuers:
            raise jwt.InvalidIssuerError(f"the server does not know the issuer {url!r:.200}")
        if header.get("alg") not in _ALGORITHMS:
            raise jwt.InvalidAlgorithmError("it is not signed with a private key")
        issuer, keys = self._issuers[url]
        return issuer, jwt.decode(
            token,
            keys.get_signing_key(header.get("kid")),
            _ALGORITHMS,
            options={"require": ["exp", "sub"], "enforce_minimum_key_length": True},
            audience=issuer.audience,
            issuer=url,
            leeway=_CLOCK_SKEW_SECONDS,
        )


class _IssuerKeys(jwt.PyJWKClient):
    """PyJWT's cache of keys, which finds them through the issuer's discovery document."""

    def __init__(self, issuer: str) -> None:
        super().__init__(issuer, lifespan=_KEYS_KEPT_SECONDS, cooldown_duration=_PAUSE_SECONDS)
        self._failure, self._retry_at = "", 0.0

    def fetch_data(self) -> Any:
        if time.monotonic() >= self._retry_at:
            try:
                return self._discover_keys()
            except (jwt.PyJWTError, OSError, ValueError) as error:
                self._failure, self._retry_at = str(error), time.monotonic() + _PAUSE_SECONDS
        raise IssuerError(f"nobody can sign in through {self.uri} now: {self._failure}")

    def _discover_keys(self) -> Any:
        document = _fetch(f"{self.uri.rstrip('/')}/.well-known/openid-configuration")
        if (named := document.get("issuer")) != self.uri:
            raise ValueError(f"it calls itself {named!r:.200}, and its url must be exactly that")
        keys = _fetch(secure(str(document.get("jwks_uri"))))
        jwt.PyJWKSet.from_dict(keys)  # unusable keys are the issuer's fault, and not the token's
        return keys


def _fetch(url: str) -> Any:
    """Get a JSON object. PyJWT's client follows no redirect, which could leave https."""
    return jwt.PyJWKClient(url, cache_jwk_set=False, timeout=_TIMEOUT_SECONDS).fetch_data()


def _name_in(claims: dict[str, Any], claim: str) -> str:
    if claim not in claims:
        raise TokenError(f"the sign-in token has no {'verified ' * (claim == 'email')}`{claim}`")
    try:
        return checked(f"claim `{claim}`", claims[claim], _LONGEST_NAME)
    except VerelError as error:
        raise TokenError(str(error)) from None
