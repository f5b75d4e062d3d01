"""Which names of variables, options and fields stand for a secret."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
#: These count at the end of a longer word too, as in PGPASSWORD.
_ENDINGS = (
    *("password", "passwd", "passphrase", "secret", "secrets", "token"),
    *("credential", "credentials"),
)
#: These have other meanings too, so the rest of the name decides.
_SHORT_ENDINGS = ("key", "pass", "pwd")
_LAST_WORDS = frozenset({"auth", "authorization", "cookie", "pat", "pw", "salt", "seed"})
_OTHER_WORDS = frozenset({"bypass", "compass", "hotkey", "monkey", "oldpwd", "pubkey"})
_NO_SECRET_KEYS = frozenset(
    {"cache", "config", "foreign", "lookup", "partition", "primary", "project", "public"}
    | {"routing", "sort"}
)
_SECRET_KEYS = ("api", "access", "account", "auth", "encryption", "license", "private", "signing")
#: A name that ends so tells something about a secret, and does not hold it.
_ABOUT_A_SECRET = frozenset(
    {"algorithm", "backend", "count", "dir", "enabled", "endpoint", "env", "error", "exception"}
    | {"expiry", "field", "file", "header", "host", "id", "kind", "length", "name", "path"}
    | {"prefix", "provider", "region", "stdin", "timeout", "ttl", "type", "uri", "url", "user"}
    | {"username", "var", "version"}
)
_SWITCHES = frozenset({"ask", "has", "is", "no", "require", "show", "skip", "use", "without"})


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def is_secret_name(name: str) -> bool:
    """For a variable or an option, whose name was chosen to say what it holds."""
    words = words_of(name)
    if not words or words[-1] in _ABOUT_A_SECRET or words[0] in _SWITCHES or name == "PWD":
        return False
    if any(word.endswith(_ENDINGS) for word in words):
        return True
    if _NO_SECRET_KEYS.intersection(words):
        return False
    is_short = any(word.endswith(_SHORT_ENDINGS) and word not in _OTHER_WORDS for word in words)
    return is_short or words[-1] in _LAST_WORDS


def is_secret_field(name: str) -> bool:
    """For a name within a message or code, where most keys and passes are no secrets."""
    if not is_secret_name(name):
        return name == "PWD"
    words = words_of(name)
    if any(word.endswith(_ENDINGS) for word in words) or words[-1].endswith("pwd"):
        return True
    if name.isupper():
        return name not in ("KEY", "PASS", "XPASS")
    joined = "".join(words)
    is_key = joined.endswith("key") and joined.removesuffix("key").endswith(_SECRET_KEYS)
    return is_key or joined.endswith(("dbpass", "userpass"))
