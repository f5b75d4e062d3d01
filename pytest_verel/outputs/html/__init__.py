"""`report.html`: one page that needs nothing from anywhere else."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template

from pytest_verel import __version__
from pytest_verel.bus.digests import sha256
from pytest_verel.bus.models import Report
from pytest_verel.bus.policy import Role
from pytest_verel.messages.text import count
from pytest_verel.outputs import advice
from pytest_verel.outputs.findings import Effect, ListedIssue, findings
from pytest_verel.outputs.html import rewrites
from pytest_verel.outputs.html.excerpts import Excerpts, text
from pytest_verel.outputs.html.screenshots import Screenshots
from pytest_verel.outputs.outcome import Outcome
from pytest_verel.receipts.keyring import Identity

_MAX_FINDINGS = 1000
_LABELS = {
    Effect.FAILS: "Errors",
    Effect.WARNS: "Warnings",
    Effect.MINOR: "Minor",
    Effect.DEBT: "Debt",
}


def render(outcome: Outcome, identity: Identity) -> bytes:
    listed = findings(outcome)
    shown, excerpts = listed[:_MAX_FINDINGS], Excerpts(outcome, listed)
    style, script = _asset("style.css"), _asset("filters.js")
    screenshots = Screenshots(outcome)
    left_out = len(listed) - len(shown)
    page = Template(_asset("page.html")).substitute(
        style=style,
        script=script,
        # A second line of defence: the browser runs this script and no other, and loads nothing.
        policy=f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {_digest(script)}",
        project=text(outcome.graded.checkout.folder.name),
        verdict=outcome.result.verdict.value,
        headline=advice.headline(outcome),
        change=text(advice.about_the_change(outcome), 1000),
        reasons="".join(f"<li>{text(reason, 600)}</li>" for reason in outcome.result.reasons),
        rewrites=rewrites.section(outcome),
        graders="".join(_grader(report, listed) for report in outcome.result.reports),
        filters="".join(_filters(listed)),
        findings="".join(_finding(finding, excerpts, screenshots) for finding in shown),
        left_out=f"{count(left_out, 'more finding')} in report.json." if left_out else "",
        evidence=_evidence(outcome),
        screenshots=screenshots.gallery(listed),
        facts="".join(
            f"<dt>{k}</dt><dd>{text(v, 1000)}</dd>" for k, v in _facts(outcome, identity)
        ),
    )
    return page.encode("utf-8")


def _grader(report: Report, listed: Sequence[ListedIssue]) -> str:
    effects = Counter(finding.effect for finding in listed if finding.grader == report.name)
    tally = "".join(
        f'<span class="tag {effect.value}">{_how_many(number, effect)}</span>'
        for effect, number in effects.items()
    )
    word = advice.result_word(report)
    return (
        f'<button class="grader {word}" data-grader="{text(report.name)}" aria-pressed="false">'
        f'<span class="name">{text(report.name)}</span><span class="word">{word}</span>'
        f'<span class="summary">{text(report.summary)}</span>'
        f'<span class="tally">{tally}</span><span class="time">{advice.time(report)}</span>'
        "</button>"
    )


def _how_many(number: int, effect: Effect) -> str:
    return count(number, effect.value) if effect.counts else f"{number} {effect.value}"


def _filters(listed: Sequence[ListedIssue]) -> Iterator[str]:
    for effect, number in Counter(finding.effect for finding in listed).items():
        checked = " checked" if effect.counts else ""
        yield (
            f'<label class="{effect.value}"><input type="checkbox" value="{effect.value}"{checked}>'
            f"{_LABELS[effect]} <b>{number}</b></label>"
        )


def _finding(finding: ListedIssue, excerpts: Excerpts, screenshots: Screenshots) -> str:
    issue, effect = finding.issue, finding.effect.value
    shown_above = len(issue.rewrite.lines()) if issue.rewrite else 0
    detail = "\n".join((issue.detail or "").split("\n")[shown_above:])
    lines = excerpts.around(issue.path or "", issue.line or 0, colour=finding.effect.counts)
    code = "".join(
        f'<div{_marked(number == issue.line)} data-line="{number}">{line}</div>'
        for number, line in lines
    )
    return (
        f'<article class="finding {effect}" data-effect="{effect}" '
        f'data-grader="{text(finding.grader)}"{"" if finding.effect.counts else " hidden"}>'
        f'<header><span class="tag {effect}">{effect}</span>'
        f'<span class="place">{text(advice.place(issue))}</span>'
        f'<span class="rule">{text(finding.rule)}</span></header>'
        f"<p>{text(advice.brief(issue), 2000)}</p>"
        + (f'<pre class="detail">{text(detail, 4000)}</pre>' if detail else "")
        + "".join(f"<p><b>Memory:</b> {text(each.text, 600)}</p>" for each in issue.lessons)
        + (f'<div class="code">{code}</div>' if code else "")
        + screenshots.close_up(finding)
        + "</article>"
    )


def _evidence(outcome: Outcome) -> str:
    rows = "".join(
        f'<li><span class="place">{text(proof.test, 300)}</span> {text(proof.failure, 300)}</li>'
        for proof in outcome.graded.evidence[:_MAX_FINDINGS]
    )
    title = f'<span class="tag">evidence</span> {advice.about_the_evidence(outcome)}'
    return rows and f'<section id="evidence" class="pass">{title}<ul>{rows}</ul></section>'


def _marked(is_the_line: bool) -> str:
    return ' class="here"' if is_the_line else ""


def _facts(outcome: Outcome, identity: Identity) -> Iterator[tuple[str, str]]:
    graded = outcome.graded
    yield from (("Next", step) for step in advice.next_steps(outcome))
    yield from (("Note", note) for note in advice.notes(outcome))
    yield "Files", f"{count(len(graded.files), 'input')}, sha256 {sha256(outcome.manifest)}"
    for role in Role:
        if names := graded.terms.named(role):
            yield role.name.title(), ", ".join(names)
    suites = (report.suite for report in outcome.result.reports if report.suite.version)
    yield (
        "Tools",
        ", ".join([f"pytest-verel {__version__}", *(f"{s.tool} {s.version}" for s in suites)]),
    )
    if graded.confinement:
        yield "Confinement", ", ".join(graded.confinement)
    yield "Signer", f"{identity.signer.key_id} ({identity.origin} key, {graded.isolation.value})"
    yield "Started", graded.started.strftime("%Y-%m-%d %H:%M UTC")


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _digest(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
