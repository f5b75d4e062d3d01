"""Plugins for the other pytests that the gate starts."""

import sys

# As `plugin.py` does, which pytest loads only after these. A confined run can keep no bytecode.
for _finder in sys.meta_path:
    getattr(_finder, "_must_rewrite", set()).discard("pytest_verel")
