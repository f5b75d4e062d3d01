"""The `verel_memory` fixture."""

from pathlib import Path

import pytest

from pytest_verel.engine.settings import read_settings
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.library import Memory
from pytest_verel.memory.scope_writer import ScopeWriter
from pytest_verel.memory.slots import Slots
from pytest_verel.memory.stores.local import LocalStore
from pytest_verel.receipts.keyring import Keyring


def scratch_memory(config: pytest.Config, folder: Path) -> Memory:
    """With a store and a key of its own: a test's outcome must not rest on the real memory."""
    book = ScopeWriter(
        LocalStore(str(folder / "memory.sqlite3")),
        "test",
        Keyring({"XDG_CONFIG_HOME": str(folder)}),
    )
    return Memory(
        lambda: MemoryEnvironment(
            book, Slots(read_settings([config.rootpath]).memory.get("slots", ()))
        )
    )
