"""What git does once the canary has shown a commit to be bad. No canary runs here."""

import pytest
from support.projects import BROKEN_APP

from verel_hooks.healing.rollback import _Rollback
from verel_hooks.project.errors import RefusedError


def rollback_of(project, commit):
    return _Rollback(project.root, commit, apply=True, pytest_args=(), say=print)


def test_a_revert_that_conflicts_is_refused_and_leaves_no_trace(project, state_of):
    bad = project.write({"app.py": BROKEN_APP}).commit()
    project.write({"app.py": BROKEN_APP.replace("x + 2", "2 + x")}).commit()
    before = state_of(project)

    with pytest.raises(RefusedError, match=r"^reverting it conflicts in app\.py$"):
        rollback_of(project, bad)._make_revert()

    assert state_of(project) == before


def test_uncommitted_work_is_never_touched(project, state_of):
    bad = project.write({"app.py": BROKEN_APP}).commit()
    project.git("config", "merge.autoStash", "true")
    before = state_of(project.write({"app.py": "mine"}))
    rollback = rollback_of(project, bad)
    revert = rollback._make_revert()

    with pytest.raises(RefusedError, match=r"app\.py: commit or stash"):
        rollback._advance_to(revert)

    assert state_of(project) == before
