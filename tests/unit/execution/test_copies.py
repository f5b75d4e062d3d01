"""Paths into the project are made to lead into its copy."""

import pytest

from pytest_verel.execution.redirection import moved_text


@pytest.mark.parametrize(
    ("text", "moved"),
    {
        "/shop": "/copy",
        "--data=/shop/data/": "--data=/copy/data/",
        "sqlite:////shop/dev.db?mode=ro": "sqlite:////copy/dev.db?mode=ro",
        "/shop/a:/usr/bin:/shop/b": "/copy/a:/usr/bin:/copy/b",
        "/shop/test_a.py::test": "/copy/test_a.py::test",
        **{same: same for same in ("/shopping", "/old/shop/x", "/shop/.tox/bin", "shop")},
    }.items(),
)
def test_full_paths_in_variables_and_arguments_are_moved(text, moved):
    assert moved_text({"/shop": "/copy"}, text) == moved
