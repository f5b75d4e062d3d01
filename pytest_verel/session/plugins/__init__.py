"""Plugins for the other pytests that the gate starts."""

import sys

# As `plugin.py` does, which pytest loads only after these. A confined run can keep no bytecode.
for _finder in sys.meta_path:
    _marked = getattr(_finder, "_must_rewrite", set[str]())
    _marked -= {name for name in _marked if name.partition(".")[0] == "pytest_verel"}
