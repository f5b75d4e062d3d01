"""`report.sarif`: SARIF 2.1.0, with the further fields that GitHub's code scanning requires."""

import json
import os
from urllib.parse import quote

from pytest_verel import __version__
from pytest_verel.bus.vocabulary import Status
from pytest_verel.messages.text import clip
from pytest_verel.outputs.findings import Effect, ListedIssue, fallback_path, findings
from pytest_verel.outputs.outcome import Outcome

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
#: GitHub keeps no more.
_MAX_RESULTS = 5000
_LEVELS = {Effect.FAILS: "error", Effect.WARNS: "warning"}


def render(outcome: Outcome) -> bytes:
    listed = findings(outcome)
    shown, fallback = listed[:_MAX_RESULTS], fallback_path(outcome)
    all_ran = all(report.status is not Status.ERRORED for report in outcome.result.reports)
    # One run for all graders: GitHub rejects several with one tool and category.
    # It has no `automationDetails`, which would override the category that an upload names.
    run = {
        "tool": {
            "driver": {
                "name": "pytest-verel",
                "version": __version__,
                "rules": [*map(_rule, {finding.rule: finding for finding in shown}.values())],
            }
        },
        "invocations": [{"executionSuccessful": all_ran}],
        "results": [_result(finding, fallback) for finding in shown],
        "properties": {"verdict": outcome.result.verdict, "leftOut": len(listed) - len(shown)},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}).encode() + b"\n"


def _rule(finding: ListedIssue) -> dict[str, object]:
    kind = finding.issue.kind.value.replace("_", " ")
    about = {"text": clip(f"{finding.rule}: an issue of the kind '{kind}'.", 1000)}
    return {
        "id": finding.rule,
        "shortDescription": {"text": clip(finding.rule, 1000)},
        "fullDescription": about,
        "help": {"text": "Run `pytest --verel` to see it in place, with what to do next."},
    }


def _result(finding: ListedIssue, fallback: str) -> dict[str, object]:
    issue = finding.issue
    line = issue.line or 1
    place = {
        "artifactLocation": {"uri": quote(os.fsencode(issue.path or fallback))},
        "region": {"startLine": line, "endLine": line},
    }
    return {
        "ruleId": finding.rule,
        "level": _LEVELS.get(finding.effect, "note"),
        "message": {"text": _as_text(clip(finding.text, 4000)) or finding.rule},
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"pytest-verel/v1": issue.fingerprint},
        "baselineState": "new" if issue.new else "unchanged",
    }


def _as_text(message: str) -> str:
    """In a SARIF message, `[words](target)` is a link."""
    return message.replace("](", "\\](")
