"""The two versions of the files that a change adds, edits or deletes."""

from collections.abc import Callable

from pytest_verel.graders.workspace import Workspace
from pytest_verel.system import input_limits


def changed_texts(
    workspace: Workspace, is_wanted: Callable[[str], bool]
) -> dict[str, tuple[bytes, bytes]]:
    """Return each one's content before and now. A file that is absent is empty."""
    checkout, since = workspace.checkout, workspace.since
    if workspace.is_copy or not (since and checkout.repository):
        return {}

    def now(path: str) -> bytes:
        return (
            input_limits.TOOL_OUTPUT.read(file) if (file := checkout.root / path).is_file() else b""
        )

    changed = checkout.repository.listing("diff", "--name-only", "--no-renames", since, "--")
    paths = sorted(filter(is_wanted, {*changed, *workspace.changed_inputs}))
    return {path: (checkout.content_at(since, path) or b"", now(path)) for path in paths}
