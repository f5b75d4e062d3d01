"""Inside a replay: do without the test database that pytest-django's `--reuse-db` keeps.

The developer's run has migrated it for today's code, so the base's code may be unable to use it.
And on a server, all that a replay did to it would last.
"""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from zlib import crc32

import pytest

from pytest_verel.messages.replay import ReplayRequest

#: PostgreSQL cuts a name after 63 bytes, which would lose our suffix.
_LONGEST_STEM = 45


class KeptDatabases:
    def __init__(self, request: ReplayRequest, home: Path, show_life: Callable[[], None]) -> None:
        """`home` is the copy's scratch folder. The gate ends a run that does not `show_life`."""
        self._request, self._home, self._show_life = request, home, show_life
        self._is_done = False

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        is_first = fixturedef.argname == "django_db_setup" and not self._is_done
        if not (is_first and request.getfixturevalue("django_db_keepdb")):
            return (yield)
        self._is_done = True  # a project's own fixture of that name may wrap the plugin's
        request.getfixturevalue("django_db_modify_db_settings")
        if names := self._rename():
            blocker = request.getfixturevalue("django_db_blocker")
            request.addfinalizer(partial(_drop, names, blocker))
        with _every_second(self._show_life):  # migrations take longer than any test did
            return (yield)

    def _rename(self) -> set[str]:
        """Give each test database a name of this copy's own. Return those that are on servers."""
        names = set()
        for connection in import_module("django.db").connections.all():
            test, kept = connection.settings_dict["TEST"], connection.settings_dict["TEST"]["NAME"]
            if connection.vendor in ("postgresql", "mysql"):
                stem = (kept or f"test_{connection.settings_dict['NAME']}")[:_LONGEST_STEM]
                test["NAME"] = f"{stem}_verel_{crc32(f'{self._home}{kept}'.encode()):08x}"
                names.add(test["NAME"])
            # What a replay writes to a file is private, so a kept one will do if it fits.
            elif _is_a_file(connection, kept) and self._may_differ(Path(kept)):
                test["NAME"] = str(self._home / f"{crc32(str(kept).encode()):08x}.sqlite3")
        return names

    def _may_differ(self, kept: Path) -> bool:
        """Whether the kept file may have another schema than this copy's code would give it."""
        known = import_module("django.db.migrations.loader").MigrationLoader(None).disk_migrations
        models = import_module("django.apps").apps.get_models()
        kinds = [*(kind for model in models for kind in model.__mro__), *map(type, known.values())]
        if any(kind.__module__ in self._request.changed_modules for kind in kinds):
            return True
        sqlite, address = import_module("sqlite3"), f"{kept.absolute().as_uri()}?mode=ro"
        # There may be no such file, or it was made without migrations.
        with suppress(sqlite.Error), closing(sqlite.connect(address, uri=True)) as file:
            return not known.keys() >= set(file.execute("select app, name from django_migrations"))
        return False


def _is_a_file(connection: Any, name: str | Path | None) -> bool:
    is_named = connection.vendor == "sqlite" and name
    return bool(is_named and not connection.creation.is_in_memory_db(name))


def _drop(names: set[str], blocker: Any) -> None:
    """Drop those of our databases that Django has made, and so has switched a connection to."""
    connections = import_module("django.db").connections
    ours = {name: c for c in connections.all() if (name := c.settings_dict["NAME"]) in names}
    with blocker.unblock():
        connections.close_all()
        for connection in ours.values():
            connection.creation.destroy_test_db(verbosity=0)


@contextmanager
def _every_second(action: Callable[[], None]) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(1):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
