"""The files that git ignores."""

from collections.abc import Iterator

from pytest_verel.system.inputs import Checkout


def ignored_paths(checkout: Checkout) -> list[str]:
    """What git ignores, but the code may need: generated modules, compiled data, local settings."""
    if checkout.repository is None:
        return []
    listed = checkout.repository.listing(
        "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    # git lists a folder that holds only ignored files, and then those files as well.
    outermost: list[str] = []
    for path in sorted(listed):
        if not (outermost and outermost[-1].endswith("/") and path.startswith(outermost[-1])):
            outermost.append(path)
    paths = (path.rstrip("/") for path in outermost)
    return [
        path for path in paths if checkout.counts(path) or path.endswith((".venv", ".egg-info"))
    ]


def ignored_databases(checkout: Checkout) -> Iterator[str]:
    """The SQLite files that git ignores, or that lie directly in a folder that it ignores."""
    for ignored in (checkout.root / path for path in ignored_paths(checkout)):
        for file in ignored.glob("*") if ignored.is_dir() else [ignored]:
            if file.suffix in (".db", ".sqlite", ".sqlite3"):
                yield file.relative_to(checkout.root).as_posix()
