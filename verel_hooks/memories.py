"""A project's memory, from outside the session."""

import os
from pathlib import Path

from pytest_verel.memory.home import Home
from pytest_verel.memory.library import Memory
from pytest_verel.memory.stores.protocol import Store
from pytest_verel.session.settings import read_settings
from pytest_verel.system.llm import Chat
from verel_hooks.projects import project_at


def home_at(
    repo: Path, scope: str | None = None, store: Store | None = None, chat: Chat | None = None
) -> Home:
    project = project_at(repo)
    settings = read_settings(project.upwards()).memory
    return Home.of(project, settings, dict(os.environ), scope=scope, store=store, chat=chat)


def memory_at(repo: Path, scope: str | None, store: Store | None, chat: Chat | None) -> Memory:
    repo = repo.absolute()
    return Memory(lambda: home_at(repo, scope, store, chat))
