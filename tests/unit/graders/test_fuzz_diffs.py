"""Whatever a change does to a source file, the code that compares the two sides holds."""

from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.damage import garbled

from pytest_verel.graders.integrity import doctests, suppression_comments
from pytest_verel.graders.integrity.test_definitions import Module
from pytest_verel.graders.mutation.project_names import ProjectNames
from pytest_verel.graders.mutation.targets import Targets
from pytest_verel.system import source
from pytest_verel.system.changed_lines import compare
from pytest_verel.system.product_code import ProductCode

PROGRAM = '''\
import os  # noqa: F401
RATES = {"é": 1,
         "b": 2}  # type: ignore[misc]
class Cart:
    """
    >>> Cart().total([], 1)
    0
    """
    @staticmethod
    async def total(items, rate=1.5):
        net = sum(item.price * 2 for item in items if item)  # nosec B101
        if net > 100 and not rate:
            net -= 5; rate = f"{net + 1}"
        else:
            return None
        try:
            while net: net = net // 2
        except (KeyError, OSError) as error:
            raise ValueError(f"no {net}") from error
        match items:
            case [first, *_] if first < 3:
                return -first
        return lambda x=2: x if net else True
'''
LINES = PROGRAM.splitlines(keepends=True)
REARRANGED = st.builds(
    lambda gone, at, line: "".join([*LINES[:gone], *LINES[gone + 1 : at], line, *LINES[at:]]),
    st.integers(0, len(LINES)),
    st.integers(0, len(LINES)),
    st.sampled_from(LINES),
)
EDITED = (garbled(PROGRAM) | REARRANGED).map(lambda text: source.decode(text.encode()))


@given(EDITED, EDITED)
def test_changed_lines_are_lines_of_the_new_file(before, now):
    changed = compare({"a.py": before, "gone.py": PROGRAM}, {"a.py": now})["a.py"]
    assert changed <= set(range(1, now.count("\n") + 2))
    assert compare({"a.py": now}, {"a.py": now}) == {"a.py": set()}


@given(st.integers(0, len(LINES) - 1))
def test_a_new_statement_is_never_missed(index):
    indent = LINES[index][: -len(LINES[index].lstrip())]
    now = "".join([*LINES[:index], f"{indent}launch(7)\n", *LINES[index:]])
    if "launch" in {*source.Outline(now).statement(index + 1)} and source.parse(now):
        assert index + 1 in compare({"a.py": PROGRAM}, {"a.py": now})["a.py"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:stevedore")
@given(EDITED)
@example("class A:  # noqa\n    x\n\0    y\n")
@example(source.decode(b"# coding: unicode_escape\nx = '\\udc80'  # noqa\n"))
def test_taking_out_suppressions_moves_no_line(text):
    found = [*suppression_comments._directives("a.py", text)]
    assert suppression_comments.stripped(text, found).count("\n") == text.count("\n")


@given(EDITED)
def test_every_unit_of_a_module_is_like_itself(text):
    if tree := source.parse(text):
        assert all(map(Module(source.parse(text), text).has, Module(tree, text)))
        assert doctests.without_examples(text)


@given(EDITED)
def test_every_mutant_is_another_program(tmp_path_factory, text):
    root = Path(tmp_path_factory.getbasetemp())
    (root / "fuzzed.py").write_text(text, encoding="utf-8")
    targets = Targets(
        root, {"fuzzed.py": None}, ProjectNames(ProductCode(["fuzzed.py"], lambda _: text))
    )
    for mutant in (mutant for mutant in targets.mutants if mutant.edit):
        original = targets.found[mutant.path].text
        assert source.parse(mutated := mutant.edit.apply(original))
        assert mutated != original
