"""Projects of values that are made from each other in many ways, and random edits of them."""

import random

MODULES, VALUES = 8, 5
#: Ways to define `{v}()`, which gives `{e}`.
PLAIN = [
    "def {v}(): return {e}",
    "{v} = lambda: {e}",
    "K{v} = {e}\ndef {v}(): return K{v}",
    "def {v}(x={e}): return x",
    "class C{v}:\n x = {e}\ndef {v}(): return C{v}.x",
    "class B{v}:\n def m(self): return {e}\nclass C{v}(B{v}): ...\n{v} = C{v}().m",
    "class B{v}:\n def m(self): return {e}\nclass C{v}(B{v}):\n def m(self): return super().m()\ndef {v}(): return C{v}().m()",
    "def d{v}(n): return lambda f: lambda: n\n@d{v}({e})\ndef {v}(): ...",
    "def m{v}():\n n = {e}\n return lambda: n\n{v} = m{v}()",
    "R{v} = []\nR{v}.append({e})\ndef {v}(): return R{v}[0]",
    "R{v} = {{}}\ndef r{v}(f): R{v}[0] = f\n@r{v}\ndef f{v}(): return {e}\ndef {v}(): return R{v}[0]()",
    "class B{v}:\n kinds = []\n def __init_subclass__(cls): cls.kinds.append(cls)\nclass C{v}(B{v}):\n x = {e}\ndef {v}(): return B{v}.kinds[0].x",
    "def {v}(): return int(open('{v}.txt').read()) + {e}",
    "K{v} = int(open('{v}.txt').read())\ndef {v}(): return K{v} + {e}",
    "K{v} = 0\nfor n{v} in [{e}]: K{v} += n{v}\ndef {v}(): return K{v}",
    "K{v}, L{v} = 0, {e}\ndef {v}(): return L{v}",
    "try: K{v} = {e}\nexcept KeyError: K{v} = 0\ndef {v}(): return K{v}",
    "class C{v}(enum.Enum):\n A = {e}\ndef {v}(): return next(iter(C{v})).value",
    "@dataclasses.dataclass\nclass C{v}:\n x: int = {e}\ndef {v}(): return C{v}().x",
    "@dataclasses.dataclass\nclass C{v}:\n x: int = dataclasses.field(default_factory=lambda: {e})\ndef {v}(): return C{v}().x",
    "class C{v}:\n def __init__(self): self.x = {e}\no{v} = C{v}()\ndef {v}(): return o{v}.x",
    "class C{v}:\n def __call__(self): return {e}\n{v} = C{v}()",
    "class C{v}:\n def __add__(self, n): return {e}\no{v} = C{v}()\ndef {v}(): return o{v} + 0",
    "class C{v}:\n def __getattr__(self, name): return {e}\ndef {v}(): return C{v}().anything",
    "class C{v}:\n @property\n def x(self): return {e}\no{v} = C{v}()\ndef {v}(): return o{v}.x",
    "class D{v}:\n def __get__(self, *_): return {e}\nclass C{v}:\n x = D{v}()\ndef {v}(): return C{v}.x",
    "class C{v}:\n def on_a(self): return {e}\ndef {v}(k='a'): return getattr(C{v}(), f'on_{{k}}')()",
    "def f{v}(n): return n + {e}\n{v} = functools.partial(f{v}, 0)",
    "@functools.singledispatch\ndef f{v}(x): ...\n@f{v}.register\ndef _(x: int): return {e}\ndef {v}(): return f{v}(0)",
    "@contextlib.contextmanager\ndef f{v}(): yield {e}\ndef {v}():\n with f{v}() as n: return n",
    "def f{v}():\n while True: yield {e}\ng{v} = f{v}()\ndef {v}(): return next(g{v})",
    "def f{v}(): return {e}\ndef {v}():\n with futures.ThreadPoolExecutor(1) as pool: return pool.submit(f{v}).result()",
]
#: Here one test computes the value, and the others only read it.
CACHED = [
    "@functools.cache\ndef {v}(): return {e}",
    "def f{v}(): return {e}\n{v} = functools.lru_cache(f{v})",
    "T{v} = {{}}\ndef f{v}(): return {e}\ndef {v}():\n if not T{v}: T{v}[0] = f{v}()\n return T{v}[0]",
    "T{v} = {{}}\ndef f{v}(): return {e}\ndef {v}(): return T{v}[0] if T{v} else T{v}.setdefault(0, f{v}())",
    "G{v} = None\ndef f{v}():\n global G{v}\n G{v} = {e}\ndef {v}():\n if G{v} is None: f{v}()\n return G{v}",
    "def f{v}(): return {e}\ndef {v}(seen=[]):\n if not seen: seen.append(f{v}())\n return seen[0]",
    "def f{v}(): return {e}\ndef {v}():\n if not hasattr({v}, 'x'): {v}.x = f{v}()\n return {v}.x",
    "class C{v}:\n @functools.cached_property\n def x(self): return {e}\no{v} = C{v}()\ndef {v}(): return o{v}.x",
    "class C{v}:\n one = None\n def __init__(self): self.x = {e}\n @classmethod\n def get(cls):\n  cls.one = cls.one or cls()\n  return cls.one\ndef {v}(): return C{v}.get().x",
    "class C{v}(dict):\n def __missing__(self, k):\n  self[k] = {e}\n  return self[k]\nT{v} = C{v}()\ndef {v}(): return T{v}[0]",
    "T{v} = collections.defaultdict(lambda: {e})\ndef {v}(): return T{v}[0]",
    "T{v} = threading.local()\ndef f{v}(): return {e}\ndef {v}():\n if not vars(T{v}): T{v}.x = f{v}()\n return T{v}.x",
    "def m{v}(f):\n t = []\n def g():\n  t or t.append(f())\n  return t[0]\n return g\n{v} = m{v}(lambda: {e})",
    "def m{v}(f):\n n = None\n def g():\n  nonlocal n\n  n = f() if n is None else n\n  return n\n return g\n@m{v}\ndef {v}(): return {e}",
    "def f{v}(): return {e}\nR{v} = [f{v}]\n@functools.cache\ndef {v}():\n with futures.ThreadPoolExecutor(1) as pool: return pool.submit(R{v}[0]).result()",
    "def f{v}():\n n = {e}\n while True: yield n\ng{v} = f{v}()\ndef {v}(): return next(g{v})",
]
#: Ways to call it from another module, and what each needs at the top of that one.
CALLS = [
    ("{m}.{v}()", "import {m}"),
    ("{v}()", "from {m} import {v}"),
    ("other_{v}()", "from {m} import {v} as other_{v}"),
    ("getattr({m}, '{v}')()", "import {m}"),
    ("importlib.import_module('{m}').{v}()", ""),
    ("client_{v}.fetch()", "from {m} import client_{v}"),
    ("{m}.client_{v}.fetch()", "import {m}"),
]
_CLIENT = """\
class Parser{v}:
 def parse(self): return {v}()
class Client{v}:
 def fetch(self): return Parser{v}().parse()
client_{v} = Client{v}()
"""
_HEAD = """\
import collections, contextlib, dataclasses, enum, functools, importlib, threading
from concurrent import futures
"""


