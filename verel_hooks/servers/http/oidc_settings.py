"""The file of `verel serve --oidc`: which issuers to believe, and which claims give which role."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError

from pytest_verel.errors import SettingsError
from pytest_verel.messages.text import unknown
from pytest_verel.system import toml_files
from verel_hooks.servers.http.roles import ROLES, matches


def secure(url: str) -> str:
    """Whoever could alter an issuer's answer could sign in as anyone."""
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not (is_local or (parts.scheme == "https" and parts.hostname)):
        raise ValueError(f"{url!r:.200} must start with https://")
    return url


def _role(name: str) -> str:
    if name not in ROLES:
        raise ValueError(unknown("role", name, ROLES))
    return name


_Text = Annotated[str, Field(min_length=1)]


class _Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, alias_generator=lambda name: name.replace("_", "-")
    )


class ClaimsGrant(_Table):
    #: Never empty, since a public issuer signs a token for anyone.
    claims: dict[str, JsonValue] = Field(min_length=1)
    role: Annotated[str, AfterValidator(_role)]
    scopes: list[_Text] = Field(min_length=1)

    def applies_to(self, claims: Mapping[str, object]) -> bool:
        return _has(claims, self.claims)


class IssuerSettings(_Table):
    url: Annotated[str, AfterValidator(secure)]
    audience: _Text
    name_claim: _Text = "sub"
    grant: list[ClaimsGrant] = Field(min_length=1)


class _File(_Table):
    version: Literal[1]
    issuer: list[IssuerSettings] = Field(min_length=1)


def read(file: Path) -> list[IssuerSettings]:
    try:
        issuers = _File.model_validate(toml_files.parse(file, toml_files.read(file))).issuer
    except OSError as error:
        raise SettingsError(f"{file} cannot be read: {error.strerror}") from None
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, each['loc']))}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
        raise SettingsError(f"{file}: {'; '.join(problems)}") from None
    if len({issuer.url for issuer in issuers}) < len(issuers):
        raise SettingsError(f"{file}: two [[issuer]] tables have the same url")
    return issuers


def _has(claim: object, wanted: object) -> bool:
    """A claim that is a list needs one match, and so does a list of wanted values."""
    match claim, wanted:
        case _, list(choices):
            return any(_has(claim, each) for each in choices)
        case list(values), _:
            return any(_has(each, wanted) for each in values)
        case dict(inner), dict(table):
            return bool(table) and all(_has(inner.get(name), table[name]) for name in table)
        case str(text), str(pattern):
            return matches(pattern, text)
    return type(claim) is type(wanted) and claim == wanted
