"""Which unreached code a patch answers for."""

from types import SimpleNamespace

import pytest

from verel_hooks.healing.patch_mutants import PatchMutants
from verel_hooks.healing.patches import Blob


@pytest.mark.parametrize(
    ("before", "first_line", "severity", "is_refused"),
    [
        ("", "killed", "error", True),
        ("", "unreached", "error", False),
        ("", "killed", "warning", False),
        ("value = str(value)\n", "killed", "error", False),
        ("a = 1\nb = 2\n", "killed", "error", False),
    ],
    ids=["a-new-branch", "untested-before", "some-tests-ran", "moved-code", "no-longer"],
)
def test_only_a_new_branch_that_no_test_takes(tmp_path, before, first_line, severity, is_refused):
    (tmp_path / "a.py").write_text(before)
    patch = {"a.py": Blob(b"if not message:\n    message = str(value)\n")}
    usual = {"id": "", "path": "a.py", "scope": "", "block_end": 2, "operator": None}
    issue = {"kind": "untested_code", "severity": severity}
    report = {
        "reports": [{"name": "mutation", "status": "ran", "issues": [issue]}],
        "mutants": [
            usual | {"line": 1, "fate": first_line},
            usual | {"line": 2, "fate": "unreached"},
        ],
    }

    mutants = PatchMutants(patch, SimpleNamespace(root=tmp_path), report)

    assert bool([*mutants.faults()]) is is_refused
    assert "a.py:2: no test reaches this line of the patch" in mutants.notes()
