"""Refuse a project whose Python has syntax that ours cannot read, since graders would skip it."""

import json
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from pytest_verel.errors import SettingsError
from pytest_verel.messages.text import some_of
from pytest_verel.system import process, source
from pytest_verel.system.change import Change
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.interpreters import safe_python
from pytest_verel.system.paths import is_test
from pytest_verel.system.project_interpreter import project_interpreter

_PRINT_THE_VALID = """\
import ast, contextlib, json, sys
for path, text in json.load(sys.stdin):
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        ast.parse(text)
        print(json.dumps(path))
"""


def refuse_newer_syntax(
    checkout: Checkout, change: Change, inputs: Collection[str], environ: Mapping[str, str]
) -> None:
    """Look at what integrity and mutation must read: the tests, and both sides of the change."""
    theirs = project_interpreter(environ)
    if tuple(theirs.version_info[:2]) <= sys.version_info[:2] or not change.size:
        return
    changed = {path for path in (*change.files, *change.others) if path.endswith((".py", ".pyi"))}
    modules = changed.union(path for path in inputs if path.endswith(".py") and is_test(path))
    texts = [(path, source.read_text(checkout.root / path)) for path in modules]
    texts += [(p, source.decode(checkout.content_at(change.since, p) or b"")) for p in changed]
    if not (unread := [(path, text) for path, text in texts if source.parse(text) is None]):
        return
    command = [*safe_python(theirs.executable), "-c", _PRINT_THE_VALID]
    given = json.dumps(unread).encode()
    _, said = process.run_to_the_end(command, cwd=Path("/"), env=environ, given=given)
    if newer := {json.loads(line) for line in said.splitlines() if line.startswith('"')}:
        wanted = "{}.{}".format(*theirs.version_info)
        raise SettingsError(
            f"{some_of(newer, 3)} has syntax of the project's Python {wanted}, which verel's own "
            f"Python {sys.version_info.major}.{sys.version_info.minor} cannot read. Install verel "
            f"again with `--python {wanted}`, which both `uv tool install` and `pipx install` take."
        )
