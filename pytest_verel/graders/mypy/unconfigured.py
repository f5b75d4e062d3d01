"""What mypy may fail in a project that has neither settings nor a command for it."""

import ast
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import Severity
from pytest_verel.graders.file_facts import FileFacts
from pytest_verel.graders.grader import Scan
from pytest_verel.system import source
from pytest_verel.system.paths import is_test

UNASKED_SETTINGS = Path(__file__).with_suffix(".ini")
#: An attribute on a function, as in Django's admin, and a class that a call returns, as from
#: `get_user_model()` or `declarative_base()`, or that an object holds, as in `db.Model`.
_DYNAMIC = re.compile(
    r'"(Callable\[|def ).*" has no attribute|Variable ".*" is not valid as a type'
    r"|Invalid base class|\S+\? has no attribute"
    r'|Name "\w+\.[\w.]+" is not defined'
)
#: These can come of nothing but a type that mypy guessed from a first value.
_ABOUT_VARIABLES = (
    *("assignment", "method-assign", "no-redef", "has-type", "misc", "index", "operator"),
    *("attr-defined", "union-attr", "dict-item", "list-item"),
)
#: These fail when the code runs, however loose its annotations are.
_CERTAIN = ("syntax", "name-defined", "used-before-def", "call-arg")


def softened(scan: Scan, root: Path, facts: FileFacts) -> Scan:
    """Let only warn what shows no more than that the code was not written for mypy."""

    def is_typed(path: str) -> bool:
        return facts.about(path, "is typed", partial(_is_typed, root / path))

    doubtful = [issue for issue in scan.issues if not _is_certain(issue)]
    for issue in doubtful:
        is_guess = issue.rule in _ABOUT_VARIABLES and issue.path and not is_typed(issue.path)
        # A test has just run, and may pass a wrong type on purpose.
        if is_guess or is_test(issue.path or "") or _DYNAMIC.match(issue.message):
            issue.severity = Severity.WARNING
    return replace(scan, default_style_rules={issue.rule for issue in doubtful})


def _is_certain(issue: Issue) -> bool:
    is_named_so = issue.rule in _CERTAIN or issue.message.startswith("Module")
    return is_named_so and not _DYNAMIC.match(issue.message)


def _is_typed(file: Path) -> bool:
    nodes = ast.walk(source.parse(source.read_text(file)) or ast.Module([], []))
    return any(getattr(node, part, None) for node in nodes for part in ("annotation", "returns"))
