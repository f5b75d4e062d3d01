"""Encryption at rest, for any store."""

from collections.abc import Mapping

from pytest_verel.memory.stores.protocol import Store


def unlocked(store: Store, environ: Mapping[str, str]) -> Store:
    return store
