"""Where DBOS keeps a fleet's state: a project's SQLite file, or Postgres for several machines."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer
from dbos import error as dbos_errors

from pytest_verel.errors import SettingsError, StoreError
from pytest_verel.memory.stores.protocol import CONNECT_SECONDS, public
from pytest_verel.system.files import keep_private
from pytest_verel.system.inputs import Checkout
from verel_hooks.fleet.messages import APPLICATION

VARIABLE = "VEREL_FLEET_DATABASE"
#: The queue that all workers on Postgres share.
SHARED = "verel"


@dataclass(frozen=True)
class Database:
    url: str

    @classmethod
    def of(cls, project: Checkout, url: str | None) -> "Database":
        if not url:
            return cls(f"sqlite:///{project.state_folder() / 'fleet/runs.sqlite3'}")
        scheme, _, rest = url.partition("://")
        if scheme not in ("postgres", "postgresql"):
            raise SettingsError("the fleet's database must be a URL such as postgresql://host/name")
        timeout = "" if "connect_timeout" in rest else f"connect_timeout={CONNECT_SECONDS}"
        return cls(f"postgresql://{rest}{'&' if '?' in rest else '?'}{timeout}".rstrip("&"))

    @property
    def is_shared(self) -> bool:
        return not self.url.startswith("sqlite")

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlalchemy.exc.SQLAlchemyError, dbos_errors.DBOSException) as error:
            cause = " ".join(str(getattr(error, "orig", None) or error).split())
            where = public(self.url).removeprefix("sqlite:///")
            raise StoreError(f"the fleet's database at {where} cannot be used: {cause}") from error

    def migrate(self) -> None:
        logging.getLogger("dbos").setLevel(logging.CRITICAL)
        if not self.is_shared:  # it holds each task's command as the plan gives it
            keep_private(Path(self.url.removeprefix("sqlite:///")))
        with self.explaining():
            DBOS.migrate(self.url)

    @contextmanager
    def client(self) -> Iterator[DBOSClient]:
        self.migrate()
        with self.explaining():
            client = DBOSClient(
                system_database_url=self.url,
                serializer=DBOSPortableJSONSerializer(),
                application_name=APPLICATION,
                retry_connection_errors=False,
            )
            try:
                yield client
            finally:
                client.destroy()
