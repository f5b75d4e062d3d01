"""SARIF 2.1."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.errors import ToolError
from pytest_verel.graders.tool import Locate, from_json
from pytest_verel.messages.text import clip

_LEVELS = {"error": Severity.ERROR, "warning": Severity.WARNING}
_Object = Mapping[str, Any]


def read(text: str, locate: Locate) -> list[Issue]:
    runs = (from_json(dict[str, Any], text) or {}).get("runs")
    try:
        if not runs:
            raise LookupError("runs")
        return [issue for run in runs for issue in _issues(run, locate)]
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ToolError(f"its output is no whole SARIF ({type(error).__name__}: {error})") from None


def _issues(run: _Object, locate: Locate) -> Iterator[Issue]:
    if any(each.get("executionSuccessful") is False for each in run.get("invocations", ())):
        raise ToolError("its SARIF says that it did not succeed")
    rules = run["tool"]["driver"].get("rules") or []
    for result in run["results"]:  # which is null or absent if nothing was looked at
        statuses = (each.get("status", "accepted") for each in result.get("suppressions") or ())
        if result.get("kind", "fail") != "fail" or "accepted" in statuses:
            continue
        if result.get("baselineState") == "absent":
            continue
        rule = _rule_of(result, rules)
        level = result.get("level") or rule.get("defaultConfiguration", {}).get("level", "warning")
        headline, _, rest = _message(result["message"], rule).strip().partition("\n")
        path, line = _place(result, run, locate)
        yield Issue(
            kind=IssueKind.LINT,
            rule=result.get("ruleId") or rule.get("id"),
            severity=_LEVELS.get(level, Severity.INFO),
            message=clip(headline),
            detail=clip(rest.strip(), 2000) or None,
            path=path,
            line=line,
        )


def _rule_of(result: _Object, rules: list[_Object]) -> _Object:
    named = [rule for rule in rules if rule.get("id") == result.get("ruleId")]
    index = result.get("ruleIndex", -1)
    return named[0] if named else rules[index] if 0 <= index < len(rules) else {}


def _message(message: _Object, rule: _Object) -> str:
    text: str = message.get("text") or rule["messageStrings"][message["id"]]["text"]
    for number, argument in enumerate(message.get("arguments", ())):
        text = text.replace(f"{{{number}}}", argument)
    return text


def _place(result: _Object, run: _Object, locate: Locate) -> tuple[str | None, int | None]:
    physical = (result.get("locations") or [{}])[0].get("physicalLocation", {})
    artifact = physical.get("artifactLocation", {})
    if "uri" not in artifact and "index" in artifact:
        artifact = run["artifacts"][artifact["index"]]["location"]
    base = run.get("originalUriBaseIds", {}).get(artifact.get("uriBaseId"), {}).get("uri", "")
    uri = urlsplit(urljoin(base, artifact.get("uri", "")))
    path = locate(unquote(uri.path)) if artifact.get("uri") and uri.scheme in ("", "file") else None
    return path, (path and physical.get("region", {}).get("startLine")) or None
