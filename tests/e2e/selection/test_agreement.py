"""Selection and the full suite agree, on generated projects under random edits."""

import os
import re

import pytest
from support.generated_projects import Generated
from support.selection import select

SEEDS = range(int(os.environ.get("SELECTION_SEEDS", 2)))
ROUNDS = 3
SHUFFLES = "import random\ndef pytest_collection_modifyitems(items): random.Random().shuffle(items)"


@pytest.mark.parametrize("seed", SEEDS)
def test_every_outcome_is_the_true_one(folder, seed):
    generated, reused = Generated(seed), 0
    shuffles = SHUFFLES.replace("Random()", f"Random({seed})")
    folder.configure(skip=["integrity"]).write({"conftest.py": shuffles})
    for _ in range(1 + ROUNDS):
        result = select(folder.write(generated.files()), "-v", "--tb=no")

        tests = result.report["tests"]
        found = {re.search(r"v\d+", test)[0]: seen for test, seen in tests["outcomes"].items()}
        true = {n[3:]: generated.value(n) == e for n, e in generated.expected.items()}
        assert {name: seen == "passed" for name, seen in found.items()} == true, result.output
        reused += len(tests["reused"])
        generated.edit()
    assert reused or any("singledispatch" in form for form in generated.forms)  # it runs all
