"""Puts the audit hook into each Python that a confined run starts. This folder is on PYTHONPATH."""

import os
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_verel_confinement"


def _install(rules_file: str) -> None:
    # By its path, since this Python may belong to another environment.
    spec = spec_from_file_location(_PACKAGE, os.path.join(os.path.dirname(_HERE), "__init__.py"))
    assert spec
    sys.modules[_PACKAGE] = module_from_spec(spec)
    rules = import_module(f"{_PACKAGE}.rules").Rules.load(rules_file)
    import_module(f"{_PACKAGE}.audit_hook").AuditHook(rules).install()


if __name__ == "sitecustomize":
    try:
        if "VEREL_CONFINED" in os.environ:
            _install(os.environ["VEREL_CONFINED"])
    except Exception as error:  # Python would only print it, and go on unconfined
        print(f"verel: this Python cannot be confined: {error!r}", file=sys.stderr, flush=True)
        os._exit(1)
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    _ours = sys.modules.pop(__name__)
    try:
        import_module(__name__)  # the one that we stand in front of
    except ImportError:
        sys.modules[__name__] = _ours