class Generated:
    """Each value is a number plus earlier values, so each test's outcome is known."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        # A few forms, so that they often meet each other.
        self.forms = self.random.sample(PLAIN, 5) + self.random.sample(CACHED, 3)
        self.values = {}
        for name in (f"m{m}.v{m}{v}" for m in range(MODULES) for v in range(VALUES)):
            self.values[name] = self.definition([*self.values])
        self.expected = {name: self.value(name) for name in self.values}
        self.original = dict(self.values)

    def definition(self, earlier):
        choice = self.random.choice
        used = self.random.sample(earlier, min(len(earlier), choice([0, 1, 1, 2])))
        uses = {name: choice(CALLS) for name in used}
        return choice(self.forms), choice(range(9)), choice(range(9)), uses

    def value(self, name):
        form, number, in_file, uses = self.values[name]
        return number + in_file * ("open" in form) + sum(map(self.value, uses))

    def edit(self):
        names = [*self.values]
        self.values = dict(self.original)  # which undoes the last edits
        for name in self.random.sample(names, 3):
            new = self.definition(names[: names.index(name)])
            old, part = self.values[name], self.random.choice([0, 1, 1, 1, 2, 3])
            self.values[name] = (*old[:part], new[part], *old[part + 1 :])

    def files(self):
        files, heads, bodies = {}, {}, {}
        for name, (form, number, in_file, uses) in self.values.items():
            module, own = name.split(".")
            terms, imports = [str(number)], heads.setdefault(module, set())
            for used, way in uses.items():
                m, v = used.split(".")
                call, needed = (each.format(m=m, v=v) for each in way)
                terms.append(f"{v}()" if m == module else call)
                imports.update([] if m == module else [needed])
            code = form.format(v=own, e=" + ".join(terms))
            bodies[module] = f"{bodies.get(module, '')}{code}\n{_CLIENT.format(v=own)}"
            files[f"{own}.txt"] = str(in_file)
            test = f"def test(): assert {name}() == {self.expected[name]}"
            files[f"tests/test_{own}.py"] = f"import {module}\n{test}"
        for module, body in bodies.items():
            files[f"{module}.py"] = "\n".join([_HEAD, *sorted(heads[module]), body])
        return files
