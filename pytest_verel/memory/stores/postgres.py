"""PostgreSQL. It needs no extension."""

import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psycopg

from pytest_verel.errors import SettingsError
from pytest_verel.memory.stores import protocol
from pytest_verel.memory.stores.encryptable import Convert, EncryptableStore
from pytest_verel.memory.stores.protocol import Commit, Row

_TABLES = f"""
    CREATE TABLE IF NOT EXISTS verel_records (
        scope text, id text, labels text[] NOT NULL, body text NOT NULL, recalled float8 NOT NULL,
        PRIMARY KEY (scope, id)
    );
    -- Or the planner's statistics would keep samples of erased text.
    ALTER TABLE verel_records ALTER body SET STATISTICS 0;
    CREATE INDEX IF NOT EXISTS verel_labels ON verel_records USING gin (labels);
    CREATE TABLE IF NOT EXISTS verel_journal (
        scope text, position bigint, entry text NOT NULL, PRIMARY KEY (scope, position)
    );
    CREATE TABLE IF NOT EXISTS verel_layout AS SELECT {protocol.LAYOUT} AS version
"""
_ROWS = "SELECT id, labels, body, recalled FROM verel_records WHERE scope = %(scope)s"
_BEST = f"""{_ROWS} AND id IN (
    SELECT id FROM (
        SELECT id, 1 / ln(1 + count(*) OVER (PARTITION BY label)) AS rarity
        FROM verel_records, unnest(labels) AS label
        WHERE scope = %(scope)s AND labels && %(labels)s::text[] AND label = ANY(%(labels)s)
    ) AS matches GROUP BY id ORDER BY sum(rarity) DESC LIMIT %(limit)s
)"""  # nosec B608
_APPEND = """INSERT INTO verel_journal SELECT %(scope)s, %(position)s, %(entry)s
    WHERE %(position)s = (
        SELECT coalesce(max(position), 0) + 1 FROM verel_journal WHERE scope = %(scope)s
    ) ON CONFLICT DO NOTHING"""
_LOCK_SHARED = "LOCK verel_layout IN ACCESS SHARE MODE"
_LOCK_EXCLUSIVE = "LOCK verel_layout IN ACCESS EXCLUSIVE MODE"
#: Only a store that was ever encrypted has the column.
_LAYOUT = "SELECT version, to_jsonb(verel_layout) ->> 'key_id' FROM verel_layout"
#: An older release checks the layout only as it connects, and may be connected already.
_REFUSE_PLAIN = (
    "ALTER TABLE verel_records ADD CONSTRAINT verel_encrypted CHECK (body NOT LIKE '{%')"
)


