"""How far an edit of one module reaches, judged by its outlines alone."""

import pytest

from pytest_verel.selection.impact import AffectsAllError, Impact
from pytest_verel.selection.outline import CACHED
from pytest_verel.selection.read_module import outline_of
from pytest_verel.selection.record import Module, Record

READERS = "\ndef reader(): return T\ndef bystander(): return OTHER\nOTHER = {}"


def impact_of(text, old="1", new="2"):
    before, after = (outline_of(each + READERS, "") for each in (text, text.replace(old, new)))
    record = Record(modules={"app.py": Module("", before, "app", "")})
    impact = Impact(record, {"app.py": Module("", after, "app", "")})
    impact.module_changed("app.py", before, after)
    impact.settle()
    return impact


@pytest.mark.parametrize(
    "text",
    [
        "T = 1",
        "N = 1\nT = [N]",
        "T = {}\nT['a'] = 1",
        "class T: ...\nT.n = 1",
        "T = {}\nK = T\nK['a'] = 1",
        "T = {}\nfor each in [T]: each['a'] = 1",
        "T = {}\ndef fill(table, n): table['a'] = n\nN = fill(T, 1)",
        "T = {}\ndef fill(n, table=None): table['a'] = n\nN = fill(1, T)",
        "T = {}\ndef fill(n, table=None):\n if not table: table = T\n table['a'] = n\nN = fill(1)",
        "T = []\nput = T.append\nput(1)",
    ],
)
def test_a_statement_reaches_the_readers_of_what_it_changes_and_no_others(text):
    affected = impact_of(text).affected
    assert "function:app.py::reader" in affected
    assert "function:app.py::bystander" not in affected


@pytest.mark.parametrize(
    "text",
    [
        "globals().update(T=1)",
        "for name in 'T': globals()[name] = 1",
        "exec('T = 1')",
        "import os\nos.environ['T'] = '1'",
        "import flask\nT = flask.Flask('1')",
    ],
)
def test_a_statement_that_may_change_anything_affects_all(text):
    with pytest.raises(AffectsAllError, match=r"app\.py\S+ changed"):
        impact_of(text)


@pytest.mark.parametrize("new", ["(1)", "1  # one", "\\\n 1", "0x1"])
def test_layout_affects_nothing(new):
    impact = impact_of("T = 1\ndef get(): return 1", new=new)
    assert (impact.affected, impact.to_import) == ({}, set())


def test_a_function_that_never_ran_must_still_compile():
    assert impact_of("def unused(): return 1", "return", "await").to_import == {"app.py"}


@pytest.mark.parametrize(("default", "is_a_cache"), [("", False), ("=None", False), ("=[]", True)])
def test_only_a_default_that_lasts_makes_a_function_a_cache(default, is_a_cache):
    text = f"def take(items{default}):\n items = items or list(items)\n return items.pop()"
    assert (CACHED in outline_of(text, "").functions["take"].traits) == is_a_cache
