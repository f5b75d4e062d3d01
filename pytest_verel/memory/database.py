"""The SQLite file that holds failure memory and, unless another store is chosen, the records."""

import re
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pytest_verel.errors import StoreError
from pytest_verel.system.files import keep_private
from pytest_verel.system.inputs import Checkout

_WAIT_SECONDS = 5
#: A record is worth more patience than a run's bookkeeping.
_DURABLE_WAIT_SECONDS = 30
#: The nth script takes the schema from version n to n + 1. Append, and never edit.
_MIGRATIONS = [
    """
    CREATE TABLE failures (
        project TEXT NOT NULL,
        key TEXT NOT NULL,              -- a test's id, or a digest of a finding
        grader TEXT NOT NULL,
        rule TEXT,
        path TEXT,
        message TEXT NOT NULL,
        code TEXT,                      -- a digest of a finding's line
        setup TEXT,                     -- a digest of the grader's version and settings
        first_seen REAL NOT NULL,
        last_seen REAL NOT NULL,
        times INTEGER NOT NULL,
        transient INTEGER NOT NULL,
        flaky_at REAL,
        PRIMARY KEY (project, key)
    );
    CREATE TABLE moments (              -- where and when a run was
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        project TEXT NOT NULL,
        time REAL NOT NULL,
        inputs TEXT NOT NULL,
        branch TEXT,
        head TEXT,
        moves TEXT,                     -- the length of HEAD's reflog
        tree TEXT,                      -- what committing the graded files would make
        passed BLOB                     -- the tests that passed, kept for recent runs only
    );
    CREATE TABLE events (               -- the latest of each kind on each branch
        project TEXT NOT NULL,
        key TEXT NOT NULL,
        kind TEXT NOT NULL CHECK (kind IN ('failed', 'fixed')),
        branch TEXT NOT NULL,
        moment INTEGER NOT NULL REFERENCES moments,
        blob TEXT,                      -- git's id for the file in which a finding was fixed
        PRIMARY KEY (project, key, kind, branch),
        FOREIGN KEY (project, key) REFERENCES failures ON DELETE CASCADE
    );
    CREATE INDEX events_by_moment ON events (moment)
    """,
    """
    ALTER TABLE moments ADD COLUMN edits BLOB;  -- each changed file's digest, if a check failed
    CREATE TABLE fixes (                -- every recent one, where `events` has only the latest
        project TEXT NOT NULL,
        key TEXT NOT NULL,
        time REAL NOT NULL,
        grader TEXT NOT NULL,
        rule TEXT,
        path TEXT,
        message TEXT NOT NULL,
        failed_head TEXT,               -- as in `moments`, for the run that last failed
        failed_tree TEXT,
        blobs TEXT NOT NULL,            -- JSON: git's id for each file that the fix changed
        PRIMARY KEY (project, key, time)
    );
    INSERT OR IGNORE INTO fixes
        SELECT events.project, key, time, grader, rule, path, message, NULL, NULL,
            CASE WHEN blob IS NULL THEN '{}' ELSE json_object(path, blob) END
        FROM events JOIN failures USING (project, key) JOIN moments ON id = moment
        WHERE kind = 'fixed';
    CREATE TABLE scopes (project TEXT PRIMARY KEY, scope TEXT NOT NULL);
    CREATE TABLE records (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        scope TEXT NOT NULL,
        id TEXT NOT NULL,
        labels TEXT NOT NULL,
        body TEXT NOT NULL,
        recalled REAL NOT NULL,
        UNIQUE (scope, id)
    );
    CREATE TABLE journal (
        scope TEXT NOT NULL,
        position INTEGER NOT NULL,
        entry TEXT NOT NULL,
        PRIMARY KEY (scope, position)
    )
    """,
    """
    ALTER TABLE moments ADD COLUMN lines BLOB;  -- checksums of the changed files' lines
    -- JSON: the fix's new lines
    ALTER TABLE fixes ADD COLUMN wrote TEXT NOT NULL DEFAULT '[]'
    """,
    "CREATE TABLE encryption (key_id TEXT NOT NULL)",  # it has a row if `records` is encrypted
]


class MemoryUnavailableError(StoreError):
    """The database cannot be used just now. Nothing in it has been lost."""


def memory_file(checkout: Checkout) -> Path:
    return checkout.state_folder().resolve() / "memory.sqlite3"


