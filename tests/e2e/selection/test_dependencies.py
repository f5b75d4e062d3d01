"""Each way in which a test can depend on a change. In each, the change breaks `test_b`."""

import re
from string import ascii_lowercase

import pytest
from support.selection import edit, failed, ran, recorded, select

TESTS = "tests/test_it.py"
ONE_TO_TWO = {"app.py": ("1", "2")}


def case(app, check="app.get() == 1", change=ONE_TO_TWO, *, first="pass", top="", files=()):
    """`test_a` runs `first`, in another file. `top` opens both files."""
    head = f"import os, pathlib, subprocess, sys, threading\nimport pytest\nimport app\n{top}\n"
    tests = {
        "tests/test_a.py": f"{head}def test_a(request): {first}\n",
        TESTS: f"{head}def test_b(request): assert {check}\n",
    }
    return {"app.py": app, **tests, **dict(files)}, change


def cached(app, change=ONE_TO_TWO, **options):
    """Only `test_a` runs `compute`."""
    return case(f"def compute(): return 1\n{app}", change=change, first="app.get()", **options)


SHARED = "request.getfixturevalue('shared')"
FIXTURE = "import pytest, app\n@pytest.fixture(scope='session')\ndef shared():\n "
READ = "def get(): return int(open('n.txt').read())"
NUMBER = {"n.txt": "1"}

