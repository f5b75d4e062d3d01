"""Which lines count as changed."""

import pytest

from pytest_verel.system.changed_lines import compare

TOTAL = """\
def total(items, rate):
    net = sum(item.price * item.count for item in items)
    if net > 100:
        net -= 5
    return net * rate
"""
OTHER = "def other(x):\n    return x + 1\n"
BRANCH = "def f(x):\n    if x:\n        return 1\n{}    return 2\n"
TABLE = "RATES = {\n    'a': 1,\n    'b': 2,\n    'c': 3,\n}\n"


def indented(text):
    return "".join(f"    {line}\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "now",
    [
        {"a.py": OTHER + "\n\n# moved\n" + TOTAL},
        {"a.py": (TOTAL + OTHER).replace("net * rate", "(\n        net\n        * rate\n    )")},
        {"a.py": (TOTAL + OTHER).replace("rate):", 'rate: float) -> float:\n    """Doc."""')},
        {"a.py": (TOTAL + OTHER).replace("net = ", "net: float = ").replace("100", "0x64")},
        {"a.py": (TOTAL + OTHER).replace("def total", "def grand_total")},
        {"a.py": OTHER, "b.py": TOTAL},
        {"renamed.py": TOTAL + OTHER},
        {"a.py": "class Cart:\n" + indented(TOTAL) + OTHER},
    ],
)
def test_reformatted_annotated_renamed_or_moved_code_is_no_change(now):
    changed = compare({"a.py": TOTAL + OTHER}, now)
    assert set().union(*changed.values()) <= ({1} if "class" in now.get("a.py", "") else set())


@pytest.mark.parametrize(
    ("before", "now", "lines"),
    [
        (TOTAL, TOTAL.replace("100", "200"), {3}),
        (TOTAL, TOTAL + TOTAL.replace("total", "copy"), {6, 7, 8, 9, 10}),
        (TOTAL, TOTAL.replace("total", "renamed").replace("5", "6"), {4}),
        (TABLE, TABLE.replace("2", "9"), {3}),
        (TABLE, TABLE.replace("}", "    'd': 4,\n}"), {1, 5}),
        (TOTAL, TOTAL.replace("    return", "        return"), {5}),
        (BRANCH.format("    else:\n    "), BRANCH.format(""), set()),
        (OTHER, OTHER.replace("    return", "    with lock:\n        return"), {2}),
        ("x = 1", "x = True", {1}),
        ("def f():\n global a\n a = 1", "def f():\n global b\n b = 1", {3}),
        ("def f(): raise E('a {}'.format(c))", "def f(): raise E(f'b {c}')", set()),
        ("def (", OTHER, {1, 2}),
    ],
)
def test_an_edit_marks_its_own_lines(before, now, lines):
    assert compare({"a.py": before}, {"a.py": now}) == {"a.py": lines}


def test_swapping_two_small_statements_is_no_move():
    text = "def f(x):\n    if x:\n        return {}\n    return {}\n"
    assert compare({"a.py": text.format(True, False)}, {"a.py": text.format(False, True)})["a.py"]


def test_statements_that_move_into_a_new_function_are_no_change():
    head, *moved, last = TOTAL.splitlines(keepends=True)
    now = (
        f"def net_of(items):\n{''.join(moved)}    return net\n{head}    net = net_of(items)\n{last}"
    )
    assert compare({"a.py": TOTAL}, {"a.py": now}) == {"a.py": {1, 5, 7}}


IMPORTS = """\
import emails, numpy, os.path, random, secrets, typing as t
from datetime import UTC, timezone
from os.path import join
from shop import Order, Refund
from sqlmodel import col
"""


@pytest.mark.parametrize(
    ("before", "now", "is_change"),
    [
        ("x = os.path.join(a, 1)", "x = join(a, 1)", False),
        ("x = now(timezone.utc) + a", "x = now(UTC) + a", False),
        ("x = emails.Message(a)", "x = emails.message.Message(a)", False),
        ("x = a.order_by(Order.day.desc())", "x = a.order_by(col(Order.day).desc())", False),
        ("if a > 1:\n    x = a", "if t.cast(int, a) > 1:\n    x = t.cast(int, a)", False),
        ("x = os.path.join(a, 1)", "x = join(a, 2)", True),
        ("x = numpy.sqrt(a)", "x = numpy.emath.sqrt(a)", True),
        ("x = secrets.choice(a)", "x = random.choice(a)", True),
        ("x = Order.objects.count()", "x = Refund.objects.count()", True),
        ("x = a", "x = sa.cast(Integer, a)", True),
        ("def f(join): x = os.path.join(a)", "def f(join): x = join(a)", True),
        ("if a:\n    b()\nx = os.path.join(a)", "if a:\n    b()\n    x = join(a)", True),
        ("os.path.join(a)\nos.path.join(b)", "join(b)\njoin(a)", True),
    ],
)
def test_another_spelling_of_an_imported_name_is_no_change(before, now, is_change):
    changed = compare({"a.py": IMPORTS + before}, {"a.py": IMPORTS + now})
    assert bool(changed["a.py"]) is is_change


@pytest.mark.parametrize(
    ("now", "lines"),
    [
        (TOTAL.replace("net", "amount"), set()),
        (TOTAL.replace("rate", "tax").replace("item.", "row.").replace("item ", "row "), set()),
        (TOTAL.replace("net", "amount").replace("100", "200"), {3}),
        (TOTAL.replace("net", "amount").replace("amount * rate", "rate * amount"), {5}),
        (TOTAL.replace("net -=", "other -="), {4}),
        (TOTAL.replace("net * rate", "net * RATE"), {5}),
        (TOTAL.replace("items, rate", "rate, items"), {1}),
        (TOTAL.replace("net", "x").replace("rate", "x"), {2, 3, 4, 5}),
    ],
)
def test_a_variable_that_is_renamed_throughout_its_function_is_no_change(now, lines):
    assert compare({"a.py": TOTAL}, {"a.py": now}) == {"a.py": lines}
