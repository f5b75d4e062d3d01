"""`gl-code-quality.json`. It lists debt too, since GitLab compares with the target branch."""

import json

from pytest_verel.bus.vocabulary import Severity
from pytest_verel.messages.text import clip
from pytest_verel.outputs.findings import Effect, ListedIssue, fallback_path, findings
from pytest_verel.outputs.outcome import Outcome


def render(outcome: Outcome) -> bytes:
    fallback = fallback_path(outcome)
    entries = [
        {
            "description": clip(finding.issue.message, 1000),
            "check_name": finding.rule,
            "fingerprint": finding.issue.fingerprint,
            "severity": _severity(finding),
            "location": {
                "path": finding.issue.path or fallback,
                "lines": {"begin": finding.issue.line or 1},
            },
        }
        for finding in findings(outcome)
    ]
    return json.dumps(entries).encode() + b"\n"


def _severity(finding: ListedIssue) -> str:
    if finding.effect is Effect.FAILS:
        return "critical" if finding.issue.severity is Severity.CRITICAL else "major"
    return "minor" if finding.effect is Effect.WARNS else "info"
