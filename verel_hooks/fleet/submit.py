"""Submit a plan, or find its unfinished run, and watch until it ends."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

from dbos import DBOSClient, WorkflowHandle

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import some_of
from pytest_verel.receipts.names import RECEIPT
from pytest_verel.system.files import PRIVATE, locked, write_atomically
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.interpreters import safe_python
from pytest_verel.system.logs import kept_log
from pytest_verel.system.process import Child, describe_exit, last_words
from verel_hooks.fleet import resolve_plan, worker
from verel_hooks.fleet.clone import Clone
from verel_hooks.fleet.database import Database
from verel_hooks.fleet.messages import JOIN, RUN, VERSION, RunSpec, queues_of
from verel_hooks.fleet.plan import Plan
from verel_hooks.fleet.reuse_tasks import TaskReuse
from verel_hooks.fleet.status import MOST_RUNS, OPEN, RunStatus, runs
from verel_hooks.project.results import FleetResult

Say = Callable[[str], None]
_POLL_SECONDS, _LONELY_SECONDS, _GRACE_SECONDS = 0.25, 5, 60
#: After so many, a revert is left to go on when the plan is run again.
_WATCHED_REVERTS = 3


def run(
    plan: Plan, file: Path, home: Checkout, database: Database, jobs: int, again: bool, say: Say
) -> FleetResult:
    wanted, clones = resolve_plan.resolve(plan, file, home, shared=database.is_shared)
    for clone in clones.values():
        if clone.git.ask("status", "--porcelain", "-uno"):
            say(f"uncommitted changes in {clone.git.root} are left out")
    with ExitStack() as stack:
        folder = home.state_folder() / f"fleet/plans/{wanted.key[:16]}"
        folder.mkdir(parents=True, exist_ok=True)
        if not (database.is_shared or stack.enter_context(locked(folder, wait=False))):
            raise VerelError("this plan is running already: see `verel fleet status`")
        client = stack.enter_context(database.client())
        if not (spec := _earlier(client, wanted, clones, again, say)):
            wanted = wanted if again else _with_reuse(client, wanted, clones, say)
            spec = _submit(client, wanted, clones, say)
        run_status = RunStatus(client, spec)
        if not run_status.has_ended:
            with _own_worker(database, spec, clones, jobs, folder / "worker.log") as check:
                _watch(run_status, check, say, is_shared=database.is_shared)
        return with_receipts(run_status.data(), clones)


def with_receipts(data: FleetResult, clones: dict[str, Clone]) -> FleetResult:
    """Write out the report and the receipt of each task, from the commits that hold them."""
    joined = [(repo["joined"], repo["repo"], JOIN) for repo in data["repos"]]
    for entry, repo, name in [*((t, t["repo"], t["id"]) for t in data["tasks"]), *joined]:
        if not (entry["evidence"] and (clone := clones.get(repo or ""))):
            continue
        clone.fetch(entry["evidence"])
        folder = clone.project.state_folder() / "fleet" / data["run"] / name
        folder.mkdir(parents=True, exist_ok=True)
        files = [file for file in clone.git.tree(entry["evidence"]) if "/" not in file.path]
        for file, content in zip(files, clone.git.blobs([f.object_id for f in files]), strict=True):
            write_atomically(folder / file.path, content, mode=PRIVATE)
            entry["receipt"] = str(folder / RECEIPT)
    return data


def _earlier(
    client: DBOSClient, wanted: RunSpec, clones: dict[str, Clone], again: bool, say: Say
) -> RunSpec | None:
    """Find a run of this plan that is unfinished, or that passed and whose result holds."""
    same = (found for found in runs(client, limit=MOST_RUNS) if found[0].key == wanted.key)
    spec, status = next(same, (None, None))
    if not (spec and status):
        return None
    if status.status in OPEN:
        hint = f". To run every task anew, first run `verel fleet cancel {spec.run}`"
        say(f"resuming {spec.run}{hint if again else ''}")
        return spec
    if again or not (status.status == "SUCCESS" and status.output and status.output["passed"]):
        return None
    if not TaskReuse(wanted, RunStatus(client, spec), clones).still_holds():
        return None
    say(f"{spec.run} has done this plan already. --again runs it anew")
    return spec


def _with_reuse(client: DBOSClient, wanted: RunSpec, clones: dict[str, Clone], say: Say) -> RunSpec:
    """Take over what passed in the last run of this plan, which may have been edited since."""
    for last, status in runs(client, limit=MOST_RUNS):
        if last.key == wanted.key or (last.home, last.file) == (wanted.home, wanted.file):
            if status.status in OPEN:
                say(f"{last.run} is unfinished: end it with `verel fleet cancel {last.run}`")
            if reused := TaskReuse(wanted, RunStatus(client, last), clones).reusable():
                say(f"reusing {some_of([*reused])} from {last.run}. --again runs every task anew")
            return wanted.model_copy(update={"reused": reused})
    return wanted


def _submit(client: DBOSClient, spec: RunSpec, clones: dict[str, Clone], say: Say) -> RunSpec:
    resolve_plan.publish_starts(spec, clones)
    handle: WorkflowHandle[object] = client.enqueue(
        {
            "workflow_name": RUN,
            "workflow_id": spec.run,
            "queue_name": queues_of(spec.queue)[0],
            "app_version": VERSION,
            "deduplication_id": spec.key,  # two machines may submit it at once
            "duplication_policy": "return-existing",
        },
        spec.model_dump(mode="json"),
    )
    say(f"started {handle.workflow_id}")
    return runs(client, workflow_ids=[handle.workflow_id])[0][0]


@contextmanager
def _own_worker(
    database: Database, spec: RunSpec, clones: dict[str, Clone], jobs: int, log: Path
) -> Iterator[Callable[[], None]]:
    """Start a worker, on SQLite only. It has the run's name, so it resumes the run's jobs."""
    if database.is_shared:
        yield lambda: None
        return
    checkouts = [str(clone.project.folder) for clone in clones.values()]
    options = worker.WorkerOptions(database.url, spec.queue, spec.run, jobs, checkouts)
    command = [*safe_python(), "-m", worker.__name__, json.dumps(asdict(options))]
    with (
        kept_log(log) as output,
        Child(
            command, cwd=Path(checkouts[0]), env=os.environ, stdout=output, stderr=output
        ) as child,
    ):

        def check() -> None:
            if (status := child.wait(0)) is not None:
                ending = f"the worker {describe_exit(status)}. Run the plan again to resume it"
                raise VerelError(f"{ending}\n{last_words(log, 3)}")

        try:
            yield check
        finally:
            child.interrupt()
            child.wait(_GRACE_SECONDS)


def _watch(run_status: RunStatus, check: Callable[[], None], say: Say, *, is_shared: bool) -> None:
    warn_at: float | None = time.monotonic() + _LONELY_SECONDS
    failed_reverts = 0
    while not run_status.has_ended:
        time.sleep(_POLL_SECONDS)
        check()
        for attempt in run_status.refresh():
            say(str(attempt))
            failed_reverts += attempt.needs_retry
            if failed_reverts == _WATCHED_REVERTS:
                raise VerelError(
                    f"{attempt.repo} IS NOT REVERTED yet. Run the plan again to go on trying, or "
                    "give it up with `verel fleet cancel`"
                )
        attempts = run_status.attempts.values()
        is_idle = is_shared and all(each.state != "running" for each in attempts)
        if is_idle and warn_at and time.monotonic() > warn_at:
            warn_at = None
            say("waiting for a free `verel fleet worker`")
        if is_idle and time.time() > run_status.spec.deadline + _GRACE_SECONDS:
            raise VerelError("the budget of time is spent, and no worker has taken the run up")
