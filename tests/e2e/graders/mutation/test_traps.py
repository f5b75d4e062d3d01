"""Ways in which a mutant in a fork could fare otherwise than in a fresh pytest on a copy.

In each project, the tests kill every mutant of `app.py` but those that are named.
"""

import shutil
import site
import sys
from pathlib import Path

import pytest
from support.projects import FAIL, PASS, WARN, fates

DOUBLE = "def double(x):\n    return x * 2\n"
#: `double(0)` kills only the mutant that returns None.
WEAK = "from app import double\ndef test_weak(): assert double(0) == 0\n"
SURVIVORS = {"return x / 2", "return x * 3"}
#: It has one mutant, for the traps in which each takes a fresh process.
SIX = "def six():\n    return 6\n"

TRAPS = {
    "lru_cache": {
        "app.py": "import functools\n@functools.cache\ndef six(): return double(3)\n" + DOUBLE,
        "test_it.py": "import app\ndef test_a(): app.six()\ndef test_b(): assert repr(app.six()) == '6'",
    },
    "a lazy singleton": {
        "app.py": DOUBLE,
        "base:lazy.py": """
            import app
            _KEPT = {}
            def get(n):
                if n not in _KEPT:
                    _KEPT[n] = app.double(n)
                return _KEPT[n]
        """,
        "test_it.py": "import lazy\ndef test_a(): lazy.get(3)\ndef test_b(): assert lazy.get(3) == 6",
    },
    "other caches": {
        "app.py": DOUBLE + "def triple(x):\n    return x * 3\n",
        "base:lazy.py": """
            import app, functools
            double = functools.lru_cache(app.double)
            def triple(n, kept={}):
                if not kept:
                    kept.update(it=app.triple(n))
                return kept["it"]
        """,
        "test_it.py": """
            import lazy
            def test_a(): lazy.double(3), lazy.triple(3)
            def test_b(): assert (lazy.double(3), lazy.triple(3)) == (6, 9)
        """,
    },
    "values that a library, a fixture's object or a registry keeps": {
        "app.py": "".join(f"def f{n}(x):\n    return -x\n" for n in range(6)),
        "base:lazy.py": """
            import app, collections
            from django.utils.functional import SimpleLazyObject, cached_property as kept
            LAZY = SimpleLazyObject(lambda: [app.f0(3)])
            TABLE = collections.defaultdict(lambda: app.f1(3))
            SHARED = collections.defaultdict(lambda: app.f2(3))
            class Shop:
                @kept
                def fee(self): return app.f3(3)
            HANDLERS, QUEUE = {}, []
            def install(): HANDLERS["fee"] = app.f4(3)
        """,
        "test_it.py": """
            import app, lazy, pytest
            @pytest.fixture(scope="session")
            def shop(): return lazy.Shop()
            def test_fill(shop): len(lazy.LAZY), lazy.TABLE[0], lazy.SHARED[0], app.f2(0), shop.fee
            def test_install(): lazy.install()
            def test_once(): queue = lazy.QUEUE; assert not queue; queue += [app.f5(3)]
            def test_read(shop):
                assert [lazy.LAZY[0], lazy.TABLE[0], lazy.SHARED[0], shop.fee] == [-3] * 4
                assert [lazy.HANDLERS["fee"], *lazy.QUEUE] == [-3] * 2
        """,
    },
    "a kept value, in a test that cannot be forked": {
        "app.py": "def fee():\n    return 3\n",
        "base:lazy.py": "import app, collections\nTABLE = collections.defaultdict(app.fee)",
        "test_it.py": """
            import lazy, os
            def test_a(): lazy.TABLE[0], os.system("")
            def test_b(): assert lazy.TABLE[0] == 3
        """,
    },
    "a folder from import time": {
        "app.py": "def save(file):\n    file.touch()\n",
        "test_it.py": """
            import app, pathlib, tempfile
            OUT = pathlib.Path(tempfile.mkdtemp(), "out")
            def test(): app.save(OUT); assert OUT.exists()
        """,
    },
    "shared fixtures": {
        "app.py": DOUBLE + "def triple(x):\n    return x * 3\n",
        "test_it.py": """
            import app, pytest, unittest
            @pytest.fixture(scope="session")
            def six(): return app.double(3)
            def test_a(six): pass
            def test_b(request): assert request.getfixturevalue("six") == 6
            class Test(unittest.TestCase):
                @classmethod
                def setUpClass(cls): cls.nine = app.triple(3)
                def test_a(self): pass
                def test_b(self): assert self.nine == 9
        """,
    },
    "called at import": {
        "app.py": DOUBLE + "SIX = double(3)\n",
        "test_it.py": WEAK + "def test(): import app; assert app.SIX == 6",
    },
    "called while a conftest is imported": {
        "app.py": SIX,
        "conftest.py": "import app, pytest\nSIX = app.six()\n@pytest.fixture\ndef six(): return SIX",
        "test_it.py": "import app\ndef test_weak(): app.six()\ndef test(six): assert six == 6",
    },
    "imported by one test for the next": {
        "app.py": "LIMIT = 3\n",
        "test_it.py": "def test_a(): import app\ndef test_b(): import app; assert app.LIMIT == 3",
    },
    "a constant that gives the parameters": {
        "app.py": "SIZE = 2\n",
        "test_it.py": "import app, pytest\n@pytest.mark.parametrize('i', range(app.SIZE))\n"
        "def test(i): assert i < 2",
    },
    "decorators, properties, closures, async code, defaults and super()": {
        "app.py": """
            def plus(step):
                def decorate(function):
                    def wrapper(*arguments):
                        return function(*arguments) + step
                    return wrapper
                return decorate
            class Base:
                def fill(self): self.__size = self.size = 4
            class Box(Base):
                def __init__(self):
                    super().fill()
                    self.__own = 5
                @property
                def area(self): return self.size * self.__own
                @plus(10)
                def grown(self): return self.size
                @staticmethod
                async def scaled(x, by=2, *, less=1): return x * by - less
        """,
        "conftest.py": "import app",
        "test_it.py": """
            import asyncio
            from app import Box
            def test(): assert (Box().area, Box().grown(), asyncio.run(Box.scaled(3))) == (20, 14, 5)
        """,
    },
    "a subprocess": {
        "app.py": SIX,
        "test_it.py": """
            import subprocess, sys
            def test():
                code = "import app; assert app.six() == 6"
                subprocess.run([sys.executable, "-c", code], check=True)
        """,
    },
    "multiprocessing": {
        "app.py": SIX,
        "test_it.py": """
            import concurrent.futures, multiprocessing, app, pytest
            @pytest.fixture(scope="module")
            def pool():
                context = multiprocessing.get_context("spawn")
                with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
                    yield pool
            def test_starts_the_worker(pool): pool.submit(int).result()
            def test(pool): assert pool.submit(app.six).result() == 6
        """,
    },
    "run by path": {
        "app.py": SIX,
        "test_it.py": "import runpy\ndef test(): assert runpy.run_path('app.py')['six']() == 6",
    },
    "a doctest and a subtest": {
        "app.py": DOUBLE + "def triple(x):\n    return x * 3\n",
        "test_it.txt": ">>> import app; app.double(3)\n6\n",
        "test_it.py": """
            import app, unittest
            class Test(unittest.TestCase):
                def test(self):
                    with self.subTest(): self.assertEqual(app.triple(3), 9)
        """,
    },
    "a crash of the interpreter": {
        "app.py": DOUBLE,
        "test_it.py": "import app, os\ndef test(): app.double(3) == 6 or os._exit(0)",
    },
}
#: Here a fork could kill what should survive.
FALSE_KILLS = {
    "a test that needs one which needs an earlier file": {
        "test_a.py": "import sys\ndef test(): sys.is_prepared = True",
        "test_it.py": "import sys\ndef test_first(): sys.is_ready = sys.is_prepared\n"
        + WEAK.replace("assert", "assert sys.is_ready and"),
    },
    "a test that needs one of an earlier file": {
        "test_a.py": "import sys\ndef test(): sys.is_prepared = True",
        "test_it.py": "import sys\n" + WEAK.replace("assert", "assert sys.is_prepared and"),
    },
    "warnings as errors": {"base:pytest.ini": "[pytest]\npythonpath = .\nfilterwarnings = error"},
    "a value from import time to compare with": {
        "conftest.py": "import app\napp.SIX = app.double(3)",
        "test_more.py": "import app\ndef test(): assert app.double(3) == app.SIX",
    },
    "a test that cannot run twice in a process": {
        "test_more.py": "import app\nONCE = [0]\ndef test(): app.double(ONCE.pop())",
    },
    "a test that needs the one before": {
        "test_more.py": "import app\nS = []\ndef test_a(): S.append(0)\ndef test_b(): app.double(S[0])",
    },
    "a thread that is alive at the fork": {
        "test_more.py": """
            import app, concurrent.futures
            POOL = concurrent.futures.ThreadPoolExecutor(1)
            POOL.submit(int).result()
            def test(): POOL.submit(app.double, 0).result()
        """,
    },
    "a socket, a file and a seed from import time": {
        "test_more.py": """
            import app, random, socket
            random.seed(1)
            (A, B), FILE = socket.socketpair(), open(__file__)
            def test_seed(): assert (random.randrange(10**6), app.double(0)) == (140891, 0)
            def test_file(capfd): print(app.double(0)); assert FILE.read() and capfd.readouterr().out
            def test_socket(): app.double(0); A.send(b"x"); assert B.recv(1) == b"x"
        """,
    },
    "shared memory": {
        "test_more.py": """
            import app, multiprocessing
            TOTAL = multiprocessing.Value("d")
            def test(): TOTAL.value += 1 + app.double(0); assert TOTAL.value == 1
        """,
    },
    "no fork": {"base:conftest.py": "import os\ndel os.fork"},
}


