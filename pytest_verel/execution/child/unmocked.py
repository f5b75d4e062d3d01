"""`os`, `os.path` and `open` as they were at import, for code that runs inside the user's tests.

A test may have mocked any of them, and be counting the calls.
"""

import importlib.util
import os as _live
from types import SimpleNamespace
from typing import TYPE_CHECKING

open_file = open

if TYPE_CHECKING:
    import os as os
    from os import path as path
else:
    os = SimpleNamespace(**vars(_live))
    # A second copy, since its functions find each other, and `os`, through their module.
    path = importlib.util.module_from_spec(_live.path.__spec__)
    _live.path.__spec__.loader.exec_module(path)
    path.os = os
