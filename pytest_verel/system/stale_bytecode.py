"""Make sure that the tests run the source that the receipt is about."""

import glob
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path


def drop_bytecode(module: Path) -> None:
    """For a module that is being rewritten: bytecode knows its time only to the second."""
    for bytecode in module.parent.glob(f"__pycache__/{glob.escape(module.stem)}.*"):
        bytecode.unlink()


def drop_stale_bytecode(root: Path, inputs: Collection[str]) -> None:
    """Remove each cached module that is older than the last write to its source.

    Python and pytest reuse one while the source keeps its size and the whole second of its time,
    which a quick one-character edit does.
    """
    for folder in {path.rpartition("/")[0] for path in inputs if path.endswith(".py")}:
        with suppress(OSError), os.scandir(root / folder / "__pycache__") as cached:
            for entry in cached:
                source = root / folder / f"{entry.name.partition('.')[0]}.py"
                with suppress(OSError):
                    is_stale = entry.stat().st_mtime_ns <= source.stat().st_ctime_ns
                    if is_stale and Path(entry).relative_to(root).as_posix() not in inputs:
                        Path(entry).unlink()
