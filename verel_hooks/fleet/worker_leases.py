"""Heartbeats. DBOS leaves a dead worker's workflows alone until it is told that it is dead.

All times are the database's, so the workers' clocks need not agree.
"""

import psycopg
from dbos import DBOS

from verel_hooks.fleet.messages import VERSION

_TABLE = """
    SELECT pg_advisory_xact_lock(hashtext('verel_workers'));
    CREATE TABLE IF NOT EXISTS verel_workers (id text PRIMARY KEY, until timestamptz NOT NULL)
"""
_RENEW = """INSERT INTO verel_workers VALUES (%s, now() + make_interval(secs => %s))
    ON CONFLICT (id) DO UPDATE SET until = excluded.until"""


class Lease:
    def __init__(self, url: str, worker: str, seconds: float) -> None:
        self._url, self._worker, self.seconds = url, worker, seconds
        self._database = psycopg.connect(url, autocommit=True)
        self._database.execute(_TABLE)

    def renew(self, seconds: float | None = None) -> None:
        if self._database.closed:
            self._database = psycopg.connect(self._url, autocommit=True)
        self._database.execute(_RENEW, [self._worker, self.seconds if seconds is None else seconds])

    def take_over(self) -> list[str]:
        """Put back on their queues the workflows whose workers have no lease. Returns their ids."""
        # First, since a worker has its lease before it has a workflow.
        pending = DBOS.list_workflows(
            status="PENDING", app_version=VERSION, load_input=False, load_output=False
        )
        self._database.execute("DELETE FROM verel_workers WHERE until < now()")
        alive = {name for (name,) in self._database.execute("SELECT id FROM verel_workers")}
        dead = sorted({each.executor_id or "" for each in pending} - alive - {self._worker})
        return [handle.workflow_id for handle in DBOS.recover_workflows(dead)] if dead else []
