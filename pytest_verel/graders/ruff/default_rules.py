"""Let a rule that the project never chose only warn. ruff's defaults have grown to hundreds."""

import re
import sys
from collections.abc import Callable, Sequence

from pytest_verel.bus.models import Issue, Suite
from pytest_verel.bus.vocabulary import Severity
from pytest_verel.graders.project_tool import chosen_tools_of
from pytest_verel.graders.tool_call import Call
from pytest_verel.system.source import read_text

#: All but pyflakes, bugbear, pylint's errors, and files that cannot be parsed. Star imports, a call
#: as a default and a `raise` with no cause are how Django and FastAPI are written.
_STYLE = re.compile(r"(?!(F|B|PLE)\d|E9)[A-Z]+\d+|F40[35]|B008|B904")
_OLD_DEFAULTS = ("E4", "E7", "E9", "F")


def softened(issues: Sequence[Issue], call: Call, suite: Suite) -> list[Issue]:
    is_unchosen, warning = _test_for(call, suite), {"severity": Severity.WARNING}
    return [issue.model_copy(update=warning) if is_unchosen(issue) else issue for issue in issues]


def _test_for(call: Call, suite: Suite) -> Callable[[Issue], bool]:
    texts = {path: read_text(call.workspace.root / path) for path in suite.files}
    settings = [text for p, text in texts.items() if p.endswith("ruff.toml") or "tool.ruff" in text]
    if _stands_in_for_an_older_one(call):
        named = re.findall(r"\b[A-Z]+\d*\b", " ".join([*settings, *call.invocation.arguments]))
        prefixes = {*_OLD_DEFAULTS, *named}
        return lambda issue: not ("ALL" in prefixes or _is_selected(issue.rule or "", prefixes))
    if call.invocation.sources:
        return lambda issue: False
    if settings:  # any choose the default rules, unless they are there for the formatter
        usage = chosen_tools_of(call.workspace).usage
        if usage["ruff"].settings or not usage["ruff-format"].places:
            return lambda issue: False
    return _is_no_likely_fault


def _stands_in_for_an_older_one(call: Call) -> bool:
    hook = call.invocation.hook
    pinned = re.match(r"v?(\d+)\.(\d+)", hook.rev) if hook else None
    return bool(pinned and not call.installation.is_older_than(int(pinned[1]), int(pinned[2]) + 1))


def _is_selected(rule: str, prefixes: set[str]) -> bool:
    if not (code := re.fullmatch(r"(PL|[A-Z]+)([A-Z]?)\d+", rule)):  # a syntax error
        return True
    return any(rule[:end] in prefixes for end in range(len(code[1]), len(rule) + 1))


def _is_no_likely_fault(issue: Issue) -> bool:
    if issue.rule == "F401":  # frameworks generate such imports, and have us import for effect
        return re.split(r"\W", issue.message.lstrip("`"))[0] not in sys.stdlib_module_names
    return bool(_STYLE.fullmatch(issue.rule or ""))
