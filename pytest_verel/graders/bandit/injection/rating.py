"""Rate bandit's findings by what goes into the query or command, and add those that it missed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import Confidence, IssueKind, Severity
from pytest_verel.graders.bandit.injection.module_flow import ModuleFlow
from pytest_verel.graders.bandit.injection.sinks import MAY_RUN_TEXT, Language, Use
from pytest_verel.messages.text import some_of
from pytest_verel.system import source

#: bandit's checks. What it missed is reported under the first, so that its settings apply.
_RULES: dict[Language, Sequence[str]] = {
    "SQL": ("B608", "B610", "B611"),
    "shell": ("B602", "B601", "B604", "B605"),
}

#: Whether a comment on one of these lines, or a setting, silences a rule.
IsSilenced = Callable[[Sequence[str], set[int]], bool]


@dataclass
class _Injection:
    language: Language
    #: Where the value first becomes part of the text.
    line: int
    #: Each line on its way to being run.
    lines: set[int]
    sources: set[str]


def rated(
    path: str, text: str, issues: Sequence[Issue], is_silenced: IsSilenced, *, is_test: bool
) -> list[Issue]:
    """Messages stay as bandit wrote them, since a waiver's fingerprint depends on them."""
    if not (flow := _flow_of(text)):
        return [*issues]

    sources, missed = defaultdict[int, set[str]](set), []
    for injection in [] if is_test else _injections(flow):
        rules = _RULES[injection.language]
        own = [at for at, i in enumerate(issues) if i.rule in rules and i.line in injection.lines]
        for position in own:
            sources[position] |= injection.sources
        if not (own or is_silenced(rules, injection.lines)):
            message = f"Possible {injection.language} injection"
            issue = Issue(
                kind=IssueKind.SECURITY,
                rule=rules[0],
                message=message,
                path=path,
                line=injection.line,
            )
            missed.append(_blocking(issue, injection.sources))
    return [
        _blocking(issue, sources[at]) if at in sources else _eased(issue, flow)
        for at, issue in enumerate(issues)
    ] + missed


def _flow_of(text: str) -> ModuleFlow | None:
    module = source.parse(text) if MAY_RUN_TEXT.search(text) else None
    try:
        return ModuleFlow(module) if module else None
    except RecursionError:  # such as a sum of a thousand terms, which keeps bandit's rating
        return None


def _injections(flow: ModuleFlow) -> list[_Injection]:
    """What a function does by itself comes first, so that a new caller changes no old finding."""
    found = _by_place(flow.uses_in_calls) | _by_place(flow.uses)
    return [found[place] for place in sorted(found)]


def _by_place(uses: Sequence[Use]) -> dict[tuple[int, Language], _Injection]:
    found: dict[tuple[int, Language], _Injection] = {}
    for use in uses:
        for trace in use.dangers:
            line = (trace.first or use.lines).start
            new = _Injection(use.language, line, set(), set())
            injection = found.setdefault((line, use.language), new)
            injection.lines.update(trace.lines, use.lines)
            injection.sources.add(trace.source)
    return found


def _blocking(issue: Issue, sources: set[str]) -> Issue:
    names = some_of((f"`{name}`" for name in sources), 20)
    detail = f"from outside the function: {names}. Pass it as a parameter, and not in the text"
    certain = {"severity": Severity.ERROR, "confidence": Confidence.HIGH, "detail": detail}
    return issue.model_copy(update=certain)


def _eased(issue: Issue, flow: ModuleFlow) -> Issue:
    """Make a warning of an error about text that is certainly harmless."""
    for language, rules in _RULES.items():
        if issue.rule in rules and issue.severity is Severity.ERROR:
            verdicts = [*_are_harmless(flow, language, issue)]
            if verdicts and all(verdicts):
                return issue.model_copy(update={"severity": Severity.WARNING})
    return issue


def _are_harmless(flow: ModuleFlow, language: Language, issue: Issue) -> Iterator[bool]:
    texts = [Use(language, *text) for text in flow.texts if issue.rule == "B608"]
    for use in texts or flow.uses:
        if use.language == language and issue.line in use.lines:
            is_quoted = language == "shell" and all(t.is_shell_quoted for t in use.value.traces)
            yield not use.value.is_doubtful and (is_quoted or not use.value.traces)
