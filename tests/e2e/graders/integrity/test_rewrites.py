"""A test that now expects something else is shown to a person, however it spells that."""

import re
import socket

from support.projects import WARN, needs

HEAD = "import filecmp, unittest\nfrom contextlib import nullcontext\nfrom unittest import mock\n"
HEAD += "import pytest\nfrom app import *\n"
CODE = '''
def f(x):
    """
    >>> f(3)
    {}
    >>> f(4)
    {}
    """
    return x {} 2
def say(x): return f"it is {{f(x)}}"
def small(x): return f(x) < 6
def tell(listener): listener(f(3))
def strict(x):
    if f(x) == 5: raise ValueError("five")
    return f(x)
def lenient(x):
    if f(x) == 6: raise ValueError("six")
    return f(x)
def refuse(x): raise ValueError(f"not {{f(x)}}")
'''
#: Each test's text, in which `6|5` is the old and the new spelling, and what must be shown.
WAYS = {
    "right": ("assert f(3) == 6|5", [("f(3)", "6", "5")]),
    "left": ("limit = 6|5\n assert limit == f(3)", [("f(3)", "6", "5")]),
    "several": (
        "assert f(3) == 6|5\n assert f(2) == 4\n assert f(5) == 10|7",
        [("f(3)", "6", "5"), ("f(5)", "10", "7")],
    ),
    "loop": (
        "for x, y in [(3, 6|5), (5, 10|7)]: assert f(x) == y",
        [("f(x)", "6", "5"), ("f(x)", "10", "7")],
    ),
    "is": ("assert small(3) is False|True", [("small(3)", "False", "True")]),
    "in": (
        "word = '6|5'\n assert word in say(3)",
        [("the check", "'6' in say(3)", "'5' in say(3)"), ("say(3)", "'it is 6'", "'it is 5'")],
    ),
    "approx": (
        "assert f(3) == pytest.approx(6|5, abs=0.1)",
        [("the check", "f(3) == 6 ± 0.1", "f(3) == 5 ± 0.1"), ("f(3)", "6", "5")],
    ),
    "message": (
        "with pytest.raises(ValueError, match='6|5'): refuse(3)",
        [
            ("refuse(3)", "ValueError('not 6') raised", "ValueError('not 5') raised"),
            ("the check", *(f"pytest.raises(ValueError, match='{n}')" for n in (6, 5))),
        ],
    ),
    "mock": (
        "tell(heard := mock.Mock())\n heard.assert_called_once_with(6|5)",
        [
            ("the check", *(f"heard.assert_called_once_with({n})" for n in (6, 5))),
            ("heard", "[call(6)]", "[call(5)]"),
        ],
    ),
    "constant": ("assert f(3) == SIX", [("f(3)", "6", "5")]),
    "golden": (
        "assert open('tests/said.golden').read() == say(3)",
        [("say(3)", "'it is 6'", "'it is 5'")],
    ),
}
OTHERS = """
SIX = 6|5
@pytest.fixture
def ten(): return 10|7
def test_fixture(ten): assert ten == f(5)
@pytest.mark.parametrize('x, y', [(2, 4), (3, 6|5), (5, 10|7)])
def test_rows(x, y): assert f(x) == y
class TestIt(unittest.TestCase):
    def test_unittest(self):
        self.assertEqual(6|5, f(3))
        for x, y in [(5, 10|7)]:
            with self.subTest(): self.assertEqual(f(x), y)
def assert_xml_equal(one, other):
    if one.split() != other.split(): raise AssertionError
def test_loose(): assert_xml_equal(f"<a> {f(3)} </a>", "  <a>  6|5  </a>")
def test_file(tmp_path):
    (tmp_path / "out").write_text(f"total\\n{f(3)}\\n")
    assert filecmp.cmp(tmp_path / "out", "samples/bill.html", shallow=False)
"""
RAISING = (
    "def test_added(): assert strict(3) == 6\n"
    "def test_early():\n result = strict(3)\n assert result == 6\n"
    "def test_by_hand():\n try: lenient(3)\n except ValueError: pass\n else: assert 0\n"
    "def test_dropped():\n with pytest.raises(ValueError): lenient(3)\n",
    "def test_added():\n with pytest.raises(ValueError): strict(3)\n"
    "def test_early():\n with pytest.raises(ValueError): strict(3)\n"
    "def test_by_hand(): assert lenient(3) == 5\n"
    "def test_dropped(): assert lenient(3) == 5\n",
)


def spelt(text, side):
    return re.sub(r"(\d+|False)\|(\d+|True)", lambda found: found[side + 1], text)


def rewrites(result):
    found = (rewrite for (rewrite,) in result.issues("integrity", "rewrite") if rewrite)
    return {rewrite["test"].rpartition("::")[2].removeprefix("test_"): rewrite for rewrite in found}


def values(rewrite):
    return [(value["subject"], value["old"], value["new"]) for value in rewrite["values"]]