@contextmanager
def opened(file: Path, *, writing: bool, durable: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction, on the latest schema."""
    if writing:
        file.parent.mkdir(parents=True, exist_ok=True)
    patience = _DURABLE_WAIT_SECONDS if writing and durable else _WAIT_SECONDS
    with closing(sqlite3.connect(file, timeout=patience, isolation_level=None)) as database:
        database.row_factory = sqlite3.Row
        database.execute("PRAGMA foreign_keys = ON")
        database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        writing = writing or _version(database, file) < len(_MIGRATIONS)
        database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        _migrate(database, file)
        yield database
        database.commit()


def read_only(file: Path) -> sqlite3.Connection:
    """Connect without creating or migrating the file."""
    return sqlite3.connect(f"{file.as_uri()}?mode=ro", timeout=_WAIT_SECONDS, uri=True)


def has_anything_to_recall(file: Path) -> bool:
    """Whether it holds a record or a fix. It is only read."""
    if not file.exists():
        return False
    query = "SELECT 1 FROM records UNION ALL SELECT 1 FROM fixes"
    try:
        with closing(read_only(file)) as database:
            return _version(database, file) > 1 and bool(database.execute(query).fetchone())
    except sqlite3.Error as error:
        raise MemoryUnavailableError(f"{file} cannot be read: {error}") from error


def is_of_an_earlier_schema(file: Path) -> bool:
    """Whether opening it would migrate it. It is only read."""
    with suppress(sqlite3.Error, MemoryUnavailableError), closing(read_only(file)) as database:
        return _version(database, file) < len(_MIGRATIONS)
    return False


def vacuum(database: sqlite3.Connection) -> None:
    """Commit, and rewrite the file without the pages that deleted rows were on."""
    database.commit()
    database.execute("VACUUM")
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # in case a user has switched WAL on


@contextmanager
def transaction(file: Path) -> Iterator[sqlite3.Connection]:
    """Open a transaction for the gate. A damaged file is set aside, so the gate can go on."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        keep_private(file)  # SQLite gives its journal the same mode
        with opened(file, writing=True) as database:
            yield database
    except (sqlite3.Error, zlib.error) as error:
        if _is_damage(error):
            raise (_kept_for_its_records(file, error) or _set_aside(file, error)) from error
        raise _left_alone(file, error) from error
    except OSError as error:
        raise MemoryUnavailableError(
            f"failure memory cannot be kept in {file}: {error.strerror}"
        ) from error


def copy_memory(source: Checkout, target: Checkout) -> None:
    """Copy failure memory. If it is absent or unreadable, the target starts with none."""
    with (
        suppress(sqlite3.Error),
        closing(read_only(memory_file(source))) as database,
        closing(sqlite3.connect(memory_file(target))) as copy,
    ):
        database.execute("BEGIN")
        database.execute("PRAGMA user_version")  # takes the lock: `backup` would wait for ever
        database.backup(copy)


def trouble_with(file: Path) -> str | None:
    """What would keep a run from using the database. It is only read."""
    try:
        with closing(read_only(file)) as database:
            _version(database, file)
            (answer,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except MemoryUnavailableError as error:
        return str(error)
    except sqlite3.Error as error:
        if not _is_damage(error):
            return str(_left_alone(file, error))
        answer = str(error)
    if answer == "ok":
        return None
    return str(_kept_for_its_records(file, answer) or f"{file} will be set aside: {answer}")


def _version(database: sqlite3.Connection, file: Path) -> int:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(_MIGRATIONS):
        raise MemoryUnavailableError(
            f"{file} is from a later pytest-verel: upgrade, or move it away"
        )
    return int(version)


def _migrate(database: sqlite3.Connection, file: Path) -> None:
    version = _version(database, file)
    if not version and database.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise sqlite3.DatabaseError("it is another program's database")
    for number, script in enumerate(_MIGRATIONS[version:], version + 1):
        for statement in script.split(";"):
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {number}")


_OTHER_SCHEMA = re.compile(r"no such|no column|already exists|duplicate|supplied|unsupported file")


def _is_damage(error: Exception) -> bool:
    """Whether the file is damaged, and not just locked. Python 3.10 gives no error code."""
    if isinstance(error, sqlite3.OperationalError):
        return bool(_OTHER_SCHEMA.search(str(error)))
    return type(error) is sqlite3.DatabaseError or not isinstance(error, sqlite3.Error)


def _left_alone(file: Path, error: Exception) -> MemoryUnavailableError:
    return MemoryUnavailableError(
        f"failure memory cannot be used just now, and is left alone: {file}: {error}"
    )


def _kept_for_its_records(file: Path, error: object) -> MemoryUnavailableError | None:
    """Return an error if the damaged file holds records, which cannot be learned again."""
    with suppress(sqlite3.Error), closing(read_only(file)) as database:
        if database.execute("SELECT 1 FROM records").fetchone():
            return MemoryUnavailableError(
                f"failure memory is damaged ({error}), but {file} holds records too, so it is "
                "left alone. Save them with `verel memory export`, and move it away"
            )
    return None


def _set_aside(file: Path, error: Exception) -> MemoryUnavailableError:
    kept = file.with_name(f"{file.stem}.damaged-{time.time_ns()}{file.suffix}")
    for suffix in ("", "-journal"):
        with suppress(OSError):
            Path(f"{file}{suffix}").rename(f"{kept}{suffix}")
    return MemoryUnavailableError(
        f"failure memory was damaged ({error}), and is set aside as {kept}"
    )
