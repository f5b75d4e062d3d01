"""What travels on the bus: a grader's report, its issues, and the receipt that vouches for it."""

import re

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator
from typing_extensions import Self

from pytest_verel.bus.rewrites import Rewrite
from pytest_verel.bus.vocabulary import (
    Action,
    Confidence,
    GraderKind,
    IssueKind,
    Severity,
    Status,
    Verdict,
)
from pytest_verel.messages.test_run import TestOutcome

_PATH_AND_LINE = re.compile(r"(?P<path>.+?):(?P<line>[1-9]\d*)(:\d+)?")


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Box(_Model):
    """A place in a screenshot."""

    #: Its SHA-256.
    screenshot: str
    #: In pixels: x, y, width and height. None for what has no one place.
    area: tuple[int, int, int, int] | None = None


class Lesson(_Model):
    """What memory recalls about a failure. It informs a reader, and has no say in the verdict."""

    text: str
    #: The commits of which one fixed it last time, or else the id of a verified rule.
    commits: list[str] = []
    rule: str | None = None


class Issue(_Model):
    """One thing that a grader found."""

    kind: IssueKind = IssueKind.OTHER
    #: The tool's own name for the check, such as `F401`.
    rule: str | None = None
    severity: Severity = Severity.ERROR
    confidence: Confidence = Confidence.HIGH
    message: str
    #: Further lines for a reader: a hint, a diff, a tool's last words.
    detail: str | None = None
    #: Relative to the repository root, with forward slashes.
    path: str | None = None
    line: int | None = None
    #: A place in the grader's own terms, such as a test's id. `path:line` fills in those two.
    locator: str | None = None
    source: GraderKind | None = None
    fingerprint: str = ""
    #: False for debt: a finding that the base already had.
    new: bool = True
    action: Action = Action.FIX
    box: Box | None = None
    lessons: list[Lesson] = []
    #: For a test that now expects something else. `detail` says the same as text.
    rewrite: Rewrite | None = None

    @model_validator(mode="after")
    def _read_locator(self) -> Self:
        place = _PATH_AND_LINE.fullmatch(self.locator or "")
        if place and self.path is None and "::" not in place["path"]:
            self.path, self.line = place["path"], int(place["line"])
        return self


class Suite(_Model):
    """What a grader ran. Another tool, version, argument or setting makes another suite."""

    tool: str = ""
    version: str = ""
    arguments: list[str] = []
    #: The SHA-256 of each configuration or test file, by path.
    files: dict[str, str] = {}


class RunReceipt(BaseModel):
    """A signature that binds one report to its suite, its inputs, its result and its files."""

    # The signature covers every field, those of later versions included.
    model_config = ConfigDict(extra="allow")

    version: int = 1
    name: str
    grader: str
    suite_sha: str
    inputs_digest: str
    result_digest: str
    coverage: str
    alg: str
    key_id: str
    signature: str


class Report(_Model):
    """All that one grader has to say about one run."""

    #: Tells graders of one kind apart. Defaults to the kind.
    name: str = ""
    grader: GraderKind = GraderKind.OTHER
    status: Status = Status.RAN
    verdict: Verdict
    summary: str = ""
    elapsed_ms: int = 0
    issues: list[Issue] = []
    #: Whatever must not stay silent but is no issue, such as a cache hit.
    notes: list[str] = []
    suite: Suite = Field(default_factory=Suite)
    #: The files that the grader really read.
    scanned: list[str] = []
    #: The changed files that lie outside its configured scope.
    excluded: list[str] = []
    run_receipt: RunReceipt | None = None
    #: The SHA-256 of each, by what it shows.
    screenshots: dict[str, str] = {}
    #: The PNGs themselves, by their SHA-256.
    _pictures: dict[str, bytes] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _name_after_kind(self) -> Self:
        self.name = self.name or self.grader.value
        return self


#: Who made an adjustment, when it was no hook.
CEILING, WAIVED = "advisory-ceiling", "waiver"


class Adjustment(_Model):
    """A severity that was changed after its grader had spoken."""

    fingerprint: str
    before: Severity = Field(alias="from")
    after: Severity = Field(alias="to")
    by: str
    reason: str

    @property
    def lowers(self) -> bool:
        return list(Severity).index(self.after) < list(Severity).index(self.before)


class Shortfall(_Model):
    """One way in which a run proves less than the policy asks."""

    #: A grader that is thereby excused, or one of the three words below.
    about: str
    text: str


#: Tests were left out, which other shards can make up for; they did not run; anything else.
SELECTION, UNFINISHED, CIRCUMSTANCES = "(selection)", "(unfinished)", "(circumstances)"


class Tally(_Model):
    """What became of each collected test, by its id from the repository's root."""

    outcomes: dict[str, TestOutcome] = {}
    #: Those that did not run, and whose outcomes come from an earlier run.
    reused: list[str] = []
    #: In a full run, the failures that selection would have passed over.
    missed: list[str] = []
    deselected: int = 0
    #: The tests that are marked `verel_fact`, by the digest of each fact.
    facts: dict[str, list[str]] = {}

    def number(self, *outcomes: TestOutcome) -> int:
        return sum(outcome in outcomes for outcome in self.outcomes.values())

    @property
    def has_evidence(self) -> bool:
        return bool(self.number(TestOutcome.PASSED, TestOutcome.FAILED))

    @property
    def just_run(self) -> "Tally":
        reused = set(self.reused)
        if not reused:
            return self
        return Tally(outcomes={t: seen for t, seen in self.outcomes.items() if t not in reused})

    @property
    def unfinished(self) -> list[str]:
        return [name for name, outcome in self.outcomes.items() if outcome is TestOutcome.NOT_RUN]

    def describe(self) -> list[str]:
        ran = self.just_run
        numbers = [(ran.number(outcome), outcome.value) for outcome in TestOutcome]
        numbers += [(len(self.reused), "reused"), (self.deselected, "deselected")]
        return [f"{number} {word}" for number, word in numbers if number]
