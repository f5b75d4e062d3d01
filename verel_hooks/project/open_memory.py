"""Open a project's memory from outside a pytest session."""

import os
from pathlib import Path

from pytest_verel.engine.settings import read_settings
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.library import Memory
from pytest_verel.memory.stores.protocol import Store
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.system.llm import Chat
from verel_hooks.project.locate import project_at


def memory_environment(
    repo: Path, scope: str | None = None, store: Store | None = None, chat: Chat | None = None
) -> MemoryEnvironment:
    project = project_at(repo)
    settings = read_settings(project.upwards()).memory_with_slots()
    return MemoryEnvironment.of(
        project, settings, dict(os.environ), scope=scope, store=store, chat=chat
    )


def memory_at(repo: Path, scope: str | None, store: Store | None, chat: Chat | None) -> Memory:
    repo = repo.absolute()
    return Memory(lambda: memory_environment(repo, scope, store, chat), Keyring(os.environ))