class PostgresStore(EncryptableStore):
    def __init__(self, url: str) -> None:
        try:
            self._options = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # whose message would repeat the password
            raise SettingsError("give a URL such as postgresql://user@host/database") from None
        host, port, name = (self._options.get(key, "") for key in ("host", "port", "dbname"))
        self.address = f"postgresql://{host}{port and f':{port}'}/{name}"
        self._url, self._lock = url, threading.Lock()
        self._connection: psycopg.Connection | None = None

    def scopes(self) -> list[str]:
        with self._transaction() as database:
            return [row[0] for row in database.execute("SELECT DISTINCT scope FROM verel_journal")]

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        query = _ROWS if labels is None else f"{_ROWS} AND labels && %(labels)s::text[]"
        values = {"scope": scope, "labels": list(labels or ()), "limit": limit}
        with self._transaction() as database:
            rows = database.execute(_BEST if limit else query, values)
            return [Row(name, tuple(labels), body, when) for name, labels, body, when in rows]

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        query = "SELECT position, entry FROM verel_journal WHERE scope = %s AND position >= %s"
        order = " ORDER BY position" if start else " ORDER BY position DESC LIMIT 1"
        with self._transaction() as database:
            return database.execute(query + order, [scope, start or 0]).fetchall()

    def commit(self, scope: str, commit: Commit) -> bool:
        entry = {"scope": scope, "position": commit.position, "entry": commit.entry}
        with self._transaction() as database:
            if not database.execute(_APPEND, entry).rowcount:
                return False
            old = [*commit.removed, *(row.id for row in commit.rows)]
            delete = "DELETE FROM verel_records WHERE scope = %s AND id = ANY(%s)"
            database.execute(delete, [scope, old])
            database.cursor().executemany(
                "INSERT INTO verel_records VALUES (%s, %s, %s, %s, %s)",
                [[scope, row.id, list(row.labels), row.body, row.recalled] for row in commit.rows],
            )
        return True

    def touch(self, scope: str, ids: Sequence[str], time: float) -> None:
        # Waiting for a writer's rows could deadlock, and cost the writer its change.
        update = """UPDATE verel_records SET recalled = %s WHERE (scope, id) IN (
            SELECT scope, id FROM verel_records WHERE scope = %s AND id = ANY(%s)
            FOR UPDATE SKIP LOCKED)"""
        with self._transaction() as database:
            database.execute(update, [time, scope, list(ids)])

    def scrub(self) -> None:
        file = "SELECT pg_relation_filenode('verel_records')"
        with self._connected() as database:
            with database.transaction():
                self._stored_key_id(database)  # a later layout is left alone
            before = database.execute(file).fetchone()
            database.execute("VACUUM (FULL, ANALYZE) verel_records")
            if database.execute(file).fetchone() == before:  # it only warns
                raise protocol.unusable(self.address, "only the table's owner can rewrite it")

    def rewrite(self, key_id: str, convert: Convert) -> int:
        update = "UPDATE verel_records SET labels = %s, body = %s WHERE scope = %s AND id = %s"
        with self._transaction(exclusive=True) as database:
            database.execute("ALTER TABLE verel_layout ADD IF NOT EXISTS key_id text")
            database.execute("ALTER TABLE verel_records DROP CONSTRAINT IF EXISTS verel_encrypted")
            old = database.execute("SELECT scope, id, labels, body FROM verel_records").fetchall()
            new = ((s, convert(s, Row(name, tuple(labels), body))) for s, name, labels, body in old)
            database.cursor().executemany(
                update, [[list(row.labels), row.body, scope, row.id] for scope, row in new]
            )
            layout = [protocol.layout_for(key_id), key_id]
            database.execute("UPDATE verel_layout SET version = %s, key_id = %s", layout)
            if key_id:
                database.execute(_REFUSE_PLAIN)
        return len(old)

    @contextmanager
    def _transaction(self, *, exclusive: bool = False) -> Iterator[psycopg.Connection]:
        """The lock keeps the key the same until the transaction ends."""
        with self._connected() as database, database.transaction():
            self.check_key(self._stored_key_id(database, exclusive=exclusive))
            yield database

    def _stored_key_id(self, database: psycopg.Connection, *, exclusive: bool = False) -> str:
        lock = _LOCK_EXCLUSIVE if exclusive else _LOCK_SHARED
        answers = database.execute(f"{lock}; {_LAYOUT}", prepare=False)
        answers.nextset()
        version, key_id = answers.fetchone() or (protocol.LAYOUT, None)
        protocol.check_layout(version, self.address, key_id)
        return key_id or ""

    @contextmanager
    def _connected(self) -> Iterator[psycopg.Connection]:
        try:
            with self._lock:
                if not (self._connection and _answers(self._connection)):
                    self._connection = self._connect()
                yield self._connection
        except psycopg.Error as error:
            raise protocol.unusable(self.address, error) from error

    def _connect(self) -> psycopg.Connection:
        patience = self._options.get("connect_timeout") or protocol.CONNECT_SECONDS
        database = psycopg.connect(self._url, autocommit=True, connect_timeout=patience)
        weakref.finalize(self, database.close)
        database.execute(f"SET lock_timeout = '{protocol.ANSWER_SECONDS}s'")
        if database.execute("SELECT to_regclass('verel_layout')").fetchone() == (None,):
            with database.transaction():
                database.execute("SELECT pg_advisory_xact_lock(hashtext('verel_layout'))")
                database.execute(_TABLES)
        return database


def _answers(database: psycopg.Connection) -> bool:
    """Whether the connection still works. A restart of the server closes it."""
    try:
        database.execute("")
    except psycopg.OperationalError:
        return False
    return True
