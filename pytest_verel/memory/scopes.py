"""Which scope a project's records are in."""

import sqlite3
from contextlib import closing, suppress

from pytest_verel.bus.digests import digest
from pytest_verel.errors import StoreError
from pytest_verel.memory.database import memory_file, opened, read_only
from pytest_verel.messages.text import escape_controls
from pytest_verel.system.git import hosted_name
from pytest_verel.system.inputs import Checkout


def scope_of(checkout: Checkout) -> str:
    """Return the scope that the project last wrote to, or one derived from its remote."""
    file = memory_file(checkout)
    # Whoever uses a damaged file is told so. A store elsewhere does not depend on it.
    with suppress(sqlite3.Error), closing(read_only(file)) as database:
        query = "SELECT scope FROM scopes WHERE project = ?"
        for (scope,) in database.execute(query, [escape_controls(checkout.prefix)]):
            return str(scope)
    inside = "" if checkout.prefix == "." else f"#{checkout.prefix}"
    return escape_controls(f"repo:{_name(checkout)}{inside}")


def pin(checkout: Checkout, scope: str) -> None:
    """Record the project's scope, so that it survives a move or a change of remote."""
    with (
        suppress(sqlite3.Error, StoreError, OSError),
        opened(memory_file(checkout), writing=True) as database,
    ):
        values = [escape_controls(checkout.prefix), scope]
        database.execute("INSERT OR IGNORE INTO scopes VALUES (?, ?)", values)


def _name(checkout: Checkout) -> str:
    url = checkout.repository and checkout.repository.ask("config", "remote.origin.url")
    if hosted := hosted_name(url or ""):
        return hosted
    home = checkout.state_folder().parent
    name = (home.parent if home.name == ".git" else home).name
    return f"{name}-{digest(str(home))[:8]}"
