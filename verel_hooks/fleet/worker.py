"""The worker process, which takes workflows from DBOS. DBOS allows one instance per process.

A job's fencing token is made of its attempt, and of how often DBOS has handed that out. DBOS
refuses the result of a worker that has lost the workflow, and `push_fencing.py` refuses its push.
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import psycopg
from dbos import DBOS, DBOSPortableJSONSerializer

from pytest_verel.errors import StoreError
from pytest_verel.memory.stores.protocol import public
from pytest_verel.messages.text import escape_controls
from verel_hooks.fleet import messages, run_job
from verel_hooks.fleet.database import VARIABLE, Database
from verel_hooks.fleet.messages import Job, JobOutcome, JobResult, RunSpec
from verel_hooks.fleet.push_fencing import StaleError
from verel_hooks.fleet.run_workflow import Json, RunWorkflow
from verel_hooks.fleet.worker_leases import Lease
from verel_hooks.project.locate import project_at

_MAX_TAKEOVERS, _TOKENS_PER_ATTEMPT = 50, 100
_POLL_SECONDS, _OWNER_SECONDS, _WINDING_DOWN_SECONDS = 0.1, 1, 20


@dataclass(frozen=True)
class WorkerOptions:
    database: str
    queue: str
    name: str
    jobs: int
    checkouts: Sequence[str]
    #: None where no other worker could take over.
    lease: float | None = None


class Worker:
    def __init__(self, options: WorkerOptions, say: Callable[[str], None]) -> None:
        self._options, self._say = options, say
        self._checkouts = [project_at(Path(folder)) for folder in options.checkouts]
        self._stopping = threading.Event()
        self._busy: set[int] = set()

    def serve(self) -> NoReturn:
        options, lease = self._options, None
        os.environ.pop(VARIABLE, None)  # a task has no business with it
        Database(options.database).migrate()
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, lambda *_: self._stopping.set())
        if options.lease:
            try:
                (lease := Lease(options.database, options.name, options.lease)).renew()
            except psycopg.Error as error:
                raise StoreError(f"{public(options.database)} cannot be used: {error}") from error
        self._launch()
        self._say(f"worker {options.name} is ready")
        while not self._stopping.wait(lease.seconds / 5 if lease else 60):
            if lease:
                self._beat(lease)
        self._wind_down(lease)

    def _launch(self) -> None:
        options = self._options
        DBOS(
            config={
                "name": messages.APPLICATION,
                "application_version": messages.VERSION,
                "executor_id": options.name,
                "system_database_url": options.database,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "CRITICAL",
                # Or a worker that is paused in a transaction would keep its locks.
                "sys_db_idle_transaction_timeout_sec": options.lease or 60,
            }
        )

        @DBOS.step(name="perform")
        def step(given: Json) -> Json:
            return self._perform(given)

        @DBOS.workflow(name=messages.JOB, max_recovery_attempts=_MAX_TAKEOVERS)
        def job(given: Json) -> Json:
            return step(given)

        @DBOS.workflow(name=messages.RUN, max_recovery_attempts=None)
        def run(given: Json) -> Json:
            return RunWorkflow(RunSpec.model_validate(given), job, _POLL_SECONDS).run()

        runs, work = messages.queues_of(options.queue)
        DBOS.listen_queues([runs, work])
        DBOS.launch()
        DBOS.register_queue(runs, polling_interval_sec=5 * _POLL_SECONDS)
        DBOS.register_queue(
            work, worker_concurrency=options.jobs, polling_interval_sec=_POLL_SECONDS
        )

    def _perform(self, given: Json) -> Json:
        job, workflow = Job.model_validate(given), DBOS.workflow_id or ""
        self._busy.add(threading.get_ident())
        try:
            turn = self._turn(workflow)
            self._say(f"{workflow}: started")
            token = job.attempt * _TOKENS_PER_ATTEMPT + turn
            result = run_job.perform(job, token, self._checkouts, self._checker(workflow, turn))
            self._turn(workflow)
        except StaleError as error:
            result = JobResult(outcome=JobOutcome.FAILED, reason=f"its result is refused: {error}")
        finally:
            self._busy.discard(threading.get_ident())
        if self._stopping.is_set():
            threading.Event().wait()  # unrecorded, so that it is taken up again
        self._say(f"{workflow}: {result.reason or result.outcome}")
        return result.model_copy(update={"worker": self._options.name}).model_dump(mode="json")

    def _turn(self, workflow: str) -> int:
        """Return how often the job was handed out. Raise if it is no longer ours."""
        status = DBOS.get_workflow_status(workflow)
        if status is None or (status.status, status.executor_id) != ("PENDING", self._options.name):
            raise StaleError("the job was taken over, or cancelled")
        return status.recovery_attempts or 0

    def _checker(self, workflow: str, turn: int) -> Callable[[], None]:
        checked = time.monotonic()

        def check() -> None:
            nonlocal checked
            if self._stopping.is_set():
                raise StaleError("this worker is stopping")
            if time.monotonic() > checked + _OWNER_SECONDS:
                if self._turn(workflow) != turn:
                    raise StaleError("the job was taken over")
                checked = time.monotonic()

        return check

    def _beat(self, lease: Lease) -> None:
        try:
            lease.renew()
            for workflow in lease.take_over():
                self._say(f"{workflow}: taken from a worker whose lease ran out")
        except Exception as error:  # the database may be back by the next beat
            self._say(f"no heartbeat: {' '.join(str(error).split())}")

    def _wind_down(self, lease: Lease | None) -> NoReturn:
        deadline = time.monotonic() + _WINDING_DOWN_SECONDS
        while self._busy and time.monotonic() < deadline:
            time.sleep(0.05)
        if lease:
            with suppress(psycopg.Error):
                lease.renew(0)  # so that another takes over at once
        sys.stdout.flush()
        os._exit(0)  # DBOS's threads would wait for their workflows to end


if __name__ == "__main__":
    given = WorkerOptions(**json.loads(sys.argv[1]))
    Worker(given, lambda line: print(escape_controls(line))).serve()
