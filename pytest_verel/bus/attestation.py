"""What a run receipt must say for its report to be believed."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.bus.fingerprints import assign
from pytest_verel.bus.models import Report, RunReceipt
from pytest_verel.messages.text import some_of

# What version 1 of a run receipt covers. It is fixed, so that the models can gain fields.
_SUITE = {"tool", "version", "arguments", "files"}
_ISSUE = {
    *("kind", "rule", "severity", "confidence", "message", "detail"),
    *("path", "line", "locator", "source", "fingerprint", "new"),
}
_RESULT: Any = dict.fromkeys(["status", "verdict", "summary", "notes"], True) | {
    "issues": {"__all__": _ISSUE}
}


def bindings(report: Report) -> dict[str, str]:
    """The fields of a run receipt that follow from the report alone."""
    result = assign(report).model_dump(include=_RESULT)
    return {
        "name": report.name,
        "grader": report.grader.value,
        "suite_sha": digest(report.suite.model_dump(include=_SUITE)),
        "result_digest": digest(result),
        "coverage": digest({"scanned": report.scanned, "excluded": report.excluded}),
    }


@dataclass(frozen=True)
class ExpectedReceipts:
    """What the gate knows for itself, and checks each required report's receipt against."""

    #: Says why a receipt's signature is not good enough, or None if it is.
    distrust: Callable[[RunReceipt], str | None]
    inputs_digest: str | None = None
    changed_files: Collection[str] = ()
    #: The `suite_sha` that a grader must have run, by its name.
    suites: Mapping[str, str] = field(default_factory=dict)

    def problem(self, report: Report) -> str | None:
        """Return why this report's receipt is not acceptable, or None."""
        receipt = report.run_receipt
        if receipt is None:
            return "its report has no run receipt"
        if reason := self.distrust(receipt):
            return f"its run receipt is refused: {reason}"
        for name, value in bindings(report).items():
            if getattr(receipt, name) != value:
                return f"its report is not the one that was signed ({name} differs)"
        if receipt.suite_sha != self.suites.get(report.name, receipt.suite_sha):
            return "it ran another suite than the one asked for"
        if self.inputs_digest not in (None, receipt.inputs_digest):
            return "it graded other bytes than these"
        if missed := set(self.changed_files).difference(report.scanned, report.excluded):
            return f"it did not scan {some_of(missed)}, which changed"
        return None
