"""Why the server cannot tell who is calling."""

from pytest_verel.errors import VerelError


class TokenError(VerelError):
    """The bearer token is missing, unknown, expired or forged."""


class IssuerError(VerelError):
    """An OIDC issuer's keys cannot be fetched."""
