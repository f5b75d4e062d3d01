"""Tell who is calling, from a request's `Authorization` header."""

from pytest_verel.errors import StoreError, VerelError
from verel_hooks.servers.http import tokens
from verel_hooks.servers.http.errors import TokenError
from verel_hooks.servers.http.oidc import SignIn
from verel_hooks.servers.http.roles import Caller


def authenticate(header: str, sign_in: SignIn | None) -> Caller:
    kind, _, token = header.partition(" ")
    if kind.lower() != "bearer":
        raise TokenError("this needs a bearer token: see `verel token new`")
    try:
        file = tokens.read()
    except (VerelError, OSError):  # whose message is not for a stranger
        raise StoreError("the server cannot read its tokens") from None
    if sign_in and not token.strip().startswith(tokens.PREFIX):
        return sign_in.caller_for(token.strip(), file.blocked)
    return file.caller_for(token.strip())
