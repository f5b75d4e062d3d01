"""Which names of variables, options and fields stand for a secret."""

import re
from enum import Enum
from functools import lru_cache

from pytest_verel.messages.patterns import lazy_pattern


class Secrecy(Enum):
    NONE = "none"
    #: Its value counts only if it `looks_random`.
    POSSIBLE = "possible"
    CERTAIN = "certain"


_WORD = lazy_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
#: These count at the end of a longer word too, as in PGPASSWORD.
_SECRETS = (
    *("password", "passwords", "passwd", "passphrase", "passcode", "pwd"),
    *("secret", "secrets", "token", "credential", "credentials", "creds"),
)
#: In a variable's name these mean a secret. In a message they seldom do.
_KEYS = ("key", "pass")
_LAST_WORDS = frozenset({"auth", "authorization", "cookie", "pat", "pw"})
_HINTS = _LAST_WORDS | {"bearer", "dsn", "jwt", "keys", "salt", "seed", "sessionid", "tokens"}
_LOOK_ALIKES = frozenset({"bypass", "compass", "hotkey", "monkey", "oldpwd", "pubkey", "xpass"})
_PLAIN_KEYS = lazy_pattern(r"(cache|foreign|lookup|partition|primary|public|routing|sort)key")
_SECRET_KEYS = lazy_pattern(
    r"(api|access|account|auth|encryption|license|master|private|signing)key$|(db|user)pass$"
)
#: A name that ends so tells something about a secret, and does not hold it.
_ABOUT_A_SECRET = frozenset(
    {"algorithm", "at", "backend", "count", "dir", "enabled", "endpoint", "env", "error"}
    | {"exception", "expiry", "field", "file", "host", "kind", "length", "limit", "name", "path"}
    | {"prefix", "provider", "region", "size", "stdin", "timeout", "ttl", "type", "var", "version"}
)
_PERHAPS_ABOUT_A_SECRET = frozenset({"header", "id", "uri", "url", "user", "username"})
_SWITCHES = frozenset({"ask", "has", "is", "no", "require", "run", "show", "skip", "use", "with"})

#: Digits among letters, capitals out of place, or a run that is too long for a word.
_RANDOM = lazy_pattern(
    r"[A-Za-z]\d{1,9}[A-Za-z]|\d[a-z]{1,9}\d|[a-z](?:[A-Z]{1,9}[a-z]{1,2}){2}[A-Z]"
    r"|[a-z\d]{16}|[A-Z\d]{16}"
)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def looks_random(value: str) -> bool:
    return len(value) >= 8 and bool(_RANDOM.search(value))


def is_secret(secrecy: Secrecy, value: str) -> bool:
    if secrecy is Secrecy.POSSIBLE:  # of a URL or a DSN, only the password is
        return looks_random(value) and not re.search(r"://|\s|;", value)
    return secrecy is Secrecy.CERTAIN


@lru_cache(maxsize=1024)
def variable_secrecy(name: str) -> Secrecy:
    """For a variable or an option, whose name was chosen to say what it holds."""
    words = [word for word in words_of(name) if word not in _LOOK_ALIKES]
    joined = "".join(words)
    if not words or name == "PWD" or words[-1] in _ABOUT_A_SECRET or _PLAIN_KEYS.search(joined):
        return Secrecy.NONE
    if words[-1] in _LAST_WORDS or any(word.endswith((*_SECRETS, *_KEYS)) for word in words):
        is_doubtful = words[0] in _SWITCHES or words[-1] in _PERHAPS_ABOUT_A_SECRET
        return Secrecy.POSSIBLE if is_doubtful else Secrecy.CERTAIN
    is_hinted = _HINTS.intersection(words) or "secretkey" in joined
    return Secrecy.POSSIBLE if is_hinted else Secrecy.NONE


@lru_cache(maxsize=1024)
def field_secrecy(name: str) -> Secrecy:
    """For a name within a message or code, where most keys and passes are no secrets."""
    if name == "PWD":  # ODBC's password. The shell's folder is told apart by its value.
        return Secrecy.CERTAIN
    secrecy, words = variable_secrecy(name), words_of(name)
    if secrecy is Secrecy.NONE or words in (["key"], ["keys"]) or words[-1] == "id":
        return Secrecy.NONE
    is_named = any(word.endswith(_SECRETS) for word in words) or _SECRET_KEYS.search("".join(words))
    is_variable = name.isupper() and name != "PASS"
    return secrecy if is_named or is_variable else Secrecy.POSSIBLE
