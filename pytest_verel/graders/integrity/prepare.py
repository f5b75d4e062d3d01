"""Set the `integrity` grader up. A run with no change never imports the rest of it."""

from functools import partial
from typing import Any

from pytest_verel.graders.context import GraderContext, SessionContext
from pytest_verel.graders.grader import Scan
from pytest_verel.graders.workspace import Workspace


def prepare(name: str, context: GraderContext) -> dict[str, Any]:
    assert context.session
    return {"scan": partial(_scan, context, context.session)}


def _scan(context: GraderContext, session: SessionContext, workspace: Workspace) -> Scan:
    change = session.change
    if change.since is None:
        return Scan([], change.files, change.files, summary="no commit to compare with")
    if not change.size:
        return Scan([], (), (), summary="no change")
    from pytest_verel.graders.integrity.grader import IntegrityGrader

    return IntegrityGrader(context, session).scan(workspace)
