"""Read and validate a plan file. A wrong plan is refused before anything runs."""

import re
from collections import Counter
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pytest_verel.bus.policy import parse_stage
from pytest_verel.errors import SettingsError
from pytest_verel.messages.text import unknown
from pytest_verel.system import text_files, toml_files

_ID = re.compile(r"[A-Za-z0-9][\w-]{0,63}(\.(?!lock$)[\w-]{1,32}){0,3}", re.ASCII)
_Text = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]
_Seconds = Annotated[float, Field(gt=0, le=1e8)]
_EXPECTED = {
    "run": "a command, as a string or a list",
    "barrier": '"all", "optional" or a number from 1',
    "land": "a branch, or a table of branches by repository",
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Task(_Table):
    id: str
    run: _Text | Annotated[list[Annotated[str, Field(pattern=r"^[^\x00]*$")]], Field(min_length=1)]
    deps: list[str] = []
    repo: _Text | None = None
    retries: int = Field(0, ge=0, le=100)
    barrier: Literal["all", "optional"] | Annotated[int, Field(ge=1)] = "all"
    timeout: _Seconds = 3600
    must_change: bool = False


class Budget(_Table):
    seconds: _Seconds = 86_400
    attempts: int | None = Field(default=None, ge=1)


class Plan(_Table):
    version: Literal[1] = 1
    stage: _Text | None = None
    base: _Text | None = None
    remote: _Text | None = None
    land: _Text | dict[str, _Text] | None = None
    budget: Budget = Budget()
    task: list[Task] = []


def read_plan(file: Path) -> Plan:
    document = toml_files.parse(file, text_files.read(file).encode())
    try:
        return checked_plan(document)
    except SettingsError as error:
        raise SettingsError(f"{file}: {error}") from None


def checked_plan(document: Mapping[str, Any]) -> Plan:
    """Validate a plan, and sort its tasks so that each follows its dependencies."""
    try:
        plan = Plan.model_validate(document)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the first says more.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise SettingsError(_explained(first)) from None
    if not plan.task:
        raise SettingsError("it has no [[task]]")
    if plan.stage:
        parse_stage(plan.stage)
    if plan.base and plan.land:
        raise SettingsError("work starts from the branch that it lands on, so leave `base` out")
    tasks = {task.id: task for task in plan.task}
    # Branches are files, and some file systems ignore case.
    ((name, times),) = Counter(task.id.lower() for task in plan.task).most_common(1)
    if times > 1:
        raise SettingsError(f"two tasks have the id {name!r}")
    for task in plan.task:
        _check(task, tasks)
    try:
        order = [*TopologicalSorter({task.id: task.deps for task in plan.task}).static_order()]
    except CycleError as error:
        raise SettingsError(f"there is a cycle: {' -> '.join(error.args[1])}") from None
    return plan.model_copy(update={"task": [tasks[name] for name in order]})


def _check(task: Task, tasks: Mapping[str, Task]) -> None:
    if not _ID.fullmatch(task.id):
        raise SettingsError(f"the id {task.id!r:.80} names a branch: use letters, digits, - and _")
    if absent := [name for name in task.deps if name not in tasks]:
        raise SettingsError(f"task {task.id!r} has the {unknown('dependency', absent[0], tasks)}")
    if len({*task.deps}) < len(task.deps):
        raise SettingsError(f"task {task.id!r} names a dependency twice")
    if isinstance(task.barrier, int) and task.barrier > len(task.deps):
        raise SettingsError(f"task {task.id!r} waits for {task.barrier} of {len(task.deps)} deps")


def _explained(problem: Mapping[str, Any]) -> str:
    table: type[_Table]
    match problem["loc"]:
        case ("task", int(number), *keys):
            where, table = f"task {number + 1}", Task
        case ("budget", *keys) if keys:
            where, table = "[budget]", Budget
        case keys:
            where, table = "the plan", Plan
    key = str(next(iter(keys), "task"))
    if problem["type"] == "extra_forbidden":
        return f"{where} has the {unknown('key', key, table.model_fields)}"
    if problem["type"] == "missing":
        return f"{where} needs `{key}`"
    if key in _EXPECTED:
        return f"in {where}, `{key}` must be {_EXPECTED[key]}"
    return f"in {where}, `{key}` is wrong: {problem['msg']}"
