"""A copy of the project gives the result that the checkout would."""

import pytest
from support.projects import APP, BROKEN_APP, sparse


@pytest.mark.parametrize("name", ["os.environ['RATE']", "open('where').read()"])
def test_a_hook_reads_the_staged_file_that_a_full_path_names(project, name):
    rate = str(project / "rate.txt")
    test = f"import os, pathlib\ndef test(): assert int(pathlib.Path({name}).read_text()) < 100"
    project.stage({"tests/test_rate.py": test, "where": rate, "rate.txt": "210"})
    result = project.write({"rate.txt": "21"}).verel("precommit", env={"RATE": rate})
    assert (result.status, "210" in result.output) == (1, True)


def test_a_large_ignored_folder_does_not_keep_a_test_from_its_replay(change):
    test = "import app\ndef test(): assert app.double(int(open('data/count').read())) == 6"
    base = {".gitignore": "data/", "data/count": "3", "app.py": APP, "test_it.py": test}
    project = change(
        base | {"test_other.py": "def test(): pass"}, {"app.py": BROKEN_APP, "test_it.py": None}
    )
    sparse(project / "data/big.bin", 200 * 2**20)
    assert project.gate().issues("integrity", "rule") == [("hidden-failure",)]
