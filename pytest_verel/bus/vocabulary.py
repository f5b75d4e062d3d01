"""The closed sets of words that reports are written in.

Values are stored in reports and receipts: add to them, and never rename one.
"""

from collections.abc import Iterable
from enum import Enum

REPORT_SCHEMA = "verel-report/1"
#: Goes up whenever `IssueKind` gains a member.
TAXONOMY_VERSION = 3


class Verdict(str, Enum):
    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"


class Severity(str, Enum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"
    CRITICAL = "critical"

    @property
    def verdict(self) -> Verdict:
        """What an issue of this severity does to the gate."""
        if self is Severity.INFO:
            return Verdict.PASS
        return Verdict.WARN if self is Severity.WARNING else Verdict.FAIL


class Confidence(str, Enum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Status(str, Enum):
    RAN = "ran"
    ERRORED = "errored"
    SKIPPED = "skipped"


class GraderKind(str, Enum):
    TEST = "test"
    LINT = "lint"
    TYPECHECK = "typecheck"
    SECURITY = "security"
    MUTATION = "mutation"
    INTEGRITY = "integrity"
    PERF = "perf"
    CONTRACT = "contract"
    IAC = "iac"
    DOM = "dom"
    VISION = "vision"
    LLM_JUDGE = "llm_judge"
    ACOUSTIC = "acoustic"
    AUDIO_LLM = "audio_llm"
    OTHER = "other"


class IssueKind(str, Enum):
    TEST_FAILURE = "test_failure"
    TEST_ERROR = "test_error"
    COLLECTION_ERROR = "collection_error"
    FLAKY_TEST = "flaky_test"
    MISSING_EVIDENCE = "missing_evidence"
    SYNTAX_ERROR = "syntax_error"
    LINT = "lint"
    TYPE_ERROR = "type_error"
    SECURITY = "security"
    SURVIVING_MUTANT = "surviving_mutant"
    UNTESTED_CODE = "untested_code"
    HIDDEN_FAILURE = "hidden_failure"
    BEHAVIOUR_CHANGE = "behaviour_change"
    API_CHANGE = "api_change"
    SUPPRESSION = "suppression"
    WEAKENED_TESTS = "weakened_tests"
    TAILORED_CODE = "tailored_code"
    INTENT_MISMATCH = "intent_mismatch"
    BROKEN_INVARIANT = "broken_invariant"
    BROKEN_CONTRACT = "broken_contract"
    UNVERIFIED = "unverified"
    OPINION = "opinion"
    SMELL = "smell"
    OVER_BUDGET = "over_budget"
    DESTRUCTION = "destruction"
    VISUAL = "visual"
    CONFIGURATION = "configuration"
    TOOL_ERROR = "tool_error"
    INPUTS_CHANGED = "inputs_changed"
    REGRESSION = "regression"
    WAIVER = "waiver"
    OTHER = "other"


class Action(str, Enum):
    """What to do about an issue."""

    FIX = "fix"
    RETRY = "retry"
    REGEN_LOCKFILE = "regen-lockfile"
    QUARANTINE = "quarantine"


class Stage(str, Enum):
    INNER_LOOP = "inner-loop"
    PRE_COMMIT = "pre-commit"
    PRE_MERGE = "pre-merge"
    POST_MERGE = "post-merge"

    def covers(self, other: "Stage") -> bool:
        """Whether passing this stage proves all that passing `other` would."""
        if Stage.POST_MERGE in (self, other):  # it is not ordered with the other stages
            return self is other
        return BEFORE_MERGE.index(self) >= BEFORE_MERGE.index(other)


BEFORE_MERGE = (Stage.INNER_LOOP, Stage.PRE_COMMIT, Stage.PRE_MERGE)

#: Their findings are gone once the change is merged.
ABOUT_THE_CHANGE = frozenset({GraderKind.MUTATION, GraderKind.INTEGRITY})

#: A model's opinions. They can warn, and never fail.
ADVISORY_GRADERS = frozenset(
    {GraderKind.VISION, GraderKind.LLM_JUDGE, GraderKind.ACOUSTIC, GraderKind.AUDIO_LLM}
)

#: Every other kind is precise, even one that this version does not know: a gate receipt
#: that lists it must carry its signed run receipt.
IMPRECISE_GRADERS = ADVISORY_GRADERS | {GraderKind.PERF, GraderKind.CONTRACT, GraderKind.OTHER}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index, default=Verdict.PASS)
