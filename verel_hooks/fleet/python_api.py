"""The `Fleet` object of the API. `verel fleet` calls it."""

import os
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_verel.errors import VerelError
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.llm import Chat, chosen_chat
from verel_hooks.fleet.clone import Clone
from verel_hooks.fleet.draft_plan import DEFAULT_AGENT, draft
from verel_hooks.fleet.plan import read_plan
from verel_hooks.project.locate import project_at
from verel_hooks.project.results import FleetPlanResult, FleetResult, returning_results

if TYPE_CHECKING:
    from verel_hooks.fleet.database import Database

_as_result = returning_results("fleet")


class Fleet:
    """Get one from `verel_hooks.api.fleet`. Each method returns plain data, with an `error`."""

    def __init__(self, repo: Path, database: str | None) -> None:
        self._repo, self._url = repo.absolute(), database

    @_as_result
    def run(
        self,
        plan: str | os.PathLike[str],
        *,
        jobs: int | None = None,
        again: bool = False,
        progress: Callable[[str], None] = lambda line: None,
    ) -> FleetResult:
        """Run a plan to its end, or resume its unfinished run."""
        file = Path(plan).absolute()
        read, (home, database) = read_plan(file), open_database(self._repo, self._url)
        if jobs is not None and (jobs < 1 or database.is_shared):
            raise VerelError("jobs must be 1 or more, and on Postgres each worker is one")
        from verel_hooks.fleet import submit

        jobs = jobs or min(os.cpu_count() or 1, 4)
        return submit.run(read, file, home, database, jobs, again, progress)

    @_as_result
    def status(self, run: str | None = None) -> FleetResult:
        """Return the status of a run: by default this project's latest."""
        return self._status(run, cancel=False)

    @_as_result
    def cancel(self, run: str | None = None) -> FleetResult:
        """End an unfinished run, and its tasks. What has passed keeps its branch."""
        return self._status(run, cancel=True)

    @_as_result
    def plan(
        self, goal: str, *, agent_cmd: str = DEFAULT_AGENT, chat: Chat | None = None
    ) -> FleetPlanResult:
        """Have a model draft a plan, as TOML. Nothing is run."""
        project = project_at(self._repo)
        return {"plan": draft(goal, agent_cmd, project, chosen_chat(chat, os.environ))}

    def _status(self, name: str | None, *, cancel: bool) -> FleetResult:
        home, database = open_database(self._repo, self._url)
        from verel_hooks.fleet.status import MOST_RUNS, RunStatus, runs
        from verel_hooks.fleet.submit import with_receipts

        if not (database.is_shared or (home.state_folder() / "fleet/runs.sqlite3").exists()):
            raise VerelError(f"no plan has been run in {home.folder}")
        with database.client() as client:
            found = runs(client, workflow_ids=[name] if name else None, limit=MOST_RUNS)
            # A shared database has other projects' runs too.
            spec = next((each for each, _ in found if name or each.home == str(home.folder)), None)
            if spec is None:
                which = f"named {name!r}" if name else "from this project"
                raise VerelError(f"there is no run {which}")
            run_status = RunStatus(client, spec)
            if cancel:
                run_status.cancel()
        here = [repo for repo in spec.repos.values() if Path(repo.root).is_dir()]
        with suppress(VerelError):  # the state is worth having where the remote cannot be reached
            clones = {repo.name: Clone.of(repo, [project_at(Path(repo.root))]) for repo in here}
            return with_receipts(run_status.data(), clones)
        return run_status.data()


def open_database(repo: Path, url: str | None) -> tuple[Checkout, "Database"]:
    if not find_spec("dbos"):
        raise VerelError("the fleet needs an extra: install pytest-verel[fleet]")
    from verel_hooks.fleet.database import VARIABLE, Database

    home = project_at(repo)
    return home, Database.of(home, url or os.environ.get(VARIABLE, "").strip())
