"""What passes through DBOS, as JSON. Workers of another `VERSION` never see it."""

from pydantic import BaseModel

from pytest_verel.messages.str_enum import StrEnum
from verel_hooks.fleet.plan import Task

APPLICATION, VERSION = "verel-fleet", "fleet-1"
#: The names of the two workflows.
RUN, JOB = "verel.run", "verel.job"
#: No task's id starts so.
JOIN, LAND, REVERT = "_joined", "_landed", "_reverted"


class Repo(BaseModel):
    #: As the plan spells it.
    name: str
    #: Where work is exchanged: a remote, or else the repository itself.
    url: str
    #: Where it is on the machine that submitted the run, and the project's folder within it.
    root: str
    prefix: str
    start: str
    land: str | None


class RunSpec(BaseModel):
    """A submitted plan, with its repositories, start commits and deadline resolved."""

    run: str
    #: The same for the same plan on the same repositories.
    key: str
    #: The project from which it was submitted.
    home: str
    queue: str
    deadline: float
    attempts: int | None
    stage: str | None
    repos: dict[str, Repo]
    tasks: list[Task]
    #: The plan's file, by which an edited plan finds its last run.
    file: str | None = None
    #: Each follows the tasks that it is built on.
    reused: "dict[str, ReusedTask]" = {}


class Job(BaseModel):
    run: str
    #: A task's id, or one of the three names above.
    name: str
    attempt: int
    repo: Repo
    deadline: float
    stage: str | None
    #: The commits that it starts from, by the tasks that made them.
    heads: dict[str, str]
    #: The plan's other repositories, each with the commits that this job must see of it.
    beside: list[tuple[Repo, dict[str, str]]] = []
    task: Task | None = None
    #: The attempt before, or the job that this one carries on from.
    after: "JobResult | None" = None


class JobOutcome(StrEnum):
    PASSED = "passed"
    #: Another attempt could go better.
    FAILED = "failed"
    #: It could not.
    BLOCKED = "blocked"


class JobResult(BaseModel):
    outcome: JobOutcome
    reason: str = ""
    findings: str = ""
    #: The work, whether or not it passed, and the commit that it was gated against.
    commit: str | None = None
    base: str | None = None
    verdict: str | None = None
    #: The commit whose files are the gate's report and receipt.
    evidence: str | None = None
    #: For a merge conflict.
    conflicts: list[str] = []
    worker: str = ""

    @property
    def passed(self) -> bool:
        return self.outcome is JobOutcome.PASSED


class ReusedTask(BaseModel):
    """A task that has passed, as a later run takes it over."""

    #: The run in which its command ran.
    run: str
    result: JobResult
    #: The dependencies that it was started on.
    built_on: list[str]


def queues_of(name: str) -> tuple[str, str]:
    """Return the names of two queues: one for runs, which only wait, and one for jobs."""
    return f"{name}-runs", f"{name}-jobs"


def branch_of(run: str, name: str) -> str:
    return f"fleet/{run}/{name}"


def of_repo(name: str) -> str:
    """Return " of NAME" for a message, or nothing for the plan's own project."""
    return "" if name == "." else f" of {name}"
