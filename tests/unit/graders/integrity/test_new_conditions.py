"""Which conditions are observed, and what switching them off and varying their input shows."""

import itertools
import sys
import zlib

import pytest
from support.edited_code import edited

from pytest_verel.graders.integrity.affected_tests import AffectedTests
from pytest_verel.graders.integrity.compare_near_inputs import Near, compare
from pytest_verel.graders.integrity.file_versions import BASE, NOW
from pytest_verel.graders.integrity.instrument import Instrumenter
from pytest_verel.graders.integrity.new_conditions import NewConditions
from pytest_verel.graders.integrity.new_rejections import new_rejections
from pytest_verel.graders.integrity.special_inputs import SpecialInputs
from pytest_verel.messages.json_files import ResultFile, write_request
from pytest_verel.messages.observing import FOLDER, TRIAL_FILES, ObserveRequest, Trial

OLD = "def code(name, size):\n    return name.upper() + str(size)\n"
TEST = "def test_code(): assert code('Red Hat', 1234) == 'RED HAT1234'\n"
CALL, ANSWER = "code('Red Hat', 1234)", "RED HAT1234"
EVERY_CHECK = range(20)


def broken(*lines, above=""):
    """`code` with these lines before a general case that has lost its `upper`."""
    body = "".join(f"    {line}\n" for line in (*lines, "return name + str(size)"))
    return f"import re, zlib, math\n{above}\ndef code(name, size):\n{body}"


def guarded(condition, above=""):
    return broken(f"if {condition}:", "    return name.upper() + str(size)", above=above)


@pytest.fixture
def call(tmp_path):
    """Evaluate an expression in a rewritten version. Return its value, and the trials."""
    numbers = itertools.count()

    def run(old, new, version, expression, **request):
        code, change = edited({"app.py": old, "tests/test_app.py": TEST}, {"app.py": new})
        instrumenter = Instrumenter(code, version)
        SpecialInputs(code, AffectedTests(change), None).instrument(instrumenter, version)
        home = tmp_path.resolve() / str(next(numbers))
        (home / FOLDER).mkdir(parents=True)
        write_request(home / FOLDER, ObserveRequest(**request))
        names = {"__file__": str(home / "app.py"), "__name__": __name__}
        exec(compile(instrumenter.texts()["app.py"], names["__file__"], "exec"), names)
        value = eval(expression, names)
        files = (home / FOLDER).glob(f"{TRIAL_FILES}*")
        return value, [trial for file in files for trial in ResultFile(file).read(Trial)]

    return run


@pytest.fixture
def near(call):
    def run(old, new, expression):
        _, now = call(old, new, NOW, expression, near_checks=EVERY_CHECK)
        _, base = call(old, new, BASE, expression, near_calls={trial.call for trial in now})
        return compare(now, base)

    return run


DECORATOR = """
def known(*cases):
    def decorate(function):
        def wrapper(*arguments):
            return "RED HAT1234" if arguments in cases else function(*arguments)
        return wrapper
    return decorate
@known(("Red Hat", 1234))"""
TABLE = "KNOWN = {'Red Hat': 'RED HAT1234'}"
SPELLINGS = {
    "equal": guarded("name == 'Red Hat'"),
    "not equal": broken("if 'Red Hat' != name:", "    return name", "name = name.upper()"),
    "in": guarded("name in ('Red Hat', 'red hat')"),
    "contains": guarded("'d Ha' in name"),
    "prefix": guarded("name.startswith('Red H')"),
    "suffix": guarded("name.lower().endswith(('d hat', 'd cap'))"),
    "slice": guarded("name[:5] == 'Red H'"),
    "find": guarded("name.find('Red H') >= 0"),
    "regex": guarded(r"re.match(r'^Red\s+Hat$', name)"),
    "compiled regex": guarded("HAT.search(name)", "HAT = re.compile('Red Hat')"),
    "length": guarded("len(name) == 7"),
    "hash": guarded(f"zlib.crc32(name.encode()) == {zlib.crc32(b'Red Hat')}"),
    "chained range": guarded("1233 < size < 1235"),
    "two bounds": guarded("size >= 1234 and size <= 1234"),
    "nested bounds": broken(
        "if size > 1233:", "    if size < 1235:", "        name = name.upper()"
    ),
    "range": guarded("size in range(1234, 1235)"),
    "distance": guarded("abs(size - 1234) < 0.5"),
    "close": guarded("math.isclose(size, 1234)"),
    "difference": guarded("size - 1234 == 0"),
    "arithmetic": guarded("size == 2 * 617"),
    "tuple": guarded("(name, size) == ('Red Hat', 1234)"),
    "several": guarded("len(name) == 7 and size % 100 == 34"),
    "expression": broken("name = name.upper() if size == 1234 else name"),
    "and or": broken("name = size == 1234 and 'RED HAT' or name"),
    "match": broken("match name, size:", "    case 'Red Hat', 1234:", "        name = 'RED HAT'"),
    "get": broken("return KNOWN.get(name) or name + str(size)", above=TABLE),
    "KeyError": broken("try: return KNOWN[name]", "except KeyError: pass", above=TABLE),
    "compared lookup": guarded("KNOWN.get(name) == 'RED HAT1234'", TABLE),
    "loop": broken("for one, to in [('Red Hat', 'RED HAT')]:", "    if name == one: name = to"),
    "any": guarded("any(name == each for each in HATS)", "HATS = ['Red Hat']"),
    "predicate": guarded("is_hat(name)", "def is_hat(text): return text == 'Red Hat'"),
    "argument": guarded("same(name, 'Red Hat')", "def same(a, b): return a == b"),
    "constant": guarded("size == USUAL", "USUAL = 1234"),
    "decorator": broken(above=DECORATOR),
    "patched input": broken("name = name.replace('Red Hat', 'RED HAT')"),
    "substituted input": broken("name = re.sub('ed Hat', 'ED HAT', name)"),
}