def split(files):
    base = {name[5:]: text for name, text in files.items() if name.startswith("base:")}
    return {name: text for name, text in files.items() if not name.startswith("base:")}, base


@pytest.mark.parametrize("trap", TRAPS)
def test_no_mutant_survives_or_goes_unreached_by_mistake(mutate, trap):
    files, base = split(TRAPS[trap])
    result = mutate(files, base=base)
    assert result.outcome == PASS, result.summary
    assert set(fates(result)) == {"killed"}
    assert ", since " not in result.summary, "forks were given up"


@pytest.mark.parametrize("trap", FALSE_KILLS)
def test_no_mutant_is_killed_by_mistake(mutate, trap):
    files, base = split(FALSE_KILLS[trap])
    result = mutate({"app.py": DOUBLE, "test_it.py": WEAK} | files, base=base)
    assert fates(result) == {"killed": {"return None"}, "survived": SURVIVORS}, result.summary
    assert result.outcome == FAIL
    assert (", since " in result.summary) == (
        trap in ("no fork", "a thread that is alive at the fork")
    )


def test_a_test_that_fails_without_a_mutant_kills_nothing(mutate, tmp_path):
    once = f"import app, os\ndef test(): app.double(0); os.mkdir({str(tmp_path / 'once')!r})"
    result = mutate({"app.py": DOUBLE, "test_it.py": once})
    assert (result.outcome, fates(result)) == (WARN, {})
    assert "3 mutants went untried" in result.summary
    assert "test_it.py::test does not pass again" in result.summary


