"""What a project asks of the gate."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from pytest_verel.bus.integrity_types import INTEGRITY, IntegritySettings
from pytest_verel.bus.mutation_types import MUTATION, MUTMUT, MutationSettings
from pytest_verel.bus.vocabulary import Stage
from pytest_verel.errors import SettingsError
from pytest_verel.messages.text import unknown


class Role(Enum):
    """A grader's part in a run, the strictest first."""

    REQUIRED = "require"
    ADVISORY = "advisory"
    SKIPPED = "skip"


class Policy:
    """The policy of one run, as `pytest_verel_configure` receives it.

    Where two calls name the same grader, the later one wins.
    """

    # Slots, so that assigning to a misspelt attribute is an error.
    __slots__ = ("_roles", "_stage", "_tables", "affected", "all", "base", "strict", "timeout")

    def __init__(self) -> None:
        #: What the change is measured against. None lets the gate work it out.
        self.base: str | None = None
        #: Whether `warn` fails.
        self.strict = False
        #: Whether old debt gates too.
        self.all = False
        #: Whether only the tests that changes can affect run. Only the settings can turn it on.
        self.affected = False
        #: The seconds that a grader may take.
        self.timeout: float = 600
        self._stage = Stage.INNER_LOOP
        self._tables: dict[str, dict[str, Any]] = {}
        self._roles: list[tuple[str, Role]] = []

    @property
    def stage(self) -> str:
        """`inner-loop`, `pre-commit`, `pre-merge` or `post-merge`."""
        return self._stage.value

    @stage.setter
    def stage(self, name: str) -> None:
        self._stage = parse_stage(name)

    def require(self, *graders: str) -> None:
        """Run these graders, whatever the stage, and let them fail the gate."""
        self._roles += [(grader, Role.REQUIRED) for grader in graders]

    def advisory(self, *graders: str) -> None:
        """Run these graders, and cap what they find at `warn`."""
        self._roles += [(grader, Role.ADVISORY) for grader in graders]

    def skip(self, *graders: str) -> None:
        """Leave these graders out. The run is still complete, and the receipt says so."""
        self._roles += [(grader, Role.SKIPPED) for grader in graders]


def parse_stage(name: str) -> Stage:
    try:
        return Stage(name.strip().lower().replace("_", "-"))
    except ValueError:
        raise SettingsError(unknown("stage", name, (stage.value for stage in Stage))) from None


@dataclass(frozen=True)
class Origin:
    """Where a policy was read, if not in the working tree."""

    ref: str
    commit: str


@dataclass(frozen=True)
class Approval:
    """What lets a change's own waivers and looser settings count."""

    #: A person's `flag`, or the `merge` that put the change on the accepted branch.
    how: str
    #: The account that started the job, if CI names one.
    by: str | None


@dataclass(frozen=True)
class ResolvedPolicy:
    """A policy once it is settled: what a verdict is reached under, and a receipt records."""

    stage: Stage
    roles: Mapping[str, Role]
    strict: bool
    debt_gates: bool
    #: The SHA-256 of each file that had a say.
    configuration: Mapping[str, str] = field(default_factory=dict)
    #: The ref that was asked for as the base, if any was.
    base: str | None = None
    origin: Origin | None = None
    approval: Approval | None = None
    #: Each table in `[tool.verel]` that belongs to a grader or to the sandbox, by its name.
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def mutation(self) -> MutationSettings:
        return MutationSettings(**self.tables.get(MUTATION, {}))

    @property
    def integrity(self) -> IntegritySettings:
        return IntegritySettings(**self.tables.get(INTEGRITY, {}))

    def named(self, role: Role) -> list[str]:
        return [name for name, given in self.roles.items() if given is role]

    def tightened(self, other: "ResolvedPolicy") -> "ResolvedPolicy":
        """Return this policy, made as strict as the other wherever that is stricter."""
        roles = dict(self.roles)
        for name, role in other.roles.items():
            roles[name] = min(role, roles.get(name, role), key=list(Role).index)
        if MUTATION not in self.roles and self.roles.get(MUTMUT) is Role.REQUIRED:
            roles.pop(MUTATION, None)
        strict, debt_gates = self.strict or other.strict, self.debt_gates or other.debt_gates
        approval = other.approval and self.approval
        return replace(self, roles=roles, strict=strict, debt_gates=debt_gates, approval=approval)