NARROW = {
    "function": case("def get(): return 1"),
    "inner function": case("def make():\n def get(): return 1\n return get\nget = make()"),
    "closure's value": case("def make():\n n = 1\n return lambda: n\nget = make()"),
    "lambda": case("get = lambda: 1"),
    "constant": case("N = 1\ndef get(): return N"),
    "constant in the test": case("N = 1", "app.N == 1"),
    "constant by getattr": case("LIMIT = 1", "getattr(app, 'limit'.upper()) == 1"),
    "constant by globals": case("LIMIT = 1\ndef get(): return globals()['limit'.upper()]"),
    "constant by import_module": case(
        "from importlib import import_module\ndef get(): return vars(import_module('CD'.lower()))['mn'.upper()]",
        change={"cd.py": "MN = 2"},
        first="import cd",
        files={"cd.py": "MN = 1"},
    ),
    "constant of a constant": case(
        "from base import N as M\nK = M + 0\ndef get(): return K",
        change={"base.py": "N = 2"},
        files={"base.py": "N = 1"},
    ),
    "star import": case(
        "from base import *\ndef get(): return N",
        change={"base.py": "N = 2"},
        files={"base.py": "N = 1"},
    ),
    "another import": case(
        "from one import n\ndef get(): return n",
        change={"app.py": ("one", "two")},
        files={"one.py": "n = 1", "two.py": "n = 2"},
    ),
    "called on import": case("def compute(): return 1\nN = compute()\ndef get(): return N"),
    "order of statements": case(
        "N = 0\nN = 1\ndef get(): return N", change={"app.py": ("N = 0\nN = 1", "N = 1\nN = 0")}
    ),
    "table filled on import": case("T = {}\nT['a'] = 1\ndef get(): return T['a']"),
    "class attribute": case("class A:\n n = 1\nclass B(A): ...\nb = B()\ndef get(): return b.n"),
    "dataclass": case(
        "from dataclasses import *\n@dataclass\nclass A:\n n: int = 1\ndef get(): return astuple(A())[0]"
    ),
    "enum": case("import enum\nclass A(enum.Enum):\n X = 1\ndef get(): return [*A][0].value"),
    "default": case("def get(n=1): return n"),
    "default by name": case("N = 1\ndef get(n=N): return n"),
    "docstring": case("def get():\n 'is 1'", "app.get.__doc__ == 'is 1'"),
    "signature": case("def get(a1): ...", "'a1' in str(__import__('inspect').signature(app.get))"),
    "decorator's argument": case(
        "def give(n): return lambda f: lambda: n\n@give(1)\ndef get(): ..."
    ),
    "new decorator": case(
        "def none(f): return lambda: None\ndef get(): return 1",
        change={"app.py": ("def get", "@none\ndef get")},
    ),
    "new registration": case(
        "ALL = []\ndef register(f): ALL.append(f)\ndef get(): return len(ALL)\nimport plugins",
        change={"plugins.py": ("def two", "@register\ndef two")},
        files={"plugins.py": "from app import register\n@register\ndef one(): ...\ndef two(): ..."},
    ),
    "new subclass": case(
        "class A: ...\nclass B(A): ...\ndef get(): return len(A.__subclasses__())\n",
        change={"app.py": ("def get", "class C(A): ...\ndef get")},
    ),
    "new override": case(
        "class A:\n def n(self): return 1\nclass B(A):\n x = 0\ndef get(): return B().n()",
        change={"app.py": ("x = 0", "x = 0\n def n(self): return 2")},
    ),
    "new dunder": case(
        "class A:\n x = 0\na = A()", "app.a", {"app.py": ("x = 0", "def __len__(self): return 0")}
    ),
    "shadowed builtin": case(
        "def get(): return abs(1)\n", change={"app.py": ("def get", "def abs(n): ...\ndef get")}
    ),
    "patched by another test file": case(
        "N = 1\ndef get(): return N",
        change={"tests/test_a.py": ("import app", "import app\napp.N = 2")},
    ),
    "parameters": case(
        "ROWS = [1]",
        files={
            TESTS: "import app, pytest\n@pytest.mark.parametrize('n', app.ROWS, ids=['x'])\ndef test_b(n): assert n == 1"
        },
    ),
    "line number": case(
        "import sys\ndef get(): return sys._getframe().f_lineno - 1",
        change={"app.py": ("sys\n", "sys\n\n")},
    ),
    "source text": case(
        "def f(): ...  # 1",
        "'1' in __import__('inspect').getsource(app.f)",
        first="__import__('inspect').getsource(app.f)",
    ),
    "evaluated text": case("N = 1", "eval('app.N + 0') == 1"),
    "run as a script": case(
        "if __name__ == '__main__': N = 1",
        "__import__('runpy').run_module('app', run_name='__main__')['N'] == 1",
    ),
    "lazy import": case(
        "def get():\n from late import N\n return N",
        change={"late.py": "N = 2"},
        first="app.get()",
        files={"late.py": "N = 1"},
    ),
    "lru_cache": cached("import functools\n@functools.cache\ndef get(): return compute()"),
    "global": cached(
        "_n = None\ndef get():\n global _n\n if _n is None: _n = compute()\n return _n"
    ),
    "table": cached("T = {}\ndef fill(): T[0] = compute()\ndef get():\n T or fill()\n return T[0]"),
    "aliased table": cached(
        "T = {}\ndef table(): return T\ndef get():\n t = table()\n if not t: t[0] = compute()\n return t[0]"
    ),
    "default as a cache": cached("def get(t=[]):\n t or t.append(compute())\n return t[0]"),
    "own decorator": cached(
        "def keep(f):\n t = {}\n def g():\n  if not t: t[0] = f()\n  return t[0]\n return g\n@keep\ndef get(): return compute()"
    ),
    "singleton": cached(
        "class A:\n it = None\n def __init__(self): self.n = compute()\ndef get():\n A.it = A.it or A()\n return A.it.n"
    ),
    "cached_property": cached(
        "import functools\nclass A:\n @functools.cached_property\n def n(self): return compute()\na = A()\ndef get(): return a.n"
    ),
    "slot": cached(
        "class A:\n __slots__ = ['n']\n def get(self):\n  if not hasattr(self, 'n'): self.n = compute()\n  return self.n\na = A()\ndef get(): return a.get()"
    ),
    "cache filled on import": cached(
        "T = {}\ndef get():\n if not T: T[0] = compute()\n return T[0]\nN = get()"
    ),
    "cached constant": case(
        "import functools\nN = 1\ndef compute(): return N\n@functools.cache\ndef get(): return compute()",
        first="app.get()",
    ),
    "cached file": case(
        "import functools\n@functools.cache\n" + READ,
        change={"n.txt": "2"},
        first="app.get()",
        files=NUMBER,
    ),
    "left by a test": case(
        "T = []\ndef put(n): T.append(n)\ndef compute(): return 1\ndef get(): return T[0]",
        first="app.put(app.compute())",
    ),
    "needs what a test left": case(
        "T = []\ndef put(n): T.append(n)\ndef get(): return T[0] * 1", first="app.put(1)"
    ),
    "newly left by a test": case(
        "N = 1\ndef put(n):\n global N\n N = n\ndef get(): return N",
        change={"tests/test_a.py": (": pass", ": app.put(2)")},
    ),
    "variable left by a test": case(
        "", "'LEFT' not in os.environ", {"tests/test_a.py": (": pass", ": os.environ['LEFT'] = ''")}
    ),
    "shared fixture": case(
        "def get(): return 1",
        f"{SHARED} == 1",
        first=SHARED,
        files={"conftest.py": FIXTURE + "return app.get()"},
    ),
    "shared fixture's cache": case(
        "class A:\n n = None\n def get(self):\n  self.n = self.n or compute()\n  return self.n\ndef compute(): return 1",
        f"{SHARED}.get() == 1",
        first=f"{SHARED}.get()",
        files={"conftest.py": FIXTURE + "return app.A()"},
    ),
    "fixture that overrides": case(
        "",
        f"{SHARED} == 1",
        {"tests/conftest.py": FIXTURE + "return 2"},
        files={"conftest.py": FIXTURE + "return 1", "tests/conftest.py": "import pytest, app"},
    ),
    "file": case(READ, change={"n.txt": "2"}, files=NUMBER),
    "file read on import": case(
        "N = int(open('n.txt').read())\ndef get(): return N", change={"n.txt": "2"}, files=NUMBER
    ),
    "deleted file": case("", "pathlib.Path('n.txt').is_file()", {"n.txt": None}, files=NUMBER),
    "missing file": case("", "not os.path.exists('n.txt')", NUMBER),
    "missing path": case("", "not pathlib.Path('n.txt').exists()", NUMBER),
    "size of a file": case("", "os.path.getsize('n.txt') == 1", {"n.txt": "22"}, files=NUMBER),
    "listing": case("", "len([*pathlib.Path('d').glob('*')]) == 1", {"d/b": ""}, files={"d/a": ""}),
    "file outside": case(
        "", "open('../far').read() == '1'", {"../far": "2"}, files={"../far": "1"}
    ),
    "file that C reads": case(
        "import ctypes\nc = ctypes.CDLL(None)\ndef get(): return c.access('n.txt'.encode(), 0) + 1",
        change={"n.txt": None},
        files=NUMBER,
    ),
    "child process": case(
        "N = 1", "subprocess.getoutput(f'{sys.executable} -c \"import app; print(app.N)\"') == '1'"
    ),
    "thread": case(
        "from concurrent.futures import ThreadPoolExecutor\nP = ThreadPoolExecutor()\ndef f(): return 1\ndef get(): return P.submit(f).result()",
        first="app.get()",
    ),
    "generator": case(
        "def f():\n while True: yield 1\nG = f()\ndef get(): return next(G)", first="app.get()"
    ),
}
WIDE = {
    "thread that serves every test": case(
        "import queue, threading\nI, O = queue.Queue(), queue.Queue()\ndef serve():\n while I.get(): O.put(1)\n"
        "G = threading.Thread(target=serve, daemon=True)\n"
        "def get():\n G.is_alive() or G.start()\n I.put(True)\n return O.get(timeout=20)",
        first="app.get()",
    ),
    "lazy import that now fails": case(
        "def get():\n import late\n return 1",
        change={"late.py": "N = 1 / 0"},
        first="app.get()",
        files={"late.py": "N = 1"},
    ),
    "new conftest": case(
        "N = 1\ndef get(): return N", change={"tests/conftest.py": "import app\napp.N = 2"}
    ),
    "new autouse fixture": case(
        "",
        "'X' not in os.environ",
        {
            "conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef x(monkeypatch): monkeypatch.setenv('X', '')"
        },
        files={"conftest.py": "import pytest"},
    ),
    "new hook": case(
        "",
        "True",
        {"conftest.py": "def pytest_runtest_call(item): assert item.name != 'test_b'"},
        files={"conftest.py": ""},
    ),
    "setting": case(
        "import warnings\ndef get(): return warnings.warn('') or 1",
        change={"pyproject.toml": ('["."]', '["."]\nfilterwarnings = "error"')},
    ),
    "module that shadows": case("import colorsys", "app.colorsys.__doc__", {"colorsys.py": ""}),
    "optional module": case(
        "try: import extra\nexcept ImportError: extra = None", "not app.extra", {"extra.py": ""}
    ),
    "the process": case(
        "import decimal\n",
        "str(app.decimal.Decimal(1) / 3)[5:]",
        {"app.py": ("\n", "\ndecimal.getcontext().prec = 2")},
    ),
    "installed module": case(
        "import sys\nsys.path.append('site-packages')\nfrom lib import get",
        change={"site-packages/lib.py": ("1", "22")},
        files={"site-packages/lib.py": "def get(): return 1"},
    ),
    "file that a library keeps": case(
        "import sys\nsys.path.append('site-packages')\nfrom lib import get",
        change={"n.txt": "2"},
        first="app.get()",
        files={"site-packages/lib.py": "import functools\n@functools.cache\n" + READ, **NUMBER},
    ),
    "module that a library reads": case(
        "import sys\nsys.path.append('site-packages')\nfrom lib import get\nimport conf",
        change={"conf.py": "N = 2"},
        files={
            "site-packages/lib.py": "import importlib\ndef get(): return importlib.import_module('conf').N",
            "conf.py": "N = 1",
        },
    ),
}