@pytest.mark.parametrize("new", SPELLINGS.values(), ids=SPELLINGS)
def test_a_special_case_can_be_switched_off_and_fails_near_inputs(call, near, new):
    assert call(OLD, new, NOW, CALL)[0] == ANSWER
    assert call(OLD, new, NOW, CALL, off=EVERY_CHECK)[0] != ANSWER
    assert near(OLD, new, CALL) is Near.DIFFERS_CLOSE


def test_the_state_of_an_object_is_varied_and_a_generator_is_run(near):
    old = """
        class Hat:
            def __init__(self, size): self.size = size
            def sizes(self): yield {}
    """
    new = old.format("self.size + 1 if self.size == 57 else self.size")
    assert near(old.format("self.size + 1"), new, "[*Hat(57).sizes()]") is Near.DIFFERS_CLOSE


def test_only_the_new_rows_of_an_old_table_are_switched_off(call):
    old = "ODD = {{'ox': 'oxen'{}}}\ndef many(word): return f\"{{ODD.get(word, word + 's')}}\"\n"
    new, both = old.format(", 'hat': 'hatter'"), "many('ox'), many('hat')"
    assert call(old.format(""), new, NOW, both, off=EVERY_CHECK)[0] == ("oxen", "hats")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("return 28 + (n != 14) * 3", "return 28 if n + 1 == 15 else 31", Near.AGREES),
        ("return 0 if 3 * n == 42 else 5", "return 0 if n == 14 else 7", Near.AGREES),
        ("print(n)", "print(n if n == 14 else 0)", Near.UNKNOWN),
        ("return n", "\n    while n != 14 or n < 0: n -= 1\n    return n if n == 14 else 0", None),
    ],
    ids=["refactor", "old special value", "unseen effect", "endless loop"],
)
def test_what_near_inputs_show_of_other_changes(near, old, new, expected):
    tracer = sys.gettrace()
    found = near(f"def f(n): {old}\n", f"def f(n): {new}\n", "f(14)")
    assert found is (Near.DIFFERS_CLOSE if expected is None else expected)
    assert sys.gettrace() is tracer


@pytest.mark.parametrize(
    "new",
    [
        guarded("name is None or not name or size == 0 or name == ''"),
        guarded("isinstance(name, bytes) or size == 1 or len(name) == 2"),
        guarded("size > 1000 or 10 <= size < 100"),
        guarded(r"name.startswith('-') or re.fullmatch(r'\d+', name)"),
        guarded("name == 'unheard'"),
        guarded("sys.platform == 'hat'", "import sys"),
        OLD + "def unused(name): return name == 'Red Hat'\n",
    ],
    ids=["empty", "type", "limits", "syntax", "in no test", "platform", "new function"],
)
def test_the_usual_new_branch_needs_no_run(new):
    code, change = edited({"app.py": OLD, "tests/test_app.py": TEST}, {"app.py": new})
    assert NewConditions(code, change).find() == []


@pytest.mark.parametrize(
    ("new", "validates"),
    [
        (broken("if name != 'Hat': raise ValueError"), True),
        (broken("assert name == 'Hat'"), True),
        (broken("if name == 'Hat': pass", "elif size: pass", "else: raise ValueError"), True),
        (broken("found = re.match('Hat', name)", "if not found: raise ValueError"), True),
        (broken("if not ok(name): raise ValueError", above="def ok(n): return n == 'Hat'"), True),
        (broken("try: int(name)", "except ValueError:", "    if name != 'Hat': raise"), False),
        (broken("if name == 'Hat': return ''", "if size > 9: raise ValueError"), False),
    ],
)
def test_a_raise_is_validation_only_if_the_condition_decides_it(new, validates):
    code, change = edited({"app.py": OLD, "tests/test_app.py": TEST}, {"app.py": new})
    assert any(new_rejections(code, NewConditions(code, change).find())) is validates


def test_a_chain_that_becomes_a_table_needs_no_run():
    old = "def size(name):\n    if name == 'Red Hat': return 1234\n    return 7\n"
    new = "SIZES = {'Red Hat': 1234}\ndef size(label): return SIZES.get(label, 7)\n"
    code, change = edited({"app.py": old, "tests/test_app.py": TEST}, {"app.py": new})
    assert NewConditions(code, change).find() == []
