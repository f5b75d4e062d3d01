"""What the gate asks of the child, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass

RESULTS = "results.jsonl"
#: The kinds of finding. `BROKEN` is a fault of the project's code, which `FAILED` need not be.
DRIFT, HEADS, BRANCH, BROKEN = "missing-migration", "two-heads", "new-branch", "broken-migrations"
CRASH = "failing-revision"
FAILED, NEEDS_POSTGRES, DONE = "failed", "needs-postgres", "done"


@dataclass(frozen=True)
class Target:
    """One Django site or Alembic environment. Paths are from the repository's root."""

    #: `django`, `alembic` or `flask`.
    kind: str
    #: Its `manage.py` or `env.py`. Empty for a Django app that has only its tests' settings.
    entry: str
    #: The folder that its commands are run in.
    folder: str
    ini: str | None = None
    section: str = "alembic"
    toml: str | None = None
    #: The files that may hold the Flask application.
    applications: Sequence[str] = ()


@dataclass(frozen=True)
class Server:
    """A PostgreSQL on which the child may create a database."""

    #: A name, or the folder of a Unix socket.
    host: str
    port: int
    #: The database to be connected to meanwhile.
    database: str
    #: None for the one that the project logs in as.
    user: str | None = None


@dataclass(frozen=True)
class Request:
    target: Target
    root: str
    import_roots: Sequence[str]
    server: Server | None = None
    #: Whether to compare only the names of tables and columns, which needs no database.
    names_only: bool = False


@dataclass(frozen=True)
class Finding:
    kind: str
    #: The same words for the same fault, in any version of the project.
    subject: str = ""
    #: The operation that is missing, or the names of the heads.
    code: str = ""
    file: str | None = None
    #: The label of its Django app.
    app: str = ""