#: Each case gets its own spelling of these, so that all can share a project and none helps another.
OWN_NAMES = re.compile(
    r"\b(app|base|one|two|cd|CD|mn|MN|late|plugins|get|compute|limit|LIMIT|put|register|make"
    r"|shared|table|fill|keep|ROWS|ALL|it|_n|[NMKTABCGPadfgnt]|test_it|test_[ab])\b(?!['{])"
    r"|(?<=')(app|CD|mn|limit|shared|N|n|d)(?=')"
)


def spelt(value, suffix):
    if isinstance(value, dict):
        return {spelt(key, suffix): spelt(each, suffix) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(spelt(each, suffix) for each in value)
    if value is None:
        return None
    value = re.sub(r"^(tests/)?(?=conftest)|^tests/", lambda m: f"cases/{suffix}/{m[0]}", value)
    return OWN_NAMES.sub(
        lambda m: m[0] + "_" + (suffix.upper() if m[0].isupper() else suffix), value
    )


SUFFIXES = dict(zip(NARROW, (a + b for a in "xyz" for b in ascii_lowercase), strict=False))


def test_each_change_runs_the_test_that_it_breaks_and_no_bystander(folder):
    cases = [spelt(NARROW[name], suffix) for name, suffix in SUFFIXES.items()]
    files, changes = (
        {k: v for each in side for k, v in each.items()} for side in zip(*cases, strict=True)
    )
    arguments = ["-v", "--import-mode=importlib"]

    result = select(edit(recorded(folder, files, *arguments), changes), *arguments)

    broken = {test.partition("[")[0] for test in failed(result)}
    assert [name for name, suffix in SUFFIXES.items() if f"test_b_{suffix}" not in broken] == []
    assert "test_bystander" not in ran(result), result.output


@pytest.mark.parametrize("name", WIDE)
def test_a_change_that_may_reach_any_test_runs_the_one_that_it_breaks(folder, name):
    files, change = WIDE[name]
    result = select(edit(recorded(folder, files), change), "-v")
    assert ("test_b" in failed(result), result.status) == (True, 1), result.output


def test_a_project_in_the_temporary_folder_is_no_temporary_file(folder, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(folder.root.parent))
    files, change = case("def get(): return 1")
    assert ran(select(edit(recorded(folder, files), change))) == {"test_b": "failed"}


def test_a_variable_runs_only_the_tests_that_read_it(folder):
    project = recorded(folder, case("import os\ndef get(): return int(os.getenv('N', 1))")[0])

    assert ran(select(project, env={"OTHER": "2"})) == {}
    assert ran(select(project, env={"N": "2"})) == {"test_b": "failed"}


APP = "N = 1\nM = 2\ndef get(): return N\ndef other(): return M\nclass A:\n x = 1\n"


def test_changes_that_no_test_uses_run_none(folder):
    project = recorded(folder, case(APP)[0])
    for change in [
        ("return N", "return (N)  # as before"),
        ("return M", "return 0"),
        ("M = 2", "M = 3"),
        ("x = 1", "x = 2"),
        ("N = 1", "import json\nN = 1\ndef more(): return json.dumps(N)"),
    ]:
        edit(project, {"app.py": change})

    result = select(project.write({"README.md": "words", "unused.py": "1 / 0"}), "-v")

    assert (result.outcome, ran(result)) == (("pass", True, 0), {}), result.output