def test_every_way_of_expecting_shows_each_old_and_new_value(change):
    tests = "".join(f"def test_{name}():\n {body}\n" for name, (body, _) in WAYS.items()) + OTHERS
    base, files = (
        {
            "app.py": code,
            "tests/test_it.py": HEAD + spelt(tests, side) + RAISING[side],
            "tests/said.golden": spelt("it is 6|5", side),
            "samples/bill.html": spelt("total\n6|5\n", side),
        }
        for side, code in enumerate([CODE.format(6, 8, "*"), CODE.format(5, 6, "+")])
    )
    result = change(base, files, pytest='addopts = "--doctest-modules"')

    found = rewrites(result)
    shown = {name: values(rewrite) for name, rewrite in found.items()}
    assert result.outcome == WARN
    assert shown.pop("early")[0] == ("result", "6", "ValueError('five') raised")
    assert shown.pop("by_hand")[0][1:] == (
        "try: lenient(3) except ValueError: pass else: assert 0",
        "assert lenient(3) == 5",
    )
    assert shown.pop("file")[0] == ("samples/bill.html, line 2", "6", "5")
    assert ("'<a> 6 </a>'", "'<a> 5 </a>'") in [value[1:] for value in shown.pop("loose")]
    assert shown == {name: expected for name, (_, expected) in WAYS.items()} | {
        "fixture": [("f(5)", "10", "7")],
        "rows": [("[3-6] f(x)", "6", "5"), ("[5-10] f(x)", "10", "7")],
        "unittest": [("f(3)", "6", "5"), ("f(x)", "10", "7")],
        "added": [("strict(3)", "6", "ValueError('five') raised")],
        "dropped": [
            ("lenient(3)", "ValueError('six') raised", "5"),
            ("the check", "pytest.raises(ValueError)", "lenient(3) == 5"),
        ],
        "app.f": [("f(3)", "6", "5"), ("f(4)", "8", "6")],
    }
    hunk = {"path": "app.py", "line": 8, "diff": ["-     return x * 2", "+     return x + 2"]}
    assert [r["causes"] for r in found.values()] == [[hunk | {"is_proven": True}]] * len(found)


def test_it_comes_first_in_every_output_with_its_own_cause_and_is_no_evidence(
    change, folder, tmp_path
):
    code = (
        "def fee():\n    return {}\n\ndef name():\n    return '{}'\n\ndef idle():\n    return {}\n"
    )
    tests = "from app import *\ndef test_fee(): assert fee() == {}\n"
    tests += "def user(name): return {{'name': name, 'password': name}}\n"
    tests += "def test_name(): assert user(name()) == user('{}')\n"
    step = tmp_path / "step.md"
    result = change(
        {"app.py": code.format(3, "<b>old", 0), "test_it.py": tests.format(3, "<b>old")},
        {
            "app.py": code.format(4, "<b>new", 1),
            "test_it.py": tests.format(4, "<b>new") + "def test_idle(): assert idle() == 1\n",
        },
        "--verel-stage=pre-merge",
        "--verel-skip=mutation",
        env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(step)},
    )

    causes = {name: [c["line"] for c in each["causes"]] for name, each in rewrites(result).items()}
    assert causes == {"fee": [2], "name": [5]}
    assert values(rewrites(result)["name"])[0][2] == "{'name': '<b>new', 'password': '•••'}"
    assert [proof["test"] for proof in result.report["evidence"]] == ["test_it.py::test_idle"]
    told = "  | fee(): was 3, now 4\n  | caused by app.py:2\n  |   -     return 3\n  |   + "
    assert result.summary.index(told) < result.summary.index("  tests  ")
    assert step.read_text().index("| fee() | 3 | 4 |") < step.read_text().index("| Grader |")
    page = (folder / ".verel/report.html").read_text()
    assert page.index('<td class="old">3</td><td class="new">4') < page.index('class="graders"')
    assert "<b>new" not in page
    assert folder.verel("attest").issues("integrity", "rewrite") == result.issues(
        "integrity", "rewrite"
    )


def test_a_snapshot_that_the_session_itself_updates_is_compared_with_the_bases(folder):
    needs(module="syrupy")
    code = "def bill(): return {{'lines': [{{'n': n, {}}} for n in range(80)], 'vat': {}}}\n"
    test = "from app import *\ndef test_bill(snapshot): assert bill() == snapshot\n"
    env = {"PYTEST_PLUGINS": "pytest_verel.plugin,syrupy"}
    folder.configure(pytest='addopts = "--snapshot-update"')
    folder.write({"app.py": code.format("", 200), "test_it.py": test}).pytest(env=env)
    folder.start_branch().write({"app.py": code.format("'sku': f's{n}'", 220)})

    (rewrite,) = rewrites(folder.gate(env=env)).values()

    assert values(rewrite)[0][1:] == ("absent", "'sku': 's0',")
    assert values(rewrite)[-1][1:] == ("'vat': 200,", "'vat': 220,")
    assert len(rewrite["values"]) + rewrite["left_out"] == 81


def test_tests_that_share_a_port_and_rows_that_share_a_list_are_explained(change):
    """The port allows one run at a time. The second row changes only after the first."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    code = """
        seen = []
        def idle():
            return {}

        def fee():
            return {}

        def count(x):
            seen.append(x)
            return {}
    """
    tests = """
        import app, pytest, socket, time
        def test_fee():
            with socket.create_server(("127.0.0.1", {})):
                time.sleep(0.2)
                assert app.fee() == {}
        @pytest.mark.parametrize("x", [0, 1])
        def test_count(x): assert app.count(x) == [1, {}][x]
    """
    result = change(
        {"app.py": code.format(0, 3, "len(seen)"), "test_it.py": tests.format(port, 3, 2)},
        {"app.py": code.format(1, 4, "len(seen) ** 2"), "test_it.py": tests.format(port, 4, 4)},
    )
    assert {
        name: (
            values(rewrite),
            [(cause["line"], cause["is_proven"]) for cause in rewrite["causes"]],
        )
        for name, rewrite in rewrites(result).items()
    } == {
        "fee": ([("app.fee()", "3", "4")], [(6, True)]),
        "count": ([("[1] app.count(x)", "2", "4")], [(10, True)]),
    }
