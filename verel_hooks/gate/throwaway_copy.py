"""A copy of the project for code that may never be kept."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from pytest_verel.execution.git_content import Content
from pytest_verel.execution.ignored_files import Use
from pytest_verel.execution.project_copy import ProjectCopy
from pytest_verel.memory.database import copy_memory
from pytest_verel.system.inputs import Checkout


@contextmanager
def throwaway_copy(
    project: Checkout, content: Content, differing: Collection[str] = (), use: Use = Use.TESTS
) -> Iterator[Checkout]:
    """Yield a copy that reads the project's failure history, but never writes back to it."""
    with ProjectCopy.of_content(project, content, use, differing) as copy:
        real, own = project.state_folder(), copy.root / ".git/verel"
        own.unlink(missing_ok=True)
        own.mkdir()
        with suppress(OSError):
            (real / "cache").mkdir(exist_ok=True)
            (own / "cache").symlink_to(real / "cache")
        copy_memory(project, copy.checkout)
        yield copy.checkout
