"""Which edits to a test file leave its old tests alone."""

import pytest

from verel_hooks.healing.added_tests import only_adds_tests

TESTS = "from app import a\n\nclass TestA:\n    def test_a(self, capsys):\n        assert abs(a)\n"


def test_an_unused_import_may_leave_a_test_file():
    assert only_adds_tests("import os.path\nimport pytest\n" + TESTS, TESTS)
    assert not only_adds_tests("from base import TestShared\n" + TESTS, TESTS)
    assert not only_adds_tests(TESTS, TESTS.partition("\n")[2])


@pytest.mark.parametrize(
    ("after", "is_pure"),
    [
        (TESTS + "    def test_b(self): 0\n", True),
        ("import pytest\n" + TESTS.replace("import a", "import a, b") + "CASES = [1]\n", True),
        (TESTS + "@pytest.mark.parametrize('n', [1])\ndef test_c(n): 0\n", True),
        (TESTS + "    def test_a(self): 0\n", False),
        (TESTS + "    def setup_method(self): 0\n", False),
        (TESTS.replace("class", "@skip\nclass"), False),
        (TESTS.replace("        assert", "        return\n        assert"), False),
        *(
            (TESTS + added, False)
            for added in (
                *("a = 1", "def abs(x): 1", "def capsys(): 1", "from fake import *", "del TestA"),
                *("pytestmark = mark.skip", "app.a = 1", "x = patch()", "import fake as a", "("),
                "@fixture(autouse=True)\ndef always(): 0",
            )
        ),
    ],
    ids=lambda value: repr(value)[-40:],
)
def test_only_additions_that_leave_old_tests_alone(after, is_pure):
    assert only_adds_tests(TESTS, after) is is_pure