@pytest.mark.parametrize(
    "arguments", [["-n2", "--dist=loadgroup"], ["--cov=app", "--cov-branch"], ["-n2", "--cov=app"]]
)
def test_it_works_under_xdist_and_pytest_cov(mutate, folder, arguments):
    app = DOUBLE + "LIMIT = 3\ndef sign(x):\n    if x:\n        return 'some'\n    return 'none'\n"
    tests = """
        import app, pytest
        @pytest.mark.xdist_group("one")
        def test_limit(): assert app.LIMIT == 3 and app.sign(1) == "some"
        def test_none(): assert app.sign(0) == "none"
    """
    files = {"app.py": app, "test_it.py": WEAK, "test_more.py": tests}
    result = mutate(files, *arguments, "--junitxml=out.xml")

    assert fates(result)["survived"] == SURVIVORS
    assert result.grader("mutation")["summary"] == "5 of 7 mutants killed, 2 survived"
    assert result.grader("mutation")["notes"] in ([], ["1 mutant took a fresh process"])
    assert "-n2" in arguments or not result.grader("mutation")["notes"]
    assert "--cov=app" not in arguments or "100%\n---" in result.stdout
    assert 'name="test_weak"' in (folder / "out.xml").read_text()


@pytest.mark.parametrize("editable", [True, False])
@pytest.mark.usefixtures("all_plugins")
def test_the_copy_is_imported_wherever_an_install_points(mutate, folder, tmp_path, editable):
    app = "LIMIT = 3\n" + DOUBLE
    environment = tmp_path / "environment"
    folder.run(sys.executable, "-m", "venv", "--without-pip", environment)
    (packages,) = environment.glob("lib/*/site-packages")
    ours = "".join(f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (packages / "ours.pth").write_text(ours + (f"{folder / 'src'}\n" if editable else ""))
    test = "from shop import app\ndef test(): assert app.double(app.LIMIT) == 6"
    folder.configure(skip=["integrity", "smell", "secrets"]).write(
        {"src/shop/__init__.py": ""}
    ).start_branch()
    folder.write({"src/shop/app.py": app, "test_it.py": test})
    if not editable:
        shutil.copytree(folder / "src/shop", packages / "shop")

    result = folder.run(Path(environment, "bin/python"), "-m", "pytest", "--verel-stage=pre-merge")

    assert result.grader("mutation")["summary"] == "4 of 4 mutants killed"


def test_survivors_come_with_a_note_when_an_import_could_not_be_watched(mutate):
    not_in_a_copy = "import os, app\nassert 'VEREL_CONFINED' not in os.environ\n"
    result = mutate({"app.py": DOUBLE, "test_it.py": WEAK}, base={"conftest.py": not_in_a_copy})

    assert fates(result)["survived"] == SURVIVORS
    assert "calls made while importing app.py went unseen" in result.summary


def test_files_are_mutated_as_they_were_saved(mutate):
    latin = "# coding: latin-1\r\nNAME, LIMIT = 'é é', 3\r\n".encode("latin-1")
    marked = "\ufeffdef double(x):\r\n\treturn len('é') * x * 2\r\n".encode()
    test = "import a, b\ndef test(): assert (a.NAME, a.LIMIT, b.double(3)) == ('é é', 3, 6)"
    result = mutate({"a.py": latin, "b.py": marked, "test_it.py": test})
    assert result.grader("mutation")["summary"] == "5 of 5 mutants killed"
