"""Each way in which a test can depend on a change. In each, the change breaks `test_b`."""

import re
from string import ascii_lowercase

import pytest
from support.selection import edit, failed, ran, recorded, select

TESTS = "tests/test_it.py"
ONE_TO_TWO = {"app.py": ("1", "2")}
OF_LOAD = "import functools\n@functools.cache\ndef get(): return load()"
MEMO = "def keep(f):\n t = {}\n def g():\n  if not t: t[0] = f()\n  return t[0]\n return g\n"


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


def with_a_class(app):
    return case(f"class A: ...\n{app}")


def in_base(app, **files):
    others = {f"{name}.py": text for name, text in files.items()}
    return case(app, change={"base.py": "N = 2"}, files={"base.py": "N = 1", **others})


def in_package(app, init):
    files = {"pkg/__init__.py": init, "pkg/base.py": "N = 1"}
    return case(app, change={"pkg/base.py": "N = 2"}, files=files)


def plugin(app, old, new):
    """A line more in another module makes `get` count two."""
    text = f"from app import *\n{old}\n"
    return case(
        f"{app}\nimport plugins", change={"plugins.py": text + new}, files={"plugins.py": text}
    )


def own_file(text, app="def get(): return 1", change=ONE_TO_TWO, **files):
    """Its `test_a` and `test_b` are in one file."""
    others = {f"{name}.py": each for name, each in files.items()}
    return {"app.py": app, TESTS: f"import os, pytest, unittest, app\n{text}", **others}, change


def imported_elsewhere(app, module, files):
    """Only the file of `test_a` imports that module."""
    importer = {"tests/test_a.py": f"import {module}\ndef test_a(): ..."}
    return case(app, change=HARMLESS, files=importer | files)


COUNT = "def get(): return len(ALL)"
BOTH = "def test_a(shared): ...\ndef test_b(shared): assert shared == 1"
SHARED = "request.getfixturevalue('shared')"
FIXTURE = "import pytest, app\n@pytest.fixture(scope='session')\ndef shared():\n "
READ = "def get(): return int(open('n.txt').read())"
NUMBER = {"n.txt": "1"}
LAZY = """
    import importlib
    def __getattr__(name):
        if not name.isupper(): raise AttributeError
        return getattr(importlib.import_module(".base", __name__), name)
"""

