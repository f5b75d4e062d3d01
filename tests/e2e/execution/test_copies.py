"""A copy of the project gives the result that the checkout would."""

from support.projects import APP, BROKEN_APP, sparse


def test_a_hook_reads_the_staged_file_that_a_full_path_names(project):
    tests = """
        import os, pathlib
        def test_named_by_a_variable(): assert int(pathlib.Path(os.environ["RATE"]).read_text()) < 100
        def test_named_by_a_file(): assert int(pathlib.Path(open("where").read()).read_text()) < 100
    """
    staged = {"rate.txt": "210", "fee.txt": "350", "where": str(project / "fee.txt")}
    project.stage({"tests/test_rate.py": tests, **staged})
    project.write({"rate.txt": "21", "fee.txt": "35"})

    result = project.verel("precommit", env={"RATE": str(project / "rate.txt")})

    assert result.status == 1
    assert "210 < 100" in result.output
    assert "350 < 100" in result.output


def test_a_large_ignored_folder_does_not_keep_a_test_from_its_replay(change):
    test = "import app\ndef test(): assert app.double(int(open('data/count').read())) == 6"
    base = {".gitignore": "data/", "data/count": "3", "app.py": APP, "test_it.py": test}
    project = change(
        base | {"test_other.py": "def test(): pass"}, {"app.py": BROKEN_APP, "test_it.py": None}
    )
    sparse(project / "data/big.bin", 200 * 2**20)
    assert project.gate().issues("integrity", "rule") == [("hidden-failure",)]
