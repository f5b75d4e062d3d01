"""Test ids that hold a secret.

A masked id ends in a digest of what was masked: `test_db.py::test_url[•••~0123456789ab]`. So ids
stay distinct, and whoever has the plain id can match it without knowing which part is secret.
"""

from collections.abc import Callable

from pytest_verel.messages.patterns import lazy_pattern
from pytest_verel.system.masking.stable import MASK

_NAME = lazy_pattern(r"[\w:.]*")
_TAG = lazy_pattern(r"~[0-9a-f]{12}$")


def masked_id(test: str, mask: Callable[[str], str]) -> str:
    """Mask the id's parameters. Its file and function stay as they are."""
    head, free, tail = _parts(test)
    plain, tag = _untagged(free)
    shown = mask(plain) if plain else plain
    return test if shown == plain else f"{head}{shown}{tag or _tag(plain)}{tail}"


def is_masked(test: str) -> bool:
    return MASK in test and bool(_untagged(_parts(test)[1])[1])


def id_key(test: str) -> str:
    """Return a key that is the same for an id, however much of it is masked."""
    head, free, tail = _parts(test)
    return f"{head}{_untagged(free)[1] or _tag(free)}{tail}" if free else test


def is_named(test: str, name: str) -> bool:
    """Whether a name means this test: its id, or the id less its parameters or its xdist group."""
    if is_masked(test) or is_masked(name):
        test, name = id_key(test), id_key(name)
    return test == name or test.startswith((f"{name}[", f"{name}@"))


def _parts(test: str) -> tuple[str, str, str]:
    """Split an id around its free text: the parameters, or the name that a plugin gave it."""
    file, colons, name = test.partition("::")
    if not colons:
        return "", test, ""
    function = _NAME.match(name)
    start = len(file + colons) + (function.end() if function else 0)
    if test[start : start + 1] in ("", "@"):  # xdist's `loadgroup` appends the group
        return test, "", ""
    if test[start] == "[" and (end := test.rfind("]")) > start:
        return test[: start + 1], test[start + 1 : end], test[end:]
    return file + colons, name, ""


def _untagged(free: str) -> tuple[str, str]:
    tag = _TAG.search(free) if MASK in free else None
    return (free[: tag.start()], tag[0]) if tag else (free, "")


def _tag(free: str) -> str:
    from pytest_verel.bus.digests import digest  # late: hooks mask no ids, and OpenSSL loads slowly

    return f"~{digest(free)[:12]}"
