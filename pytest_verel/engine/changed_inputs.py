"""Detect inputs that changed during the run. A verdict is about the files as they were before."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.bus import reporting
from pytest_verel.bus.models import CIRCUMSTANCES, Issue, Report, Shortfall
from pytest_verel.bus.vocabulary import Action, IssueKind
from pytest_verel.engine.plan import INPUTS
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.messages.text import some_of
from pytest_verel.receipts.manifest import differences
from pytest_verel.system.files import REDIRECTIONS, identity, redirections
from pytest_verel.system.inputs import Checkout, Snapshot
from pytest_verel.system.paths import is_source, lies_in, relative

_OUTPUT_OPTIONS = ("log_file", "debug", "htmlpath", "report_log", "json_report_file")


@dataclass(frozen=True)
class ChangedInputs:
    #: The failure, if an input changed or a source file appeared.
    reports: list[Report]
    #: A source file that was written to, and ended as it began, proves less.
    shortfalls: list[Shortfall]
    #: Other files that appeared. They are the run's outputs.
    appeared: set[str]


def find_changed_inputs(checkout: Checkout, before: Snapshot) -> ChangedInputs:
    after = checkout.snapshot(before)
    moved = differences(before.digests, after.digests)
    # The shell makes the file of `| tee log.txt` before we start, but empty.
    filled = {path for path in moved["changed"] if not before.files[path].size}
    if filled and checkout.repository:
        filled -= set(checkout.repository.tracked())
    appeared = {path for path in filled.union(moved["added"]) if not is_source(path)}
    issues = [
        Issue(
            kind=IssueKind.INPUTS_CHANGED,
            rule=how,
            message=f"this file was {how} during the run, so the verdict is not about it",
            path=path,
            action=Action.RETRY,
        )
        for how, paths in moved.items()
        for path in paths
        if path not in appeared
    ]
    rewritten = [
        path
        for path, state in before.files.items()
        if is_source(path) and (now := after.files.get(path))
        if now.sha256 == state.sha256 and now.modified_ns != state.modified_ns
    ]
    summary = f"changed during the run: {some_of(issue.path or '' for issue in issues)}"
    report = reporting.ran(INPUTS, summary, issues)
    undone = f"{some_of(rewritten)} was written to during the run, and then put back"
    shortfall = Shortfall(about=CIRCUMSTANCES, text=undone)
    return ChangedInputs([report] if issues else [], [shortfall] if rewritten else [], appeared)


def junit_file(session: PytestSession) -> Path | None:
    chosen = session.options.get("xmlpath")
    return session.here / Path(os.path.expandvars(chosen)).expanduser() if chosen else None


def expected_outputs(session: PytestSession, checkout: Checkout) -> list[str]:
    """Return the paths that pytest and its plugins were told to write, except source code."""
    here, inputs = session.here, checkout.inputs()
    named = {relative(here / path, checkout.root) for path in _output_paths(session) if path}
    sources = [path for path in inputs if is_source(path)]
    outputs = {
        output
        for output in filter(None, named | set(_redirected(checkout.root, inputs)))
        if not any(lies_in(path, output) for path in sources)
    }
    if basetemp := session.options.get("basetemp"):  # pytest empties it first
        outputs.update(filter(None, [relative(here / basetemp, checkout.root)]))
    return sorted(output for output in outputs if checkout.counts(output))


def _output_paths(session: PytestSession) -> Iterator[str | Path | None]:
    yield junit_file(session)
    for name in _OUTPUT_OPTIONS:
        value = session.options.get(name)
        if isinstance(value, str) and (
            name != "json_report_file" or session.options["json_report"]
        ):
            yield value
    yield session.ini("log_file")
    if cache := session.ini("cache_dir"):
        yield session.rootdir / cache
    yield from session.coverage_outputs()


def _redirected(root: Path, inputs: list[str]) -> Iterator[str]:
    """Yield the inputs that output is redirected to, as in `pytest > log.txt`."""
    files = {*redirections(), *os.environ.get(REDIRECTIONS, "").split()}
    for path in inputs if files else ():
        with suppress(OSError):
            if identity((root / path).stat()) in files:
                yield path
