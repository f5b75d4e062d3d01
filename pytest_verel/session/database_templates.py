"""Let each fork of a warm server start with Django's PostgreSQL databases as the warm-up left them.

The warm-up's database is renamed, and each fork copies it back under the usual name. That takes a
fraction of the time that migrations do. Forks take turns, as all that use a server do.
"""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from typing import Any

import pytest

from pytest_verel.messages.trial import template_names

_LONGEST_NAME = 63


class DatabaseTemplates:
    def __init__(self) -> None:
        #: A connection to each database that a warm-up has created. No other is ever touched.
        self._created: list[Any] = []
        self._saved: list[tuple[Any, str]] = []
        self._depth = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note the databases that Django creates. One that `--reuse-db` keeps is the user's."""
        with pytest.MonkeyPatch.context() as patch:
            if "pytest_django.plugin" in sys.modules and "django.db" in sys.modules:
                creation = import_module("django.db.backends.base.creation").BaseDatabaseCreation
                create = creation._create_test_db

                def noted(made: Any, verbosity: int, replace: bool, keepdb: bool = False) -> Any:
                    name = create(made, verbosity, replace, keepdb)
                    if made.connection.vendor == "postgresql" and not keepdb:
                        self._created.append(made.connection)
                    return name

                patch.setattr(creation, "_create_test_db", noted)
            yield

    def save(self) -> None:
        self._saved = []
        for connection in sys.modules["django.db"].connections.all() if self._created else ():
            if connection.vendor == "postgresql":
                connection.close()
                getattr(connection, "close_pool", bool)()
        for connection in self._created:
            name = connection.settings_dict["NAME"]
            template = template_names(name)[self._depth]
            if len(template.encode()) > _LONGEST_NAME:
                raise ValueError(f"PostgreSQL would cut the name {template}")
            with _server(connection) as cursor:
                cursor.execute(f"DROP DATABASE IF EXISTS {_quoted(template)}")  # after Ctrl-C
                cursor.execute(f"ALTER DATABASE {_quoted(name)} RENAME TO {_quoted(template)}")
            self._saved.append((connection, template))
        self._depth += 1

    def restore(self) -> None:
        for connection, template in self._saved:
            name = _quoted(connection.settings_dict["NAME"])
            with _server(connection) as cursor:
                cursor.execute(f"DROP DATABASE IF EXISTS {name}")  # a stopped fork leaves it
                cursor.execute(f"CREATE DATABASE {name} TEMPLATE {_quoted(template)}")

    def undo(self) -> None:
        """Give each database its name back, for the fixtures that will tear it down."""
        for connection, template in self._saved:
            name = _quoted(connection.settings_dict["NAME"])
            with _server(connection) as cursor:
                cursor.execute(f"ALTER DATABASE {_quoted(template)} RENAME TO {name}")

    def drop(self) -> None:
        for connection, template in self._saved:
            with _server(connection) as cursor:
                for name in (connection.settings_dict["NAME"], template):
                    cursor.execute(f"DROP DATABASE IF EXISTS {_quoted(name)}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _server(connection: Any) -> Iterator[Any]:
    """Go through the driver, since pytest-django blocks Django's connections between tests."""
    parameters = connection.get_connection_params()
    parameters.pop("database", None)  # its name before Django 4.2
    with closing(connection.Database.connect(**parameters | {"dbname": "postgres"})) as server:
        server.autocommit = True
        yield server.cursor()
