"""The `perf` grader."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.optional_graders import PERF
from pytest_verel.bus.unverified import unverified
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolError, ToolTimeoutError
from pytest_verel.execution.ignored_files import Use
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.execution.redirection import redirected
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.perf.metrics import measure
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import count, last_lines, some_of

_REPEATS = 3


@dataclass
class _Budget:
    metric: str
    kind: str
    limit: float
    values: list[float] = field(default_factory=list)
    on_base: list[float] = field(default_factory=list)

    @property
    def is_ratio(self) -> bool:
        return self.kind.endswith("ratio")

    @property
    def is_met(self) -> bool:
        if self.is_ratio and not self.on_base:
            return True
        bound = self.limit * (self._best(self.on_base) if self.is_ratio else 1)
        return self._best([bound, self._best(self.values)]) == self._best(self.values)

    def __str__(self) -> str:
        value, word = f"{self._best(self.values):.4g}", "least" if "min" in self.kind else "most"
        if self.is_ratio:
            base = f"{self._best(self.on_base):.4g}"
            return f"{value} against the base's {base}, and at {word} {self.limit:g} times that"
        return f"{value}, and the budget is at {word} {self.limit:g}"

    def worst(self, values: list[float]) -> float:
        """Return the worst of the values that one run gives under one name."""
        return min(values) if "min" in self.kind else max(values)

    def _best(self, values: list[float]) -> float:
        """Return the best value, since noise only makes things slower."""
        return max(values) if "min" in self.kind else min(values)


def scan(workspace: Workspace) -> Scan:
    budgets = [*_budgets(workspace.table.get("budgets", {}))]
    if not budgets:
        raise ToolError("it has no budgets: declare them in [tool.verel.perf.budgets]")
    base, unmet = _BaseMetrics(workspace), budgets
    for _ in range(workspace.table.get("repeats", _REPEATS)):
        _measure(workspace, unmet)
        base.measure([budget for budget in unmet if budget.is_ratio])
        if not (unmet := [budget for budget in unmet if not budget.is_met]):
            break
    uncompared = [budget for budget in budgets if budget.is_ratio and not budget.on_base]
    issues = [*map(_missed, unmet)]
    issues += (unverified("no-base", f"{b.metric} has no ratio", base.error) for b in uncompared)
    met = [budget for budget in budgets if budget not in (*unmet, *uncompared)]
    return Scan(
        issues,
        (),
        (),
        Suite(tool=PERF, arguments=[f"{b.metric} {b.kind}={b.limit}" for b in budgets]),
        [f"{budget.metric} is {budget}" for budget in met],
        f"{len(met)} of {count(len(budgets), 'budget')} met",
    )


def _budgets(table: Mapping[str, Any]) -> Iterator[_Budget]:
    for metric, given in table.items():
        limits = given if isinstance(given, dict) else {"max": given}
        yield from (_Budget(metric, kind, limit) for kind, limit in limits.items())


def _measure(workspace: Workspace, budgets: list[_Budget]) -> None:
    metrics = measure(workspace, wanted := {budget.metric for budget in budgets})
    if missing := wanted - metrics.keys():
        known = some_of(metrics, 10) or "none"
        raise ToolError(f"{some_of(missing)} has a budget, but was not measured. There is: {known}")
    for budget in budgets:
        budget.values.append(budget.worst(metrics[budget.metric]))


def _missed(budget: _Budget) -> Issue:
    return Issue(
        kind=IssueKind.OVER_BUDGET,
        rule=budget.kind,
        message=f"{budget.metric} misses its budget",
        detail=f"the best of {count(len(budget.values), 'run')} is {budget}",
    )


class _BaseMetrics:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.error = "the base does not measure it"

    def measure(self, budgets: list[_Budget]) -> None:
        try:
            metrics = measure(self._copy, {b.metric for b in budgets}) if budgets else {}
        except ToolTimeoutError:
            raise
        except ToolError as error:
            metrics, self.error = {}, f"the base cannot be measured: {last_lines(str(error), 2)}"
        for budget in (budget for budget in budgets if budget.metric in metrics):
            budget.on_base.append(budget.worst(metrics[budget.metric]))

    @cached_property
    def _copy(self) -> Workspace:
        workspace, checkout = self._workspace, self._workspace.checkout
        if not workspace.since:
            raise ToolError("there is no commit to compare with")
        copy = ProjectCopy.of_commit(
            checkout, workspace.since, workspace.scratch / "base", Use.COMMANDS
        )
        base = workspace.in_copy(copy.root, copy.files, workspace.scratch / "home")
        moves = {str(checkout.root): str(copy.root)}
        return replace(base, environ=redirected(moves, workspace.environ, copy.home))