NARROW = {
    "cache filled through an imported object": case(
        "import functools\nfrom base import it\n@functools.cache\ndef get(): return it.pop()",
        change={"base.py": ("1", "2")},
        first="[app.it.pop() for _ in 'abc'], app.get()",
        files={
            "base.py": "class A:\n def parse(self): return 1\nclass B:\n def pop(self): return A().parse()\nit = B()"
        },
    ),
    "cache filled through a computed name": cached(
        "import functools\nclass A:\n def on_x(self): return compute()\n@functools.cache\ndef get(k='x'): return getattr(A(), f'on_{k}')()"
    ),
    "constant from a module imported by name": case(
        "import importlib\nN = importlib.import_module('base').compute()\ndef get(): return N",
        change={"base.py": ("1", "2")},
        files={"base.py": "def compute(): return 1"},
    ),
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
    "optional table": cached(
        "T = {}\ndef get(t=None):\n if t is None: t = T\n if not t: t[0] = compute()\n return t[0]"
    ),
    "table as an argument": cached(
        "T = {}\ndef look(t=None):\n if not t: t[0] = compute()\n return t[0]\ndef get(): return look(T)"
    ),
    "UserDict": cached(
        "import collections\nT = collections.UserDict()\ndef get():\n if not T: T[0] = compute()\n return T[0]"
    ),
    "ChainMap": cached(
        "import collections\nT = collections.ChainMap()\ndef get():\n if not T: T[0] = compute()\n return T[0]"
    ),
    "weak keys": cached(
        "import weakref\nT = weakref.WeakKeyDictionary()\ndef get():\n if get not in T: T[get] = compute()\n return T[get]"
    ),
    "own kind of UserDict": cached(
        "import collections\nclass A(collections.UserDict): ...\nT = A()\ndef get():\n if not T: T[0] = compute()\n return T[0]"
    ),
    "own decorator": cached(
        "def keep(f):\n t = {}\n def g():\n  if not t: t[0] = f()\n  return t[0]\n return g\n@keep\ndef get(): return compute()"
    ),
    "closure": cached(MEMO + "get = keep(compute)"),
    "closure of a lambda": cached(MEMO + "get = keep(lambda: compute())"),
    "closure of a partial": cached(
        MEMO + "import functools\nK = functools.partial(compute)\nget = keep(K)"
    ),
    "closure of a method": cached(
        MEMO + "class A:\n def n(self): return compute()\na = A()\nget = keep(a.n)"
    ),
    "closure of an alias": cached(MEMO + "a = compute\nb = a\nget = keep(b)"),
    "closure that calls its argument": cached(
        "def keep():\n t = {}\n def g(f):\n  if not t: t[0] = f()\n  return t[0]\n return g\nonce = keep()\ndef get(): return once(compute)"
    ),
    "cache of a bound method": cached(
        "class A:\n def n(self): return compute()\nload = A().n\n" + OF_LOAD
    ),
    "cache of another module's alias": case(
        "import base\n" + OF_LOAD.replace("load", "base.load"),
        change={"base.py": ("1", "2")},
        first="app.get()",
        files={"base.py": "class A:\n def n(self): return 1\nload = A().n"},
    ),
    "cache that one import fills and another reads": case(
        "import base\nALL = []\nALL.append(base.fill())\ndef get(): return ALL[0]",
        change={"base.py": ("1", "2")},
        files={
            "base.py": "import functools\ndef compute(): return 1\n@functools.cache\ndef fill(): return compute()\nN = fill()"
        },
    ),
    "cache of an alias": cached("a = compute\nb = a\nload = b\n" + OF_LOAD),
    "cache of a made function": cached(
        "def make():\n def inner(): return compute()\n return inner\nload = make()\n" + OF_LOAD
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
    "import as": in_package("import pkg.base as one\ndef get(): return one.N", ""),
    "dotted import": in_package("import pkg.base\ndef get(): return pkg.base.N", ""),
    "re-export": in_package("import pkg\ndef get(): return pkg.M", "from .base import N as M"),
    "re-export by star": in_package(
        "from pkg import N\ndef get(): return N", "from .base import *"
    ),
    "relative module": in_package(
        "from pkg import get", "from . import base\ndef get(): return base.N"
    ),
    "module under another name": in_package(
        "from pkg import one\ndef get(): return one.N", "from . import base as one"
    ),
    "name from a module under another name": in_base(
        "from two import one\ndef get(): return one.N", two="import base as one"
    ),
    "one of two modules": in_base(
        "try: import base as one\nexcept ImportError: import json as one\ndef get(): return one.N"
    ),
    "import in a function": in_base("def get():\n import base as one\n return one.N"),
    "module in a variable": in_base("import base\none = base\ndef get(): return one.N"),
    "importorskip": in_base("import pytest\ndef get(): return pytest.importorskip('base').N"),
    "importorskip on import": in_base(
        "import pytest\none = pytest.importorskip('base')\ndef get(): return one.N"
    ),
    "lazy export": in_package(
        "import pkg\ndef get(): return pkg.N",
        "def __getattr__(n):\n if n != 'N': raise AttributeError\n from .base import N\n return N",
    ),
    "__all__": case(
        "N = 1\nfrom base import *\ndef get(): return N",
        change={"base.py": ("[]", "['N']")},
        files={"base.py": "__all__ = []\nN = 2"},
    ),
    "attribute set on import": with_a_class("a = A()\na.n = 1\ndef get(): return a.n"),
    "class attribute set on import": with_a_class("A.n = 1\ndef get(): return A.n"),
    "nested attribute set on import": with_a_class(
        "a = A()\na.t = {}\na.t[0] = 1\ndef get(): return a.t[0]"
    ),
    "attribute set in a loop": with_a_class("for g in [A]: g.n = 1\ndef get(): return A.n"),
    "attribute set by a function": with_a_class(
        "a = A()\ndef fill(): a.n = 1\nfill()\ndef get(): return a.n"
    ),
    "setattr on import": with_a_class("for g in ['n']: setattr(A, g, 1)\ndef get(): return A.n"),
    "table handed to a function": case(
        "T = {}\ndef fill(t): t[0] = 1\nfill(T)\ndef get(): return T[0]"
    ),
    "table handed on": case(
        "T = {}\ndef fill(t, n): t[0] = n\ndef make(): fill(T, 1)\nmake()\ndef get(): return T[0]"
    ),
    "table handed to Python": case(
        "import heapq\nT = []\nheapq.heappush(T, 1)\ndef get(): return T[0]"
    ),
    "table under another name": case("T = {}\nK = T\nK[0] = 1\ndef get(): return T[0]"),
    "global set by a function": case(
        "N = 0\ndef fill():\n global N\n N = N or 1\nfill()\ndef get(): return N"
    ),
    "table filled if empty": case(
        "T = {}\ndef fill():\n if not T: T[0] = 1\nfill()\ndef get(): return T[0]"
    ),
    "__init_subclass__": plugin(
        f"ALL = []\nclass A:\n def __init_subclass__(cls):\n  assert cls not in ALL\n  ALL.append(cls)\n{COUNT}",
        "class B(A): ...",
        "class C(A): ...",
    ),
    "registry in a class": plugin(
        "class A:\n t = {}\n def __init_subclass__(cls): cls.t[cls.__name__] = cls\ndef get(): return len(A.t)",
        "class B(A): ...",
        "class C(A): ...",
    ),
    "metaclass": plugin(
        f"ALL = []\nclass M(type):\n def __new__(mcs, *a):\n  g = super().__new__(mcs, *a)\n  if a[1] and g not in ALL: ALL.append(g)\n  return g\nclass A(metaclass=M): ...\n{COUNT}",
        "class B(A): ...",
        "class C(A): ...",
    ),
    "grandchild": plugin(
        "ALL = []\nclass K:\n def __init_subclass__(cls): ALL.append(cls)\nclass A(K): ...\ndef get(): return len(ALL) - 1",
        "class B(A): ...",
        "class C(B): ...",
    ),
    "instances that register": plugin(
        f"ALL = []\nclass A:\n def __init__(self):\n  self.n = len(ALL)\n  ALL.append(self)\n{COUNT}",
        "one = A()",
        "two = A()",
    ),
    "class decorator": plugin(
        f"ALL = []\ndef keep(cls):\n assert cls not in ALL\n ALL.append(cls)\ndef put(cls): keep(cls)\n{COUNT}",
        "@put\nclass B: ...",
        "@put\nclass C: ...",
    ),
    "registry that refuses twins": plugin(
        f"ALL = {{}}\ndef put(n):\n assert n not in ALL\n ALL[n] = repr(n)\n{COUNT}",
        "put(1)",
        "put(2)",
    ),
    "registry object": plugin(
        "class A:\n def __init__(self): self.t = []\n def keep(self, f): self.t.append(f)\na = A()\ndef put(f): a.keep(f)\ndef get(): return len(a.t)",
        "@put\ndef one(): ...",
        "@put\ndef two(): ...",
    ),
    "registry's bound method": plugin(
        f"ALL = []\nput = ALL.append\n{COUNT}", "@put\ndef one(): ...", "@put\ndef two(): ..."
    ),
    "decorator factory": plugin(
        f"ALL = {{}}\ndef put(n):\n def keep(f): ALL[n] = f\n return keep\n{COUNT}",
        "@put(1)\ndef one(): ...",
        "@put(2)\ndef two(): ...",
    ),
    "inherited constructor": case(
        "class A:\n n = 1\n def __init__(self): ...\nclass B(A): ...\ndef get(): return B().n"
    ),
    "property": case(
        "class A:\n @property\n def n(self): return 1\n @n.setter\n def n(self, g): ...\na = A()\ndef get(): return a.n"
    ),
    "no longer a property": case(
        "class A:\n def __init__(self): ...\n @property\n def n(self): return 1\na = A()\ndef get(): return a.n",
        change={"app.py": (" @property\n", "")},
    ),
    "deleted method": case(
        "class A:\n def n(self): ...\n x = 0\na = A()",
        "hasattr(app.a, 'n')",
        {"app.py": (" def n(self): ...\n", "")},
    ),
    "exception's base": case(
        "class A(KeyError): ...\ndef f(): raise A\ndef get():\n try: f()\n except KeyError: return 1",
        change={"app.py": ("A(KeyError)", "A(OSError)")},
    ),
    "generator that no longer is": case(
        "def get(): yield 1", "app.get()", {"app.py": ("yield 1", "return 0")}
    ),
    "nested class": case("class A:\n class B:\n  n = 1\ndef get(): return A.B.n"),
    "partial": case("import functools\ndef f(n): return n\nget = functools.partial(f, 1)"),
    "coroutine": case(
        "import asyncio\nasync def f(): return 1\ndef get(): return asyncio.run(f())"
    ),
    "annotation": case(
        "import typing\nT = 1\ndef f(n: 'T'): ...\ndef get(): return f.__annotations__ and eval(f.__annotations__['n'])"
    ),
    "cached function in a registry": cached(
        "import functools\nALL = []\ndef put(f): ALL.append(f)\n@put\n@functools.cache\ndef fill(): return compute()\ndef get(): return ALL[0]()"
    ),
    "cached function as a default": cached(
        "import functools\n@functools.cache\ndef fill(): return compute()\ndef get(f=fill): return f()"
    ),
    "cached function in a class": cached(
        "import functools\n@functools.cache\ndef fill(): return compute()\nclass A:\n g = staticmethod(fill)\ndef get(): return A.g()"
    ),
    "singleton by __new__": cached(
        "class A:\n it = None\n def __new__(cls):\n  if not cls.it:\n   cls.it = super().__new__(cls)\n   cls.it.n = compute()\n  return cls.it\ndef get(): return A().n"
    ),
    "singleton by metaclass": cached(
        "class M(type):\n t = {}\n def __call__(cls):\n  if cls not in cls.t: cls.t[cls] = super().__call__()\n  return cls.t[cls]\nclass A(metaclass=M):\n def __init__(self): self.n = compute()\ndef get(): return A().n"
    ),
    "function's attribute": cached(
        "def get():\n if not hasattr(get, 'n'): get.n = compute()\n return get.n"
    ),
    "__missing__": cached(
        "class A(dict):\n def __missing__(self, g): return self.setdefault(g, compute())\nT = A()\ndef get(): return T[0]"
    ),
    "defaultdict": cached(
        "import collections\nT = collections.defaultdict(compute)\ndef get(): return T[0]"
    ),
    "cache of a callback in a table": cached(
        "import functools\nK = [compute]\n@functools.cache\ndef get():\n for f in K: return f()"
    ),
    "cache of a mapped callback": cached(
        "import functools\nK = functools.partial(compute)\n@functools.cache\ndef get(): return K()"
    ),
    "cache of a decorated function": case(
        "def keep(f):\n def g(): return f() * 1\n return g\n@keep\ndef compute(): return True\nimport functools\n@functools.cache\ndef get(): return compute()",
        first="app.get()",
    ),
    "cache of registered callbacks": case(
        "import functools\nALL = []\ndef put(f): ALL.append(f)\n@put\ndef compute(): return 1\ndef fill():\n for f in ALL: return f()\n@functools.cache\ndef get(): return fill()",
        first="app.get()",
    ),
    "cache of a renamed import": case(
        "import functools\nfrom base import compute as f\n@functools.cache\ndef get(): return f()",
        change={"base.py": ("1", "2")},
        first="app.get()",
        files={"base.py": "def compute(): return 1"},
    ),
    "cache filled under a patch": case(
        "import functools, os\n@functools.cache\ndef get(): return int(os.getenv('N', 1))",
        change={
            "tests/test_a.py": (
                ": pass",
                ": request.getfixturevalue('monkeypatch').setenv('N', '2'); app.get()",
            )
        },
    ),
    "patched by a new test file": case(
        "N = 1\ndef get(): return N", change={"tests/test_one.py": "import app\napp.N = 2"}
    ),
    "setUpClass": own_file(
        "class TestIt(unittest.TestCase):\n @classmethod\n def setUpClass(cls): cls.n = app.get()\n def test_a(self): ...\n def test_b(self): assert self.n == 1"
    ),
    "setUpModule": own_file(
        "def setUpModule():\n global N\n N = app.get()\ndef test_a(): ...\ndef test_b(): assert N == 1"
    ),
    "parametrized fixture": own_file(
        f"@pytest.fixture(scope='module', params=[0, 3])\ndef shared(): return app.get()\n{BOTH}"
    ),
    "autouse fixture of a class": own_file(
        "class TestIt:\n @pytest.fixture(scope='class', autouse=True)\n @classmethod\n def shared(cls): cls.n = app.get()\n def test_a(self): ...\n def test_b(self): assert self.n == 1"
    ),
    "fixture that extends a shared one": own_file(
        f"@pytest.fixture\ndef shared(shared): return shared\n{BOTH}",
        conftest=FIXTURE + "return app.get()",
    ),
    "fixture's parameters": own_file(
        BOTH,
        "ROWS = [1]",
        conftest="import app, pytest\n@pytest.fixture(params=app.ROWS, ids=['x'])\ndef shared(request): return request.param",
    ),
    "inherited test": own_file(
        "class TestIt(app.A): ...",
        "class A:\n def test_a(self): ...",
        {"app.py": "class A:\n def test_b(self): assert 0"},
    ),
    "skipif": own_file("@pytest.mark.skipif(app.get() == 1, reason='')\ndef test_b(): assert 0"),
    "skipif as text": own_file(
        "@pytest.mark.skipif('app.N == 1')\ndef test_b(): assert 0", "N = 1"
    ),
    "skipped module": own_file(
        "if app.N == 1: pytest.skip('', allow_module_level=True)\ndef test_b(): assert 0", "N = 1"
    ),
    "shared mark": own_file(
        "@app.M\ndef test_b(): assert 0", "import pytest\nM = pytest.mark.skipif(2 > 1, reason='')"
    ),
    "strict xfail": own_file(
        "@pytest.mark.xfail(strict=True)\ndef test_b(): assert app.get() == 2"
    ),
    "resource": case(
        "from importlib.resources import files\ndef get(): return int((files('pkg') / 'x').read_text())",
        change={"pkg/x": "2"},
        files={"pkg/__init__.py": "", "pkg/x": "1"},
    ),
    "package's data": case(
        "import pkgutil\ndef get(): return int(pkgutil.get_data('pkg', 'x'))",
        change={"pkg/x": "2"},
        files={"pkg/__init__.py": "", "pkg/x": "1"},
    ),
    "package's modules": case(
        "import pkgutil, pkg\ndef get(): return len([*pkgutil.iter_modules(pkg.__path__)])",
        change={"pkg/y.py": ""},
        files={"pkg/__init__.py": "", "pkg/x.py": ""},
    ),
    "deep glob": case(
        "import glob\ndef get(): return len(glob.glob('d' + '/**/*.x', recursive=True))",
        change={"d/e/y.x": ""},
        files={"d/e/x.x": ""},
    ),
    "deep rglob": case(
        "",
        "len([*pathlib.Path('d').rglob('x')]) == 1",
        {"d/y/x": ""},
        files={"d/e/x": "", "d/y/z": ""},
    ),
    "file that its first run wrote": case(
        "import pathlib\nP = pathlib.Path('d', 'x')\ndef get():\n P.exists() or P.write_text('1')\n return int(P.read_text())",
        change={"d/x": "2"},
        files={"d/y": ""},
    ),
    "cache filled in another thread": cached(
        "import functools, concurrent.futures as threads\nALL = [compute]\n"
        "@functools.cache\ndef get():\n with threads.ThreadPoolExecutor() as pool: return pool.submit(ALL[0]).result()"
    ),
    "cache filled by a task": case(
        "import asyncio, base\nclass B:\n _n = None\n async def fill(self):\n"
        "  self._n = self._n or (await asyncio.gather(self.it.fetch()))[0]\n  return self._n\n"
        "G = B()\nG.it = base.source\ndef get(): return asyncio.run(G.fill())",
        change={"base.py": ("1", "2")},
        first="app.get()",
        files={"base.py": "class A:\n async def fetch(self): return 1\nsource = A()"},
    ),
    "cache filled from a table, by a function that the test had run": case(
        "import functools\ndef compute(): return 1\nT = {'x': compute, 'y': int}\n"
        "@functools.cache\ndef get(key='x'): return T[key]()",
        first="app.get('y'), app.compute(), app.compute(), app.get()",
    ),
    "class that a package serves lazily": case(
        "from pkg import A\ndef get(): return A.x",
        change={"pkg/base.py": ("1", "2")},
        files={"pkg/__init__.py": LAZY, "pkg/base.py": "class A: x = 1"},
    ),
    "constant that a module serves lazily": case(
        "from base import N\ndef get(): return N",
        change={"base.py": ("1", "2")},
        files={
            "base.py": "T = dict(N=1)\ndef __getattr__(name):\n if name not in T: raise AttributeError\n return T[name]"
        },
    ),
    "model in a quoted annotation": case(
        "import pydantic\nclass A(pydantic.BaseModel):\n rows: 'list[B] | None'\n"
        "class B(pydantic.BaseModel):\n x: int = 1\ndef get(): return A(rows=[{}]).rows[0].x",
        first="app.get()",
    ),
    "part of a class that only a library reads": case(
        "import pydantic\nclass A(pydantic.BaseModel):\n x: int = 0\n"
        "A.__pydantic_fields__['x'].default = 1\nimport base\ndef get(): return base.G(A).default",
        files={"base.py": "def G(kind): return kind.model_fields['x']"},
    ),
    "cache without a decorator that an import fills": case(
        "import base, late\ndef get(): return base.G()",
        change={"base.py": ("1", "2")},
        files={
            "base.py": "import functools\ndef compute(): return 1\nG = functools.lru_cache(compute)",
            "late.py": "import base\nK = base.G()",
        },
    ),
    "rows of a fixture that had none": own_file(
        "def test_b(shared): assert shared == 1",
        change={"conftest.py": ("[]", "[2]")},
        conftest="import pytest\n@pytest.fixture(params=[])\ndef shared(request): return request.param",
    ),
    "signature behind autospec": case(
        "class A:\n def send(self, to): ...",
        "mock.create_autospec(app.A, instance=True).send(0)",
        {"app.py": ("to)", "to, subject)")},
        top="from unittest import mock",
    ),
    "call that is no longer refused": case(
        "class A:\n def post(self): ...\ndef get():\n try: A().post(0)\n except TypeError: return 1",
        change={"app.py": ("(self)", "(self, to)")},
    ),
}
#: The change breaks nothing, but `test_b` would fail if it ran alone.
HARMLESS = {"app.py": ("1", "1 + 0")}
NEEDS = {
    "item in a fixture": own_file(
        "@pytest.fixture(scope='module')\ndef shared(): return []\ndef test_a(shared): shared.append(0)\ndef test_b(shared): assert app.get() == len(shared)",
        change=HARMLESS,
    ),
    "key in a fixture": own_file(
        "@pytest.fixture(scope='module')\ndef shared(): return {}\ndef test_a(shared): shared[0] = True\ndef test_b(shared): assert app.get() == shared[0]",
        change=HARMLESS,
    ),
    "attribute of the class": own_file(
        "class TestIt:\n def test_a(self): type(self).n = True\n def test_b(self): assert app.get() == self.n",
        change=HARMLESS,
    ),
    "global of the file": own_file(
        "def test_a():\n global N\n N = True\ndef test_b(): assert app.get() == N", change=HARMLESS
    ),
    "variable": own_file(
        "def test_a(): os.environ['N'] = ''\ndef test_b(): assert app.get() and 'N' in os.environ",
        change=HARMLESS,
    ),
    "submodule that another file imports": imported_elsewhere(
        "import pkg\ndef get(): return pkg.base.N * 1",
        "pkg.base",
        {"pkg/__init__.py": "", "pkg/base.py": "N = True"},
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
    "page in Django's cache": case(
        "import django.conf\ndjango.conf.settings.configure(ROOT_URLCONF='app', ALLOWED_HOSTS=['*'])\n"
        "from django import http, test, urls\nfrom django.views.decorators.cache import cache_page\n"
        "def page(request): return http.HttpResponse(1)\n"
        "urlpatterns = [urls.path('', cache_page(60)(page))]\n"
        "def get(): return int(test.Client().get('/').content)",
        first="app.get()",
    ),
    "cached handler that a library calls": case(
        "import functools, sys\nsys.path.append('site-packages')\nimport lib\nget = lib.serve\n"
        "@lib.route\n@functools.cache\ndef page(): return 1",
        first="app.get()",
        files={
            "site-packages/lib.py": "ALL = []\nroute = ALL.append\ndef serve(): return ALL[0]()"
        },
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
    r"\b(app|base|one|two|cd|CD|mn|MN|late|plugins|pkg|test_one|get|compute|limit|LIMIT|put|register|make"
    r"|shared|table|fill|keep|ROWS|ALL|it|_n|[NMKTABCGPadfgnt]|test_it|test_[ab])\b(?!['{])"
    r"|(?<=')(app|base|pkg|T|CD|mn|limit|shared|N|n|d)(?=')"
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


ALL_IN_ONE = NARROW | {f"needs: {name}": each for name, each in NEEDS.items()}
SUFFIXES = dict(zip(ALL_IN_ONE, (a + b for a in "jkqvwxyz" for b in ascii_lowercase), strict=False))


def test_each_change_runs_the_test_that_it_breaks_and_no_bystander(folder):
    cases = [spelt(each, SUFFIXES[name]) for name, each in ALL_IN_ONE.items()]
    files, changes = (
        {k: v for each in side for k, v in each.items()} for side in zip(*cases, strict=True)
    )
    arguments = ["-v", "--import-mode=importlib"]

    result = select(edit(recorded(folder, files, *arguments), changes), *arguments)

    outcomes = {test.partition("[")[0].split("::")[-1]: seen for test, seen in ran(result).items()}
    seen = {name: outcomes.get(f"test_b_{suffix}") for name, suffix in SUFFIXES.items()}
    assert seen == {name: "failed" if name in NARROW else "passed" for name in ALL_IN_ONE}
    assert "test_bystander" not in ran(result), result.output


@pytest.mark.parametrize("name", WIDE)
def test_a_change_that_may_reach_any_test_runs_the_one_that_it_breaks(folder, name):
    files, change = WIDE[name]
    result = select(edit(recorded(folder, files), change), "-v")
    assert ("test_b" in failed(result), result.status) == (True, 1), result.output


def test_a_doctest_in_a_text_file_runs_although_the_module_has_doctests_too(folder):
    files = {"app.py": '"""\n>>> 0\n0\n"""\nN = 1', "README.md": ">>> import app\n>>> app.N\n1"}
    project = recorded(folder, files, pytest='addopts = "--doctest-modules --doctest-glob=*.md"')
    assert failed(select(edit(project, ONE_TO_TWO))) == {"README.md"}


AUTOUSE = "@pytest.fixture(autouse=True)\ndef more(monkeypatch): monkeypatch.setattr(Base, 'n', 2)"


def test_an_edit_beside_a_test_that_sets_something_runs_its_readers_only_if_it_bears_on_it(folder):
    plain = "import app, pytest\nN = 1\nclass Base: n = 1\ndef test_a(): app.T['n'] = N * Base.n\n"
    files = {"app.py": "T = {}", TESTS: "import app\ndef test_b(): assert app.T['n'] == 1"}
    project = recorded(folder, files | {"tests/test_a.py": plain})
    beside = "@pytest.mark.parametrize('n', [1])\ndef test_new(n): ...\nclass TestNew: x = 1"

    assert "test_b" not in ran(select(project.write({"tests/test_a.py": plain + beside})))
    for text in [
        plain + AUTOUSE,
        plain + "pytestmark = pytest.mark.skip",
        plain + "def test_a(): ...",
    ]:
        assert failed(select(project.write({"tests/test_a.py": text}))) == {"test_b"}
        select(project.write({"tests/test_a.py": plain}))


def test_a_test_that_takes_away_what_another_sets_counts_as_much(folder):
    app = "T = {}\ndef put(key): T[key] = 1\ndef reset(): T.clear()\ndef get(): return 1 - len(T)"
    files, _ = case(app, first="app.put(0)")
    resetting = {"tests/test_clean.py": "import app\ndef test_clean(): app.reset()"}
    project = recorded(folder, files | resetting)

    assert failed(select(edit(project, {"app.py": ("1 - ", "0 + 1 - ")}))) == set()
    assert failed(select(edit(project, {"tests/test_clean.py": None}))) == {"test_b"}


def test_a_file_is_collected_if_another_needs_it_or_clashes_with_it(folder):
    app = "class A: ...\ndef get(): return len(A.__subclasses__()) * 1"
    files, change = imported_elsewhere(app, "base", {"base.py": "import app\nclass B(app.A): ..."})
    project = recorded(folder, {**files, "conftest.py": "import app"})

    assert ran(select(edit(project, change))) == {"test_b": "passed"}
    namesake = {"tests/more/test_bystander.py": "def test_new(): ..."}
    assert "import file mismatch" in select(project.write(namesake)).output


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
