"""`os`, `os.path` and `sys._getframe` as they were at import, since a test may mock them.

`execution/child/` has its own, because it is loaded by its path and can import nothing of ours.
"""

import importlib.util
import os as _live
import sys
from types import SimpleNamespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import os as os
    from os import path as path
else:
    os = SimpleNamespace(**vars(_live))
    path = importlib.util.module_from_spec(_live.path.__spec__)
    _live.path.__spec__.loader.exec_module(path)
    path.os = os

getframe = sys._getframe
