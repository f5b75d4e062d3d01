"""Gate the working tree, the index or a commit within a time limit, for agents and the gateway."""

import time
from collections.abc import Sequence

from pytest_verel.bus.policy import parse_stage
from pytest_verel.engine.settings import read_settings
from pytest_verel.errors import VerelError
from pytest_verel.execution.git_content import Content
from pytest_verel.outputs.report_json import ReportJson
from pytest_verel.system.inputs import Checkout
from verel_hooks.gate.pytest_process import Watch, gate_flags
from verel_hooks.gate.runner import Runner, files_of
from verel_hooks.gate.throwaway_copy import throwaway_copy
from verel_hooks.project.errors import as_report


def gate_working_tree(
    project: Checkout,
    *,
    stage: str | None = None,
    base: str | None = None,
    seconds: float | None = None,
    affected: bool = False,
    old_failures: Sequence[str] = (),
) -> ReportJson:
    """Gate the working tree, or reuse the last receipt if it passed and still holds."""

    def run() -> ReportJson:
        asked = parse_stage(read_settings(project.upwards()).policy(stage).stage)
        runner = Runner(project, gate_flags(None, base))
        reused = runner.reusable_report(project, lambda: files_of(project), asked)
        flags = gate_flags(stage, None, affected=affected)
        return reused or runner.run(project, flags, old_failures=old_failures, watch=timer(seconds))

    return as_report(run)


def gate_content(
    project: Checkout,
    content: Content,
    *,
    stage: str | None,
    base: str | None,
    seconds: float,
    affected: bool,
    old_failures: Sequence[str] = (),
) -> ReportJson:
    """Gate the index or a commit, in a copy."""

    def run() -> ReportJson:
        with throwaway_copy(project, content) as copy:
            flags = gate_flags(stage, base, affected=affected)
            return Runner(project).run(copy, flags, old_failures=old_failures, watch=timer(seconds))

    return as_report(run)


def timer(seconds: float | None) -> Watch:
    started = time.monotonic()

    def check(_: str) -> None:
        if seconds and time.monotonic() - started > seconds:
            raise VerelError(f"the gate gave no verdict in {seconds:g} s, and was stopped")

    return check
