"""Makes our package importable in the project's interpreter, without the packages beside it.

This folder comes last on `sys.path` there, so a project's own pytest-verel wins. pytest finds the
plugin by the entry point beside this file, as it would an installed one.
"""

import os
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

if __name__ == "pytest_verel":
    _spec = spec_from_file_location(__name__, Path(__file__).parents[3] / "__init__.py")
    assert _spec
    assert _spec.loader
    _package = sys.modules[__name__] = module_from_spec(_spec)
    _spec.loader.exec_module(_package)
    # Now, since a test may clear the variables.
    vars(_package)["_engine_python"] = os.environ.get("VEREL_ENGINE_PYTHON", "")
