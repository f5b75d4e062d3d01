"""Annotations and the step summary, in GitHub Actions."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_verel.bus.models import Issue, Report
from pytest_verel.bus.rewrites import Rewrite, about_rewrites
from pytest_verel.messages.text import clip, count, escape_controls
from pytest_verel.outputs import advice
from pytest_verel.outputs.findings import Effect, ListedIssue, findings, rewrites
from pytest_verel.outputs.outcome import Outcome

#: GitHub shows no more of one level from a step.
_MAX_ANNOTATIONS = 10
#: With every cell clipped, this stays far below the 1 MiB at which GitHub drops a summary.
_MAX_ROWS = 100
#: How much of it the rewritten expectations may take, in characters.
_MAX_REWRITES = 150_000
#: All that Markdown, HTML, a table or an automatic link could act on.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_MARKS = {"pass": "✅", "warn": "⚠️", "fail": "❌", "errored": "❌", "skipped": "⏭️"}


def is_running(environ: Mapping[str, str]) -> bool:
    return environ.get("GITHUB_ACTIONS") == "true"


def annotations(outcome: Outcome) -> Iterator[str]:
    listed, left_out = findings(outcome), 0
    for effect in (Effect.FAILS, Effect.WARNS):
        alike = [finding for finding in listed if finding.effect is effect]
        yield from map(_annotation, alike[:_MAX_ANNOTATIONS])
        left_out += len(alike[_MAX_ANNOTATIONS:])
    if left_out:
        yield f"::notice title=verel::{count(left_out, 'more finding')}: see the job's summary"


def add_step_summary(
    outcome: Outcome, notes: Sequence[str], environ: Mapping[str, str]
) -> list[str]:
    """Append the job's summary. Return a note if that failed."""
    try:
        _append(_summary(outcome, notes), environ)
    except OSError as error:
        return [f"the step summary could not be written: {error}"]
    return []


def withdraw_step_summary(why: str, environ: Mapping[str, str]) -> None:
    _append([f"## {_MARKS['fail']} verel: {why}, so the verdict above is withdrawn"], environ)


def _append(lines: Iterable[str], environ: Mapping[str, str]) -> None:
    if file := environ.get("GITHUB_STEP_SUMMARY"):
        with Path(file).open("a", encoding="utf-8") as summary:
            summary.write("\n".join(["", *lines, ""]))


def _annotation(finding: ListedIssue) -> str:
    issue = finding.issue
    properties = {"file": issue.path, "line": issue.line, "title": finding.rule}
    listed = ",".join(
        f"{name}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    return f"::{finding.effect.value} {listed}::{_escape(clip(finding.text, 2000))}"


def _escape(text: str) -> str:
    return escape_controls(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _summary(outcome: Outcome, notes: Sequence[str]) -> Iterator[str]:
    result = outcome.result
    yield f"## {_MARKS[result.verdict.value]} verel: {advice.headline(outcome)}\n"
    yield f"{_text(advice.about_the_change(outcome))}\n"
    yield from _rewrites(rewrites(outcome))
    yield from _table(["Grader", "Result", "Time", "Summary"], map(_grader_row, result.reports))
    counted = [finding for finding in findings(outcome) if finding.effect.counts]
    if counted:
        yield from _table(["", "Where", "Finding", "Rule"], map(_row, counted[:_MAX_ROWS]))
    if proofs := outcome.graded.evidence[:_MAX_ROWS]:
        yield f"{advice.about_the_evidence(outcome)}.\n"
        rows = ([_text(proof.test), _text(proof.failure)] for proof in proofs)
        yield from _table(["Test", "On the base"], rows)
    lines = [*advice.debt(outcome), *advice.notes(outcome), *notes][:_MAX_ROWS]
    if rest := len(counted[_MAX_ROWS:]):
        lines.insert(0, f"{count(rest, 'more finding')} in report.html")
    yield from (f"- {_text(line)}" for line in lines)


def _rewrites(found: Sequence[tuple[Issue, Rewrite]]) -> Iterator[str]:
    if found:
        yield f"### {about_rewrites(len(found))}\n"
    size = 0
    for number, (issue, rewrite) in enumerate(found):
        section = "\n".join(_rewrite(issue, rewrite))
        if (size := size + len(section)) > _MAX_REWRITES and number:
            yield f"{count(len(found) - number, 'more test')} in report.html.\n"
            return
        yield section


def _rewrite(issue: Issue, rewrite: Rewrite) -> Iterator[str]:
    yield f"**{_text(rewrite.test.partition('::')[2])}** in {_text(advice.place(issue))}\n"
    rows = ([*map(_text, [each.subject, each.old, each.new])] for each in rewrite.values)
    yield from _table(["Value", "Old", "New"], rows)
    if rewrite.left_out:
        yield f"and {count(rewrite.left_out, 'more value')}\n"
    for cause in rewrite.causes:
        yield f"{_text(cause.heading)}\n"
        if cause.diff:  # each line starts with a sign, so none can end the block
            yield "\n".join(["```diff", *map(escape_controls, cause.diff), "```\n"])


def _grader_row(report: Report) -> list[str]:
    word = advice.result_word(report)
    result = f"{_MARKS[word]} {word}"
    return [_text(report.name), result, advice.time(report), _text(report.summary)]


def _row(finding: ListedIssue) -> list[str]:
    mark = _MARKS["fail" if finding.effect is Effect.FAILS else "warn"]
    return [mark, *map(_text, [advice.place(finding.issue), finding.issue.message, finding.rule])]


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for cells in [heads, ["---"] * len(heads), *rows]:
        yield f"| {' | '.join(cells)} |"
    yield ""


def _text(text: str) -> str:
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", escape_controls(clip(text, 400)))
