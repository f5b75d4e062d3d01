"""Which mutants are made of which code."""

import ast
import inspect
import textwrap
from pathlib import Path

import pytest

from pytest_verel.graders.mutation.generate import MutantGenerator
from pytest_verel.graders.mutation.project_names import ProjectNames
from pytest_verel.system.changed_lines import Written
from pytest_verel.system.product_code import ProductCode


def mutants(text, changed=None):
    text = textwrap.dedent(text).lstrip("\n")
    lines = changed or set(range(1, text.count("\n") + 2))
    names = ProjectNames(ProductCode(["app.py"], lambda _: text))
    return text, MutantGenerator("app.py", 0, text, ast.parse(text), Written(lines), names).mutants


def edits(text, changed=None):
    text, made = mutants(text, changed)
    return [" ".join(" ".join(m.edit.diff(text)[1]).split()) for m in made if m.edit]


def in_function(body):
    return "async def f(a, b, c):\n" + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = a < b <= c", ["x = a <= b <= c", "x = a < b < c"]),
        ("x = a == b", ["x = a != b"]),
        ("x = (a)is not(b)", ["x = (a)is(b)"]),
        ("x = a  not  in  b", ["x = a in b"]),
        ("x = a + b * c", ["x = a - b * c", "x = a + b / c"]),
        ("x = (a  # - a comment\n + b)", ["- b)"]),
        ("a //= b", ["a *= b"]),
        ("x = a & b", ["x = a | b"]),
        ("x = -a", ["x = a"]),
        ("x = a and b", ["x = a or b"]),
        ("x = not a", ["x = a"]),
        ("x = True", ["x = False"]),
        ("x = 'é', 0.1, -1, 0xFF", ["x = 'é', 1.1, -1, 0xFF", "x = 'é', 0.1, -2, 0xFF", "x = 'é', 0.1, -1, 0x100"]),
        ("if a.b: x = c", ["if not a.b: x = c"]),
        ("while a or b: x = c", ["while a and b: x = c", "while not (a or b): x = c"]),
        ("x = [i for i in a if i]", ["x = [i for i in a if not i]"]),
        ("x = a if b else c", ["x = a if not b else c"]),
        ("return a.b", ["return None"]),
        ("return-a", ["return a", "return None"]),
        ("return 3", ["return 4"]),
        ("messages = a['to'] == b", ["messages = a['to'] != b"]),
        ("match a:\n    case 18: x = b", ["case 19: x = b"]),
        ("a.save()", ["pass"]),
        ("await a.save()", ["pass"]),
        ("x = lambda: a + b", ["x = lambda: a - b"]),
    ],
)  # fmt: skip
def test_each_operator_makes_the_smallest_edit(code, expected):
    assert edits(in_function(code)) == expected


def test_definitions_of_every_kind_are_covered():
    text = """
        LIMIT = 3
        MODE = "fast"
        @retry(times=2)
        def f(n=5): return n
        class C:
            size: int = 7
            @property
            def p(self): return self.q
    """
    assert set(edits(text)) == {
        *("LIMIT = 4", 'MODE = "fastX"', "@retry(times=3)", "size: int = 8"),
        *("def f(n=6): return n", "def f(n=5): return None", "def p(self): return None"),
    }


@pytest.mark.parametrize(
    "code",
    [
        "logger.info('%d items', a + 1)",
        "self._log.debug(a > 1)",
        "logging.getLogger(__name__).warning(1)",
        "warnings.warn('old', stacklevel=2)",
        "print(a * 2)",
        "if a > 3:\n    log.warning('many')",
        "raise ValueError('bad %d' % (a + 1))",
        "msg = 'one' if a == 1 else 'many'",
        "x = f'{a + 1}'",
        "x = 'total: ' + a",
        "x: Literal[1] = a",
        "x = cast(Literal[3], a)",
        "x = isinstance(a, int | str)",
        "def g(n: Annotated[int, 3]) -> Literal[True]: x = n",
        "assert a > 1, 'why'",
        "x = a + 1  # pragma: no mutate",
        "if a > 1:  # pragma: no cover\n    return 3",
        "x = g(  # pragma: no mutate\n    1,\n)",
        "@wrap(1)  # pragma: no mutate\ndef g():\n    return 1",
        "x = g(a, timeout=5)",
        "x = sys.platform == 'win32'",
        "x = a if current_app.testing else b + 5",
        "request.get_data()",
        "index = -1",
        "API_KEY = 'abc123'",
        "yield g(a)",
    ],
)
def test_what_no_useful_test_would_pin_is_left_alone(code):
    assert edits(in_function(code)) == []


