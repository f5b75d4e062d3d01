"""Selection and the full suite agree, on generated projects under random edits."""

import os
import random
import re

import pytest
from support.selection import select

SEEDS = range(int(os.environ.get("SELECTION_SEEDS", 2)))
MODULES, VALUES, ROUNDS = 8, 5, 3
#: Ways to define `{v}()`, which gives `{e}`.
FORMS = [
    "def {v}(): return {e}",
    "{v} = lambda: {e}",
    "K{v} = {e}\ndef {v}(): return K{v}",
    "def {v}(x={e}): return x",
    "@functools.cache\ndef {v}(): return {e}",
    "T{v} = {{}}\ndef f{v}(): return {e}\ndef {v}():\n if not T{v}: T{v}[0] = f{v}()\n return T{v}[0]",
    "class C{v}:\n x = {e}\ndef {v}(): return C{v}.x",
    "class C{v}:\n @functools.cached_property\n def x{v}(self): return {e}\no{v} = C{v}()\ndef {v}(): return o{v}.x{v}",
    "class B{v}:\n def m(self): return {e}\nclass C{v}(B{v}): ...\n{v} = C{v}().m",
    "def d{v}(n): return lambda f: lambda: n\n@d{v}({e})\ndef {v}(): ...",
    "def m{v}():\n n = {e}\n return lambda: n\n{v} = m{v}()",
    "def m{v}(f):\n t = []\n def g():\n  t or t.append(f())\n  return t[0]\n return g\n{v} = m{v}(lambda: {e})",
    "R{v} = []\nR{v}.append({e})\ndef {v}(): return R{v}[0]",
    "def {v}(): return int(open('{v}.txt').read()) + {e}",
]


class Generated:
    """Each value is a number plus earlier values, so each test's outcome is known."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.values = {}
        for name in (f"m{m}.v{m}{v}" for m in range(MODULES) for v in range(VALUES)):
            self.values[name] = self.definition([*self.values])
        self.expected = {name: self.value(name) for name in self.values}
        self.original = dict(self.values)

    def definition(self, earlier):
        uses = self.random.sample(earlier, min(len(earlier), self.random.choice([0, 1, 1, 2])))
        return self.random.choice(FORMS), self.random.randrange(9), self.random.randrange(9), uses

    def value(self, name):
        form, number, in_file, uses = self.values[name]
        return number + in_file * ("open" in form) + sum(map(self.value, uses))

    def edit(self):
        names = [*self.values]
        self.values = dict(self.original)  # which undoes the last edits
        for name in self.random.sample(names, 3):
            new, part = self.definition(names[: names.index(name)]), self.random.randrange(4)
            old = self.values[name]
            self.values[name] = (*old[:part], new[part], *old[part + 1 :])

    def files(self):
        files = {}
        for name, (form, number, in_file, uses) in self.values.items():
            module, own = name.split(".")
            calls = [f"{each.removeprefix(module + '.')}()" for each in uses]
            code = form.format(v=own, e=" + ".join([str(number), *calls]))
            head = "import functools\n" + "".join(f"import m{n}\n" for n in range(int(module[1:])))
            files[f"{module}.py"] = f"{files.get(f'{module}.py', head)}{code}\n"
            files[f"{own}.txt"] = str(in_file)
            test = f"def test(): assert {name}() == {self.expected[name]}"
            files[f"tests/test_{own}.py"] = f"import {module}\n{test}"
        return files


SHUFFLES = "import random\ndef pytest_collection_modifyitems(items): random.Random().shuffle(items)"


@pytest.mark.parametrize("seed", SEEDS)
def test_every_outcome_is_the_true_one(folder, seed):
    generated, reused = Generated(seed), 0
    shuffles = SHUFFLES.replace("Random()", f"Random({seed})")
    folder.configure(skip=["integrity"]).write({"conftest.py": shuffles})
    for _ in range(1 + ROUNDS):
        result = select(folder.write(generated.files()), "-v", "--tb=no")

        tests = result.report["tests"]
        found = {re.search(r"v\d+", test)[0]: seen for test, seen in tests["outcomes"].items()}
        true = {n[3:]: generated.value(n) == e for n, e in generated.expected.items()}
        assert {name: seen == "passed" for name, seen in found.items()} == true, result.output
        reused += len(tests["reused"])
        generated.edit()
    assert reused
