"""A cache that is filled under a mock keeps the mock's value for later tests."""

from support.selection import edit, failed, ran, recorded, select

APP = """
    import functools, os
    TABLE = {"n": 1, 2: 0}
    def compute(): return 1
    @functools.cache
    def get_NAME(): return compute() * TABLE["n"] * (2 in TABLE) * (not os.path.isdir("2"))
"""
FIXTURES = """
    import pytest
    from unittest import mock
    @pytest.fixture(scope="module")
    def lasting():
        with mock.patch("by_fixture.compute", lambda: 1): yield
"""
#: The rest of `test_a`, from its arguments on.
WAYS = {
    "by_object": "monkeypatch): monkeypatch.setattr(NAME, 'compute', lambda: 1); NAME.get_NAME()",
    "by_path": "monkeypatch): monkeypatch.setattr('NAME.compute', lambda: 1); NAME.get_NAME()",
    "by_item": "monkeypatch): monkeypatch.setitem(NAME.TABLE, 'n', 1); NAME.get_NAME()",
    "in_block": "):\n with mock.patch.object(NAME, 'compute', return_value=1): NAME.get_NAME()",
    "in_dict": "):\n with mock.patch.dict(NAME.TABLE, n=1): NAME.get_NAME()",
    "deleted": "monkeypatch): monkeypatch.delitem(NAME.TABLE, 1, False); NAME.get_NAME()",
    "moved": "monkeypatch, tmp_path): monkeypatch.chdir(tmp_path); (tmp_path / '1').mkdir(); NAME.get_NAME()",
    "by_fixture": "lasting): NAME.get_NAME()",
}


def files_of(name, rest):
    head = "import NAME\nfrom unittest import mock\n"
    files = {
        "NAME.py": APP,
        "tests/NAME/test_NAME_a.py": f"{head}def test_a_NAME({rest}",
        "tests/NAME/test_NAME_b.py": f"{head}def test_b_NAME(): assert NAME.get_NAME() == 1",
    }
    return {path.replace("NAME", name): text.replace("NAME", name) for path, text in files.items()}


def test_an_edit_of_the_mock_runs_those_that_read_the_cache(folder):
    files = {path: text for each in WAYS.items() for path, text in files_of(*each).items()}
    project = recorded(folder, files | {"tests/by_fixture/conftest.py": FIXTURES})
    changes = {
        f"tests/{name}/test_{name}_a.py": ("1", "2") for name in WAYS if name != "by_fixture"
    }

    result = select(edit(project, changes | {"tests/by_fixture/conftest.py": ("1", "2")}))

    assert failed(result) == {f"test_b_{name}" for name in WAYS}, result.output
    assert "test_bystander" not in ran(result)


def test_a_mock_that_lasts_beyond_a_test_does_not_disturb_the_recording(folder):
    tests = """
        import pytest
        from unittest import mock
        @pytest.fixture(scope="module")
        def lasting():
            with mock.patch("threading.active_count"): yield
        def test(lasting): ...
    """
    assert ran(select(recorded(folder, {"tests/test_it.py": tests}))) == {}


def test_a_mock_of_something_else_ties_no_tests_together(folder):
    rest = "monkeypatch): monkeypatch.setattr('os.curdir', '1'); NAME.get_NAME()"
    project = recorded(folder, files_of("app", rest))

    result = select(edit(project, {"tests/app/test_app_a.py": ("1", "2")}))

    assert ran(result) == {"test_a_app": "passed"}
