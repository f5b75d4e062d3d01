"""Paths, as callers give them."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def optional_path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given)