@pytest.mark.parametrize(
    ("code", "equivalent"),
    [
        ("x = a + 0", "a - 0"),
        ("x = a * 1", "a / 1"),
        ("x = a if a > b else b", ">="),
        ("x = -a if a < 0 else a", "<="),
        ("if a > b:\n    a = b", ">="),
        ("if a > b:\n    return a\nreturn b", ">="),
        ("if a < b:\n    return b\nif a > c:\n    return c\nreturn a", "="),
        ("x = a.split(',', 1)[0]", "2"),
        ("return a.replace(b, c, 1)", "2"),
        ("return a > datetime.now(b)", ">="),
        ("return secrets.token_urlsafe(16)", "17"),
        ("return max(a.most_common(1), default=1)", "2"),
        ("if a == b:\n    return\nx = a > b", ">="),
        ("x = a and a[-1] == b", " or "),
        ("if a >= 60:\n    a -= 60", "-= 61"),
    ],
)
def test_plainly_equivalent_mutants_are_not_made(code, equivalent):
    made = edits(in_function(code))
    assert made
    assert not [edit for edit in made if equivalent in edit]


def test_a_pragma_ends_with_its_clause_and_a_string_is_no_pragma():
    code = """
        if a:  # pragma: no cover
            x = 1
        else:
            x = "# pragma: no mutate", 2
    """
    assert edits(in_function(code)) == ['x = "# pragma: no mutate", 3']


@pytest.mark.parametrize(
    ("code", "optional"),
    [
        ("if sys.platform == 'plan9':\n    x = 1", True),
        ("if sys.platform != 'plan9':\n    x = 1", False),
        ("if a and sys.platform.startswith('plan9'):\n    x = 1", True),
        ("if a or os.name == 'plan9':\n    x = 1", False),
        ("if sys.version_info < (3, 9):\n    x = 1", True),
        ("if sys.version_info[:2] >= (3, 9):\n    pass\nelse:\n    x = 1", True),
        ("if sys.platform != 'plan9':\n    return\nx = 1", True),
        ("if typing.TYPE_CHECKING:\n    x = 1", True),
        ("if __name__ == '__main__':\n    x = 1", True),
        ("if not settings.TESTING:\n    x = 1", True),
        ("if settings.TESTING:\n    x = 1", False),
        ("if compat.IS_WINDOWS:\n    x = 1", True),
        ("if a == Outcome.WIN:\n    return\nx = 1", False),
        ("if a.is_win:\n    x = 1", False),
        ("def sliding_windows():\n    x = 1", False),
        ("def open_on_windows():\n    x = 1", True),
        ("if PLAN9:\n    x = 1", True),
        ("if not PLAN9:\n    x = 1", False),
        ("try:\n    import fast\nexcept ImportError:\n    x = 1", True),
        ("try:\n    import fast\nexcept OSError:\n    x = 1", False),
    ],
)
def test_code_that_cannot_run_here_need_not_be_reached(code, optional):
    _, made = mutants(
        "import compat, Outcome\nPLAN9 = sys.platform == 'plan9'\n" + in_function(code)
    )
    assert [m.optional for m in made if m.edit and m.edit.replacement == "2"] == [optional]


@pytest.mark.parametrize(
    ("decorator", "body", "optional"),
    [
        ("@cli.command()", "from alembic import main; main(argv=['upgrade', 'head'])", True),
        ("@shared_task", "return mail.send(a)", True),
        ("@app.post('/')", "return mail.send(a)", False),
        ("@cli.command()", "send(a + 1)", False),
        ("@cli.command()", "User.objects.all().delete()", False),
        ("@cli.command()", "check(a); send(a)", False),
    ],
)
def test_a_command_that_only_launches_a_function_need_not_be_reached(decorator, body, optional):
    _, made = mutants(f"{decorator}\ndef f(a):\n    {body}\n")
    assert {mutant.optional for mutant in made} == {optional}


def test_only_the_changed_rows_of_a_table_are_mutated():
    assert edits("RATES = {\n    'a': 1,\n    'b': 2,\n}\n", changed={3}) == ["'b': 3,"]


@pytest.mark.parametrize("module", [textwrap, pytest.raises])
def test_every_mutant_of_real_code_is_valid_python_and_another_program(module):

    text, made = mutants(Path(inspect.getfile(module)).read_text("utf-8"))
    sample = [mutant for mutant in made if mutant.edit][:: len(made) // 25]
    programs = {ast.dump(ast.parse(mutant.edit.apply(text))) for mutant in sample}
    assert len(programs - {ast.dump(ast.parse(text))}) == len(sample) > 10
