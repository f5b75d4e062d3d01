"""Digests that another program can recompute."""

import hashlib
import json


def canonical(value: object) -> bytes:
    """Sorted, compact JSON. With ASCII keys and no floats, this is RFC 8785."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    # An undecodable file name holds lone surrogates, which come out as JSON escapes.
    return text.encode("utf-8", "backslashreplace")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: object) -> str:
    return sha256(canonical(value))
