"""The rewritten expectations, which stand at the top of the page."""

from pytest_verel.bus.models import Issue
from pytest_verel.bus.rewrites import Cause, Rewrite, about_rewrites
from pytest_verel.messages.text import count
from pytest_verel.outputs import advice
from pytest_verel.outputs.findings import rewrites
from pytest_verel.outputs.html.excerpts import text
from pytest_verel.outputs.outcome import Outcome


def section(outcome: Outcome) -> str:
    found = rewrites(outcome)
    cards = "".join(_card(issue, rewrite) for issue, rewrite in found)
    return (
        cards and f'<section id="rewrites"><h2>{about_rewrites(len(found))}</h2>{cards}</section>'
    )


def _card(issue: Issue, rewrite: Rewrite) -> str:
    rows = "".join(
        f'<tr><td>{text(value.subject)}</td><td class="old">{text(value.old)}</td>'
        f'<td class="new">{text(value.new)}</td></tr>'
        for value in rewrite.values
    )
    return (
        '<article class="rewrite"><header>'
        f'<span class="place">{text(rewrite.test.partition("::")[2])}</span>'
        f'<span class="rule">{text(advice.place(issue))}</span></header>'
        f"<table><tr><th>Value</th><th>Old</th><th>New</th></tr>{rows}</table>"
        + (f"<p>and {count(rewrite.left_out, 'more value')}</p>" if rewrite.left_out else "")
        + "".join(map(_cause, rewrite.causes))
        + "</article>"
    )


def _cause(cause: Cause) -> str:
    lines = "".join(
        f'<span class="{"old" if line.startswith("-") else "new"}">{text(line)}</span>'
        for line in cause.diff
    )
    return f"<p>{text(cause.heading)}</p>" + (lines and f'<pre class="detail">{lines}</pre>')
